// RUN: opt-tool %s --split-input-file --check-semantics --div-to-reciprocal | FileCheck %s
// RUN: opt-tool %s --split-input-file --div-to-reciprocal --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 4 divisions-replaced

// CHECK-LABEL: func.func @by_a_root
// CHECK: [[ROOT:%[0-9]+]] = core.sqrt
// CHECK-NOT: core.check
// CHECK: [[INVERSE:%[0-9]+]] = core.div %{{[0-9]+}}, [[ROOT]] : tensor<?x1xf32>
// CHECK: [[WIDE:%[0-9]+]] = core.broadcast [[INVERSE]],
// CHECK-NEXT: core.mul %arg0, [[WIDE]]
func.func @by_a_root(%x: tensor<?x64xf32>, %variance: tensor<?x1xf32>) -> tensor<?x64xf32> {
  %rows = core.dim %x {axis = 0} : tensor<i64>
  %root = core.sqrt %variance : tensor<?x1xf32>
  %wide = core.broadcast %root, %rows, 64 : tensor<?x64xf32>
  %y = core.div %x, %wide : tensor<?x64xf32>
  return %y : tensor<?x64xf32>
}

// The sum lies between 1 and 64.
// CHECK-LABEL: func.func @softmax
// CHECK-NOT: core.select
// CHECK: [[Y:%[0-9]+]] = core.mul
// CHECK-NEXT: return [[Y]]
func.func @softmax(%x: tensor<4x64xf32>) -> tensor<4x64xf32> {
  %top = core.reduce %x {axes = [1], combine = "max"} : tensor<4xf32>
  %top_column = core.reshape %top, 4, 1 : tensor<4x1xf32>
  %tops = core.broadcast %top_column, 4, 64 : tensor<4x64xf32>
  %shifted = core.sub %x, %tops : tensor<4x64xf32>
  %terms = core.exp %shifted : tensor<4x64xf32>
  %sum = core.reduce %terms {axes = [1], combine = "add"} : tensor<4xf32>
  %sum_column = core.reshape %sum, 4, 1 : tensor<4x1xf32>
  %sums = core.broadcast %sum_column, 4, 64 : tensor<4x64xf32>
  %y = core.div %terms, %sums : tensor<4x64xf32>
  return %y : tensor<4x64xf32>
}

// The maximum of each row is taken from a column, so the sum may be of any size, and is scaled.
// CHECK-LABEL: func.func @maximum_of_another_row
// CHECK-COUNT-2: core.select
// CHECK: [[Y:%[0-9]+]] = core.mul %{{[0-9]+}}, %{{[0-9]+}} : tensor<4x4xf32>
func.func @maximum_of_another_row(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %top = core.reduce %x {axes = [1], combine = "max"} : tensor<4xf32>
  %tops = core.broadcast %top, 4, 4 : tensor<4x4xf32>
  %shifted = core.sub %x, %tops : tensor<4x4xf32>
  %terms = core.exp %shifted : tensor<4x4xf32>
  %sum = core.reduce %terms {axes = [1], combine = "add"} : tensor<4xf32>
  %sum_column = core.reshape %sum, 4, 1 : tensor<4x1xf32>
  %sums = core.broadcast %sum_column, 4, 4 : tensor<4x4xf32>
  %y = core.div %terms, %sums : tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}

// CHECK-LABEL: func.func @hard_swish
// CHECK: [[SIXTH:%[0-9]+]] = core.div %{{[0-9]+}}, %{{[0-9]+}} : tensor<f32>
// CHECK-NEXT: [[WIDE:%[0-9]+]] = core.broadcast [[SIXTH]], 64
// CHECK-NEXT: core.mul %{{[0-9]+}}, [[WIDE]]
func.func @hard_swish(%x: tensor<64xf32>, %shifted: tensor<64xf32>) -> tensor<64xf32> {
  %zero = core.constant dense<0.0> : tensor<f32>
  %top = core.constant dense<6.0> : tensor<f32>
  %zeros = core.broadcast %zero, 64 : tensor<64xf32>
  %tops = core.broadcast %top, 64 : tensor<64xf32>
  %positive = core.max %shifted, %zeros : tensor<64xf32>
  %clamped = core.min %positive, %tops : tensor<64xf32>
  %scaled = core.mul %x, %clamped : tensor<64xf32>
  %y = core.div %scaled, %tops : tensor<64xf32>
  return %y : tensor<64xf32>
}

// The top of the clamp would give less than 1.
// CHECK-LABEL: func.func @inaccurate_reciprocal
// CHECK: core.div %{{[0-9]+}}, %{{[0-9]+}} : tensor<64xf32>
func.func @inaccurate_reciprocal(%x: tensor<64xf32>, %shifted: tensor<64xf32>) -> tensor<64xf32> {
  %zero = core.constant dense<0.0> : tensor<f32>
  %top = core.constant dense<41.0> : tensor<f32>
  %zeros = core.broadcast %zero, 64 : tensor<64xf32>
  %tops = core.broadcast %top, 64 : tensor<64xf32>
  %positive = core.max %shifted, %zeros : tensor<64xf32>
  %clamped = core.min %positive, %tops : tensor<64xf32>
  %scaled = core.mul %x, %clamped : tensor<64xf32>
  %y = core.div %scaled, %tops : tensor<64xf32>
  return %y : tensor<64xf32>
}

// 41 times its reciprocal is less than 1.
// CHECK-LABEL: func.func @by_anything_else
// CHECK-NOT: core.mul
func.func @by_anything_else(%x: tensor<4x64xf32>, %divisor: tensor<4x1xf32>) -> tensor<4x64xf32> {
  %wide = core.broadcast %divisor, 4, 64 : tensor<4x64xf32>
  %y = core.div %x, %wide : tensor<4x64xf32>
  return %y : tensor<4x64xf32>
}

// CHECK-LABEL: func.func @quotient_is_rounded_down
// CHECK-NOT: core.mul
func.func @quotient_is_rounded_down(%x: tensor<4x64xf32>, %variance: tensor<4x1xf32>) -> tensor<4x64xf32> {
  %root = core.sqrt %variance : tensor<4x1xf32>
  %wide = core.broadcast %root, 4, 64 : tensor<4x64xf32>
  %quotient = core.div %x, %wide : tensor<4x64xf32>
  %y = core.floor %quotient : tensor<4x64xf32>
  return %y : tensor<4x64xf32>
}

// -----

module attributes {tenon.numerics = "strict"} {
  // CHECK-LABEL: func.func @strict
  // CHECK-NOT: core.mul
  func.func @strict(%x: tensor<4x64xf32>, %variance: tensor<4x1xf32>) -> tensor<4x64xf32> {
    %root = core.sqrt %variance : tensor<4x1xf32>
    %wide = core.broadcast %root, 4, 64 : tensor<4x64xf32>
    %y = core.div %x, %wide : tensor<4x64xf32>
    return %y : tensor<4x64xf32>
  }
}
