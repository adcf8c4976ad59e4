// RUN: opt-tool %s --fuse --verify-diagnostics

func.func @source_op(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{onnx.Relu must be legalized first}}
  %y = "onnx.Relu"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
