// RUN: opt-tool %s --check-semantics --match-quantized | FileCheck %s
// RUN: opt-tool %s --match-quantized --match-quantized --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 2 products-matched
// COUNTS-NOT: {{[1-9]}} products-matched

// CHECK-LABEL: func.func @view_of_a_wide_factor
// CHECK: [[TURNED:%[0-9]+]] = core.transpose %arg1 {{.*}}tensor<32x64xi8>
// CHECK-NEXT: core.cast [[TURNED]]
// CHECK-NOT: core.check
// CHECK: core.matmul {{.*}} : tensor<?x64xi32>
func.func @view_of_a_wide_factor(%x: tensor<?x32xui8>, %w: tensor<64x32xi8>) -> tensor<?x64xi32> {
  %a = core.cast %x {to = i32} : tensor<?x32xi32>
  %wide = core.cast %w {to = i32} : tensor<64x32xi32>
  %b = core.transpose %wide {perm = [1, 0]} : tensor<32x64xi32>
  %y = core.matmul %a, %b : tensor<?x64xi32>
  return %y : tensor<?x64xi32>
}

// CHECK-LABEL: func.func @zero_point_for_each_column
// CHECK: core.constant dense<128> : tensor<i32>
// CHECK: [[PRODUCT:%[0-9]+]] = core.matmul
// CHECK: core.reduce {{.*}}axes = [1]
// CHECK: [[Y:%[0-9]+]] = core.sub [[PRODUCT]],
// CHECK-NEXT: return [[Y]]
func.func @zero_point_for_each_column(%x: tensor<16x32xui8>, %w: tensor<32x40xui8>, %zeros: tensor<40xi32>) -> tensor<16x40xi32> {
  %a = core.cast %x {to = i32} : tensor<16x32xi32>
  %wide = core.cast %w {to = i32} : tensor<32x40xi32>
  %rows = core.broadcast %zeros, 32, 40 : tensor<32x40xi32>
  %b = core.sub %wide, %rows : tensor<32x40xi32>
  %y = core.matmul %a, %b : tensor<16x40xi32>
  return %y : tensor<16x40xi32>
}

// CHECK-LABEL: func.func @one_factor_is_wide
// CHECK-NEXT: core.cast
// CHECK-NEXT: core.transpose
// CHECK-NEXT: core.matmul
// CHECK-NEXT: return
func.func @one_factor_is_wide(%a: tensor<16x32xi32>, %w: tensor<64x32xi8>) -> tensor<16x64xi32> {
  %wide = core.cast %w {to = i32} : tensor<64x32xi32>
  %b = core.transpose %wide {perm = [1, 0]} : tensor<32x64xi32>
  %y = core.matmul %a, %b : tensor<16x64xi32>
  return %y : tensor<16x64xi32>
}
