// The rows of a table that `ids` picks, times `scale`.
func.func @main(%ids: tensor<?xi64>, %scale: tensor<f32>) -> tensor<?x2xf32> attributes {
  inputs = ["ids", "scale"], outputs = ["rows"], defaults = {scale = dense<2.0> : tensor<f32>}
} {
  %table = "onnx.Constant"() {value = dense<[[0.0, 1.0], [2.0, 3.0], [4.0, 5.0]]> : tensor<3x2xf32>} : () -> tensor<3x2xf32>
  %picked = "onnx.Gather"(%table, %ids) : (tensor<3x2xf32>, tensor<?xi64>) -> !core.any loc("pick")
  %rows = "onnx.Mul"(%picked, %scale) : (!core.any, tensor<f32>) -> tensor<?x2xf32>
  return %rows : tensor<?x2xf32>
}
