// RUN: opt-tool %s --split-input-file --legalize --verify-diagnostics

func.func @unknown_mode(%x: tensor<2xf32>) -> tensor<*xf32> {
  // expected-error @+1 {{attribute 'mode' is "mirror"}}
  %0 = "onnx.Pad"(%x) {mode = "mirror", pads = [1, 1]} : (tensor<2xf32>) -> tensor<*xf32>
  func.return %0 : tensor<*xf32>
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

// -----

module attributes {onnx.opset = 11} {
  func.func @softmax_past_the_last_axis(%x: tensor<3xf32>) -> tensor<*xf32> {
    // expected-error @+1 {{axis 1 is out of range for rank 1}}
    %0 = "onnx.Softmax"(%x) : (tensor<3xf32>) -> tensor<*xf32>
    func.return %0 : tensor<*xf32>
  }
}

// -----

module attributes {onnx.opset = 6} {
  func.func @aligned_past_the_last_axis(%x: tensor<2x2xf32>) -> tensor<*xf32> {
    // expected-error @+1 {{from axis 1 on}}
    %0 = "onnx.Add"(%x, %x) {axis = 1, broadcast = 1} : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<*xf32>
    func.return %0 : tensor<*xf32>
  }
}

// -----

func.func @reversed_along_a_third_axis(%x: tensor<1x2x3xf32>, %lengths: tensor<2xi64>) -> tensor<*xf32> {
  // expected-error @+1 {{must be 0 or 1}}
  %0 = "onnx.ReverseSequence"(%x, %lengths) {time_axis = 2} : (tensor<1x2x3xf32>, tensor<2xi64>) -> tensor<*xf32>
  func.return %0 : tensor<*xf32>
}

// -----

func.func @two_values() -> !core.any {
  // expected-error @+1 {{it must have one value, but has 2}}
  %0 = "onnx.Constant"() {value_float = 1.0, value_int = 2} : () -> !core.any
  func.return %0 : !core.any
}

// -----

module attributes {onnx.opset = 9} {
  func.func @saved_statistics(%x: tensor<2x1xf32>, %c: tensor<1xf32>) -> !core.any {
    // expected-error @+1 {{'saved_var' are not supported}}
    %0:5 = "onnx.BatchNormalization"(%x, %c, %c, %c, %c) : (tensor<2x1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> (!core.any, !core.any, !core.any, !core.any, !core.any)
    func.return %0#4 : !core.any
  }
}
