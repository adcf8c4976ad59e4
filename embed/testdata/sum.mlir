// Neither the rank of `x` nor the axes are known before a run.
func.func @main(%x: tensor<*xi32>, %axes: tensor<?xi64>) -> tensor<*xi32> attributes {
  inputs = ["x", "axes"], outputs = ["sum"]
} {
  %sum = "onnx.ReduceSum"(%x, %axes) {keepdims = 0} : (tensor<*xi32>, tensor<?xi64>) -> tensor<*xi32> loc("total")
  return %sum : tensor<*xi32>
}
