// Logistic regression on rows of four features.
func.func @main(%x: tensor<?x4xf32>) -> tensor<?xf32> attributes {inputs = ["x"], outputs = ["score"]} {
  %weights = "onnx.Constant"() {value = dense<[0.5, -1.0, 0.25, 2.0]> : tensor<4xf32>} : () -> tensor<4xf32>
  %logit = "onnx.MatMul"(%x, %weights) : (tensor<?x4xf32>, tensor<4xf32>) -> tensor<?xf32>
  %score = "onnx.Sigmoid"(%logit) : (tensor<?xf32>) -> tensor<?xf32>
  return %score : tensor<?xf32>
}
