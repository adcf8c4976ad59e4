// RUN: opt-tool %s --check-semantics --to-core --match-quantized | FileCheck %s
// RUN: opt-tool %s --to-core --match-quantized --match-quantized --mlir-pass-statistics 2>&1 \
// RUN:   | FileCheck %s --check-prefix=COUNTS
// COUNTS: 3 integer-matmul
// COUNTS-NOT: {{[1-9]}} integer-matmul

// CHECK-LABEL: func.func @view_of_a_wide_factor
// CHECK: [[TURNED:%[0-9]+]] = core.transpose %arg1 {{.*}}tensor<32x64xi8>
// CHECK-NOT: core.cast
// CHECK: core.integer_matmul %arg0, [[TURNED]]
func.func @view_of_a_wide_factor(%x: tensor<?x32xui8>, %w: tensor<64x32xi8>) -> tensor<?x64xi32> {
  %a = core.cast %x {to = i32} : tensor<?x32xi32>
  %wide = core.cast %w {to = i32} : tensor<64x32xi32>
  %b = core.transpose %wide {perm = [1, 0]} : tensor<32x64xi32>
  %y = core.matmul %a, %b : tensor<?x64xi32>
  return %y : tensor<?x64xi32>
}

// CHECK-LABEL: func.func @zero_points_that_only_the_run_knows
// CHECK-NEXT: core.integer_matmul %arg0, %arg1, %arg3, %arg2
func.func @zero_points_that_only_the_run_knows(%x: tensor<16x32xui8>, %w: tensor<32x40xui8>, %zero: tensor<ui8>, %zeros: tensor<40xui8>) -> tensor<*xi32> {
  %y = "onnx.MatMulInteger"(%x, %w, %zero, %zeros) : (tensor<16x32xui8>, tensor<32x40xui8>, tensor<ui8>, tensor<40xui8>) -> tensor<*xi32>
  return %y : tensor<*xi32>
}

// CHECK-LABEL: func.func @zero_point_that_is_no_level
// CHECK-NOT: core.integer_matmul
// CHECK: return
func.func @zero_point_that_is_no_level(%x: tensor<16x32xui8>, %w: tensor<32x40xi8>) -> tensor<16x40xi32> {
  %zero = core.constant dense<300> : tensor<i32>
  %zeros = core.broadcast %zero, 16, 32 : tensor<16x32xi32>
  %wide = core.cast %x {to = i32} : tensor<16x32xi32>
  %a = core.sub %wide, %zeros : tensor<16x32xi32>
  %b = core.cast %w {to = i32} : tensor<32x40xi32>
  %y = core.matmul %a, %b : tensor<16x40xi32>
  return %y : tensor<16x40xi32>
}

// CHECK-LABEL: func.func @one_factor_is_wide
// CHECK-NOT: core.integer_matmul
// CHECK: return
func.func @one_factor_is_wide(%a: tensor<16x32xi32>, %w: tensor<32x64xi8>) -> tensor<16x64xi32> {
  %b = core.cast %w {to = i32} : tensor<32x64xi32>
  %y = core.matmul %a, %b : tensor<16x64xi32>
  return %y : tensor<16x64xi32>
}

