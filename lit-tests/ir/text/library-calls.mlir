// A call labels its operands, and its generic form reads back as the same call.
// RUN: opt-tool %s | FileCheck %s
// RUN: opt-tool %s --mlir-print-op-generic | opt-tool | FileCheck %s
// RUN: opt-tool %s --mlir-print-op-generic | FileCheck %s --check-prefix=GENERIC

// CHECK-LABEL: func.func @bytes
// CHECK: kernel.call integer_matmul into(%0) a(%arg0) a_strides(3, 1) b(%arg1) b_strides(1, 3) b_zeros(%arg2) b_zeros_strides(1) a_zero(%arg3) : tensor<2x4xi32>
// CHECK-SAME: (%{{.*}}, %{{.*}}, %{{.*}}: tensor<i32>, %{{.*}}: tensor<2x4xi32>) {
// GENERIC: "kernel.call"(%0, %arg0,
// GENERIC: {kernel = "integer_matmul"}
func.func @bytes(%a: tensor<2x3xui8>, %b: tensor<3x4xi8>, %zeros: tensor<4xi8>, %zero: tensor<ui8>) -> tensor<2x4xi32> {
  %empty = kernel.empty 2, 4 : tensor<2x4xi32>
  %y = kernel.call integer_matmul into(%empty) a(%a) a_strides(3, 1) b(%b) b_strides(1, 3) b_zeros(%zeros) b_zeros_strides(1) a_zero(%zero) : tensor<2x4xi32> (%row, %column, %sum: tensor<i32>, %result: tensor<2x4xi32>) {
    kernel.write %sum, %result, %row, %column
  }
  return %y : tensor<2x4xi32>
}

// CHECK-LABEL: func.func @on_buffers
// CHECK: kernel.call conv_transpose into(%arg0) x(%arg1) w(%arg2) w_strides(6, 2, 1) low_padding(%arg3) {dilations = [1], groups = 1, strides = [2]}
// GENERIC: {dilations = [1], groups = 1, kernel = "conv_transpose", strides = [2]}
func.func @on_buffers(%y: memref<1x?x2xf32>, %x: memref<1x4x3xf32>, %w: memref<1x3x2xf32>, %low: tensor<i64>) {
  kernel.call conv_transpose into(%y) x(%x) w(%w) w_strides(6, 2, 1) low_padding(%low) {strides = [2], dilations = [1], groups = 1}
  return
}
