// A cache of shape [batch, heads, steps, size] that grows by `x`, and the sum over its steps.
func.func @main(%x: tensor<?x2x?x32xf32>, %past: tensor<?x2x?x32xf32>) -> (tensor<?x2x32xf32>, tensor<?x2x?x32xf32>)
    attributes {inputs = ["x", "past"], outputs = ["sum", "present"]} {
  %present = "onnx.Concat"(%past, %x) {axis = 2} : (tensor<?x2x?x32xf32>, tensor<?x2x?x32xf32>) -> tensor<?x2x?x32xf32>
  %axes = "onnx.Constant"() {value = dense<[2]> : tensor<1xi64>} : () -> tensor<1xi64>
  %sum = "onnx.ReduceSum"(%present, %axes) {keepdims = 0} : (tensor<?x2x?x32xf32>, tensor<1xi64>) -> tensor<?x2x32xf32>
  return %sum, %present : tensor<?x2x32xf32>, tensor<?x2x?x32xf32>
}
