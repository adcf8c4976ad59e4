// RUN: opt-tool %s --split-input-file --legalize --verify-diagnostics

func.func @three_bits(%x: tensor<1x32xf32>, %w: tensor<4x2x8xui8>, %s: tensor<8xf32>) -> !core.any {
  // expected-error @+1 {{attribute 'bits' is 3}}
  %0 = "onnx.com.microsoft::MatMulNBits"(%x, %w, %s) {K = 32, N = 4, bits = 3, block_size = 16} : (tensor<1x32xf32>, tensor<4x2x8xui8>, tensor<8xf32>) -> !core.any
  func.return %0 : !core.any
}

// -----

func.func @prepacked(%x: tensor<1x32xf32>, %w: tensor<4x2x8xui8>, %s: tensor<8xf32>) -> !core.any {
  // expected-error @+1 {{attribute 'weight_prepacked'}}
  %0 = "onnx.com.microsoft::MatMulNBits"(%x, %w, %s) {K = 32, N = 4, block_size = 16, weight_prepacked = 1} : (tensor<1x32xf32>, tensor<4x2x8xui8>, tensor<8xf32>) -> !core.any
  func.return %0 : !core.any
}

// -----

func.func @odd_block(%x: tensor<1x32xf32>, %w: tensor<4x2x8xui8>, %s: tensor<8xf32>) -> !core.any {
  // expected-error @+1 {{attribute 'block_size' is 24}}
  %0 = "onnx.com.microsoft::MatMulNBits"(%x, %w, %s) {K = 32, N = 4, block_size = 24} : (tensor<1x32xf32>, tensor<4x2x8xui8>, tensor<8xf32>) -> !core.any
  func.return %0 : !core.any
}

// -----

func.func @too_few_blocks(%x: tensor<1x32xf32>, %w: tensor<4x2x8xui8>, %s: tensor<8xf32>) -> !core.any {
  // expected-error @+1 {{B has an extent of 2 on axis 1, where 3 is needed}}
  %0 = "onnx.com.microsoft::MatMulNBits"(%x, %w, %s) {K = 33, N = 4, block_size = 16} : (tensor<1x32xf32>, tensor<4x2x8xui8>, tensor<8xf32>) -> !core.any
  func.return %0 : !core.any
}

// -----

func.func @gather_within_bytes(%w: tensor<4x8xui8>, %i: tensor<2xi64>, %s: tensor<4x1xf32>) -> !core.any {
  // expected-error @+1 {{'gather_axis' must be the first axis}}
  %0 = "onnx.com.microsoft::GatherBlockQuantized"(%w, %i, %s) {block_size = 16, gather_axis = 1} : (tensor<4x8xui8>, tensor<2xi64>, tensor<4x1xf32>) -> !core.any
  func.return %0 : !core.any
}

// -----

func.func @part_without_zero_point(%s: tensor<f32>, %z: tensor<ui8>, %x: tensor<2xui8>, %t: tensor<f32>) -> !core.any {
  // expected-error @+1 {{each input needs a scale and a zero point}}
  %0 = "onnx.com.microsoft::QLinearConcat"(%s, %z, %x, %t) {axis = 0} : (tensor<f32>, tensor<ui8>, tensor<2xui8>, tensor<f32>) -> !core.any
  func.return %0 : !core.any
}

// -----

func.func @zero_point_of_other_type(%x: tensor<2xui8>, %s: tensor<f32>, %z: tensor<i8>, %t: tensor<f32>) -> !core.any {
  // expected-error @+1 {{a zero point of ui8 levels is tensor<i8>}}
  %0 = "onnx.com.microsoft::QLinearSigmoid"(%x, %s, %z, %t) : (tensor<2xui8>, tensor<f32>, tensor<i8>, tensor<f32>) -> !core.any
  func.return %0 : !core.any
}
