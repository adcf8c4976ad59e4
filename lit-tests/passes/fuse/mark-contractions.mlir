// RUN: opt-tool %s --split-input-file --check-semantics --mark-contractions --mark-contractions | FileCheck %s
// RUN: opt-tool %s --split-input-file --mark-contractions --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 3 products-marked

// CHECK-LABEL: func.func @scale_and_shift
// CHECK-NEXT: core.mul_contract
func.func @scale_and_shift(%x: tensor<64xf32>, %a: tensor<64xf32>, %b: tensor<64xf32>) -> tensor<64xf32> {
  %p = core.mul %x, %a : tensor<64xf32>
  %y = core.add %p, %b : tensor<64xf32>
  return %y : tensor<64xf32>
}

// CHECK-LABEL: func.func @masked_sum
// CHECK-NEXT: core.mul_contract
func.func @masked_sum(%x: tensor<64xf32>, %y: tensor<64xf32>, %mask: tensor<64xi1>) -> tensor<f32> {
  %products = core.mul %x, %y : tensor<64xf32>
  %terms = core.select %mask, %products, %y : tensor<64xf32>
  %sum = core.reduce %terms {axes = [0], combine = "add"} : tensor<f32>
  return %sum : tensor<f32>
}

// Squares cannot cancel, but two other products of a short sum can.
// CHECK-LABEL: func.func @short_sums
// CHECK-NEXT: core.mul_contract %arg0, %arg0
// CHECK-NEXT: core.mul %arg0, %arg1
func.func @short_sums(%x: tensor<2xf32>, %y: tensor<2xf32>) -> (tensor<f32>, tensor<f32>) {
  %squares = core.mul %x, %x : tensor<2xf32>
  %products = core.mul %x, %y : tensor<2xf32>
  %norm = core.reduce %squares {axes = [0], combine = "add"} : tensor<f32>
  %dot = core.reduce %products {axes = [0], combine = "add"} : tensor<f32>
  return %norm, %dot : tensor<f32>, tensor<f32>
}

// Neither product may stay unrounded, however the other reaches the sum.
// CHECK-LABEL: func.func @products_may_cancel
// CHECK-NOT: core.mul_contract
func.func @products_may_cancel(%a: tensor<8x8xf32>, %b: tensor<8x8xf32>) -> (tensor<8x8xf32>, tensor<8x8xf32>) {
  %p = core.mul %a, %b : tensor<8x8xf32>
  %q = core.mul %b, %a : tensor<8x8xf32>
  %negated = core.neg %q : tensor<8x8xf32>
  %turned = core.transpose %negated {perm = [1, 0]} : tensor<8x8xf32>
  %y = core.add %p, %turned : tensor<8x8xf32>
  %square = core.mul %a, %a : tensor<8x8xf32>
  %z = core.sub %square, %b : tensor<8x8xf32>
  return %y, %z : tensor<8x8xf32>, tensor<8x8xf32>
}

// The sum is rounded down only after the loop.
// CHECK-LABEL: func.func private @decided_later
// CHECK-NOT: core.mul_contract
func.func private @decided_later(%x: tensor<64xf32>, %a: tensor<64xf32>, %go: tensor<i1>) -> tensor<64xf32> {
  %end = core.while %x : tensor<64xf32> (%seen: tensor<64xf32>) {
    core.yield %go
  } (%seen: tensor<64xf32>) {
    %p = core.mul %seen, %a : tensor<64xf32>
    %next = core.add %p, %x : tensor<64xf32>
    core.yield %next
  }
  %y = core.floor %end : tensor<64xf32>
  return %y : tensor<64xf32>
}

// -----

module attributes {tenon.numerics = "strict"} {
  // CHECK-LABEL: func.func @strict
  // CHECK-NOT: core.mul_contract
  func.func @strict(%x: tensor<64xf32>, %a: tensor<64xf32>, %b: tensor<64xf32>) -> tensor<64xf32> {
    %p = core.mul %x, %a : tensor<64xf32>
    %y = core.add %p, %b : tensor<64xf32>
    return %y : tensor<64xf32>
  }
}