// CHECK-LABEL: func.func @scales_leave_the_sum
// CHECK: [[SUMS:%[0-9]+]] = core.integer_matmul %arg0, %arg1
// CHECK-NEXT: core.cast [[SUMS]] {to = f32}
func.func @scales_leave_the_sum(%x: tensor<5x8xui8>, %w: tensor<8x3xi8>) -> tensor<*xf32> {
  %scale = core.constant dense<0.5> : tensor<f32>
  %zero = core.constant dense<7> : tensor<ui8>
  %scales = core.constant dense<[1.0, 2.0, 0.25]> : tensor<3xf32>
  %a = "onnx.DequantizeLinear"(%x, %scale, %zero) : (tensor<5x8xui8>, tensor<f32>, tensor<ui8>) -> tensor<*xf32>
  %b = "onnx.DequantizeLinear"(%w, %scales) : (tensor<8x3xi8>, tensor<3xf32>) -> tensor<*xf32>
  %y = "onnx.MatMul"(%a, %b) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: func.func @scales_along_the_depth_cannot
// CHECK-NOT: core.integer_matmul
// CHECK: return
func.func @scales_along_the_depth_cannot(%x: tensor<5x3xui8>, %w: tensor<3x8xi8>) -> tensor<*xf32> {
  %scale = core.constant dense<0.5> : tensor<f32>
  %scales = core.constant dense<[1.0, 2.0, 0.25]> : tensor<3xf32>
  %a = "onnx.DequantizeLinear"(%x, %scale) : (tensor<5x3xui8>, tensor<f32>) -> tensor<*xf32>
  %b = "onnx.DequantizeLinear"(%w, %scales) {axis = 0} : (tensor<3x8xi8>, tensor<3xf32>) -> tensor<*xf32>
  %y = "onnx.MatMul"(%a, %b) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: func.func @sum_that_could_wrap
// CHECK-NOT: core.integer_matmul
// CHECK: return
func.func @sum_that_could_wrap(%x: tensor<1x40000xui8>, %w: tensor<40000x1xui8>) -> tensor<1x1xf32> {
  %a = core.cast %x {to = f32} : tensor<1x40000xf32>
  %b = core.cast %w {to = f32} : tensor<40000x1xf32>
  %y = core.matmul %a, %b : tensor<1x1xf32>
  return %y : tensor<1x1xf32>
}

// The pool reads the levels that the convolution's epilogue makes, with the lowest as its padding.
// CHECK-LABEL: func.func @convolution_and_pool
// CHECK: core.integer_conv
// CHECK: [[LEVELS:%[0-9]+]] = core.cast {{.*}} {to = ui8}
// CHECK-NOT: f32
// CHECK: core.pad [[LEVELS]]
// CHECK-NOT: f32
// CHECK: core.reduce {{.*}}combine = "max"{{.*}}xui8>
// CHECK-NOT: f32
// CHECK: return
func.func @convolution_and_pool(%x: tensor<1x4x6x6xui8>, %w: tensor<3x4x3x3xi8>) -> tensor<*xui8> {
  %scale = core.constant dense<0.5> : tensor<f32>
  %large = core.constant dense<300.0> : tensor<f32>
  %zero = core.constant dense<7> : tensor<ui8>
  %scales = core.constant dense<[1.0, 2.0, 0.25]> : tensor<3xf32>
  %a = "onnx.DequantizeLinear"(%x, %scale, %zero) : (tensor<1x4x6x6xui8>, tensor<f32>, tensor<ui8>) -> tensor<*xf32>
  %b = "onnx.DequantizeLinear"(%w, %scales) {axis = 0} : (tensor<3x4x3x3xi8>, tensor<3xf32>) -> tensor<*xf32>
  %sums = "onnx.Conv"(%a, %b) {pads = [1, 1, 1, 1]} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  %levels = "onnx.QuantizeLinear"(%sums, %large, %zero) : (tensor<*xf32>, tensor<f32>, tensor<ui8>) -> tensor<*xui8>
  %floats = "onnx.DequantizeLinear"(%levels, %large, %zero) : (tensor<*xui8>, tensor<f32>, tensor<ui8>) -> tensor<*xf32>
  %pooled = "onnx.MaxPool"(%floats) {kernel_shape = [3, 3], pads = [1, 1, 1, 1], strides = [2, 2]} : (tensor<*xf32>) -> tensor<*xf32>
  %y = "onnx.QuantizeLinear"(%pooled, %large, %zero) : (tensor<*xf32>, tensor<f32>, tensor<ui8>) -> tensor<*xui8>
  return %y : tensor<*xui8>
}

// CHECK-LABEL: func.func @another_scale_is_no_inverse
// CHECK: core.round
func.func @another_scale_is_no_inverse(%x: tensor<6xui8>) -> tensor<*xui8> {
  %scale = core.constant dense<0.3> : tensor<f32>
  %other = core.constant dense<0.7> : tensor<f32>
  %floats = "onnx.DequantizeLinear"(%x, %scale) : (tensor<6xui8>, tensor<f32>) -> tensor<*xf32>
  %y = "onnx.QuantizeLinear"(%floats, %other) : (tensor<*xf32>, tensor<f32>) -> tensor<*xui8>
  return %y : tensor<*xui8>
}
