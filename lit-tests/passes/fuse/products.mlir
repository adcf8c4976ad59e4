// RUN: opt-tool %s --pass-pipeline='builtin.module(legalize,func.func(canonicalize,fuse))' | FileCheck %s

// The transpose becomes strides, and the bias and the activation an epilogue.
// CHECK-LABEL: func.func @dense_layer
// CHECK-NOT: kernel.fused
// CHECK: kernel.call matmul {{.*}} a_strides(32, 1) b({{.*}}) b_strides(1, 32)
// CHECK: core.add
// CHECK: core.max
// CHECK: kernel.write
// CHECK-NOT: kernel.fused
func.func @dense_layer(%x: tensor<?x32xf32>, %w: tensor<64x32xf32>, %bias: tensor<64xf32>) -> tensor<*xf32> {
  %sum = "onnx.Gemm"(%x, %w, %bias) {transB = 1} : (tensor<?x32xf32>, tensor<64x32xf32>, tensor<64xf32>) -> tensor<*xf32>
  %y = "onnx.Relu"(%sum) : (tensor<*xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: func.func @small_product_is_a_loop
// CHECK-NOT: kernel.call
// CHECK: kernel.fold 8 {combine = ["add"]}
// CHECK-NOT: kernel.call
func.func @small_product_is_a_loop(%x: tensor<1x8xf32>, %w: tensor<8x8xf32>) -> tensor<*xf32> {
  %y = "onnx.MatMul"(%x, %w) : (tensor<1x8xf32>, tensor<8x8xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: func.func @bytes_stay_narrow
// CHECK-NOT: kernel.fused
// CHECK: kernel.view %arg1{{.*}}xi8
// CHECK: kernel.call integer_matmul {{.*}} a(%arg0) {{.*}} a_zero(
func.func @bytes_stay_narrow(%x: tensor<3x16x32xui8>, %w: tensor<32x64xi8>, %zero: tensor<ui8>) -> tensor<*xi32> {
  %y = "onnx.MatMulInteger"(%x, %w, %zero) : (tensor<3x16x32xui8>, tensor<32x64xi8>, tensor<ui8>) -> tensor<*xi32>
  return %y : tensor<*xi32>
}

// Exporters give each column a zero point, even where all are the same.
// CHECK-LABEL: func.func @constant_bytes_stay_narrow
// CHECK-NOT: kernel.fused
// CHECK: kernel.call integer_matmul {{.*}} a(%arg0) {{.*}} a_zero(
func.func @constant_bytes_stay_narrow(%x: tensor<64x2xui8>, %zero: tensor<ui8>) -> tensor<*xi32> {
  %w = core.constant dense<"0x00070E151C232A31383F464D545B626970777E858C939AA1A8AFB6BDC4CBD2D9E0E7EEF5FC030A11181F262D343B424950575E656C737A81888F969DA4ABB2B9C0C7CED5DCE3EAF1F8FF060D141B2229"> : tensor<2x40xi8>
  %zeros = core.constant dense<"0x00000000000000000000000000000000000000000000000000000000000000000000000000000000"> : tensor<40xi8>
  %y = "onnx.MatMulInteger"(%x, %w, %zero, %zeros) : (tensor<64x2xui8>, tensor<2x40xi8>, tensor<ui8>, tensor<40xi8>) -> tensor<*xi32>
  return %y : tensor<*xi32>
}

// CHECK-LABEL: func.func @each_column_has_a_zero_point
// CHECK: kernel.call integer_matmul {{.*}} a(%arg0) {{.*}} b(%arg1) {{.*}} b_zeros(%arg3)
func.func @each_column_has_a_zero_point(%x: tensor<64x32xui8>, %w: tensor<32x40xui8>, %zero: tensor<ui8>, %zeros: tensor<40xui8>) -> tensor<*xi32> {
  %y = "onnx.MatMulInteger"(%x, %w, %zero, %zeros) : (tensor<64x32xui8>, tensor<32x40xui8>, tensor<ui8>, tensor<40xui8>) -> tensor<*xi32>
  return %y : tensor<*xi32>
}
