// RUN: opt-tool %s --split-input-file --legalize --verify-diagnostics

func.func @unknown_mode(%x: tensor<2xf32>) -> tensor<*xf32> {
  // expected-error @+1 {{attribute 'mode' is "mirror"}}
  %0 = "onnx.Pad"(%x) {mode = "mirror", pads = [1, 1]} : (tensor<2xf32>) -> tensor<*xf32>
  func.return %0 : tensor<*xf32>
}

// -----

func.func @to_string(%x: tensor<2xf32>) -> !core.any {
  // expected-error @+1 {{the element type string is not supported}}
  %0 = "onnx.Cast"(%x) {to = 8} : (tensor<2xf32>) -> !core.any
  func.return %0 : !core.any
}

// -----

func.func @repeated_axis(%x: tensor<2x3xf32>) -> tensor<*xf32> {
  // expected-error @+1 {{axis 1 is given twice}}
  %0 = "onnx.ReduceSum"(%x) {axes = [1, -1]} : (tensor<2x3xf32>) -> tensor<*xf32>
  func.return %0 : tensor<*xf32>
}

// -----

func.func @zero_stride(%x: tensor<1x1x4xf32>) -> tensor<*xf32> {
  // expected-error @+1 {{attribute 'strides' is outside 1 to}}
  %0 = "onnx.MaxPool"(%x) {kernel_shape = [2], strides = [0]} : (tensor<1x1x4xf32>) -> tensor<*xf32>
  func.return %0 : tensor<*xf32>
}

// -----

func.func @einsum_of_wrong_rank(%x: tensor<2x3xf32>) -> tensor<*xf32> {
  // expected-error @+1 {{the term "ijk" does not fit}}
  %0 = "onnx.Einsum"(%x) {equation = "ijk->i"} : (tensor<2x3xf32>) -> tensor<*xf32>
  func.return %0 : tensor<*xf32>
}

// -----

module attributes {onnx.opset = 19} {
  func.func @newer_than_its_opset(%x: tensor<2xf32>) -> tensor<*xf32> {
    // expected-error @+1 {{onnx.Gelu is not supported}}
    %0 = "onnx.Gelu"(%x) : (tensor<2xf32>) -> tensor<*xf32>
    func.return %0 : tensor<*xf32>
  }
}
