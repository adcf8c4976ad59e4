// RUN: opt-tool %s --split-input-file --legalize --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func.func @vector_picks_rows
// CHECK: core.reshape {{.*}} : tensor<4x1xi1>
// CHECK: core.broadcast {{.*}} : tensor<4x4xi1>
// CHECK: core.select {{.*}} : tensor<4x4xf32>
func.func @vector_picks_rows(%c: tensor<4xi1>, %a: tensor<4x4xf32>, %b: tensor<4x4xf32>) -> tensor<*xf32> {
  %y = "tf.Select"(%c, %a, %b) : (tensor<4xi1>, tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: func.func @v2_picks_columns
// CHECK-NOT: core.reshape
// CHECK: core.broadcast {{.*}} : tensor<4x4xi1>
// CHECK: core.select {{.*}} : tensor<4x4xf32>
func.func @v2_picks_columns(%c: tensor<4xi1>, %a: tensor<4x4xf32>, %b: tensor<f32>) -> tensor<*xf32> {
  %y = "tf.SelectV2"(%c, %a, %b) : (tensor<4xi1>, tensor<4x4xf32>, tensor<f32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: func.func @scalar_condition
// CHECK: core.broadcast {{.*}} : tensor<2x3xi1>
// CHECK: core.select {{.*}} : tensor<2x3xf32>
func.func @scalar_condition(%c: tensor<i1>, %a: tensor<2x3xf32>, %b: tensor<2x3xf32>) -> tensor<*xf32> {
  %y = "tf.Select"(%c, %a, %b) : (tensor<i1>, tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: func.func @full_condition
// CHECK-NEXT: core.select {{.*}} : tensor<2x3xf32>
func.func @full_condition(%c: tensor<2x3xi1>, %a: tensor<2x3xf32>, %b: tensor<2x3xf32>) -> tensor<*xf32> {
  %y = "tf.Select"(%c, %a, %b) : (tensor<2x3xi1>, tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: func.func @unknown_rows_are_checked
// CHECK: core.check {{.*}}the condition and the arms' first dimension
// CHECK: core.select {{.*}} : tensor<?x3xf32
func.func @unknown_rows_are_checked(%c: tensor<?xi1>, %a: tensor<?x3xf32>, %b: tensor<?x3xf32>) -> tensor<*xf32> {
  %y = "tf.Select"(%c, %a, %b) : (tensor<?xi1>, tensor<?x3xf32>, tensor<?x3xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: func.func @unknown_rank_waits
// CHECK: core.dispatch
// CHECK: tf.Select
func.func @unknown_rank_waits(%c: tensor<*xi1>, %a: tensor<2x3xf32>, %b: tensor<2x3xf32>) -> tensor<*xf32> {
  %y = "tf.Select"(%c, %a, %b) : (tensor<*xi1>, tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: func.func @where_gives_indices
// CHECK-NEXT: core.cast {{.*}} : tensor<2x3xi1>
// CHECK-NEXT: core.nonzero {{.*}} : tensor<?x2xi64
func.func @where_gives_indices(%x: tensor<2x3xf32>) -> tensor<*xi64> {
  %y = "tf.Where"(%x) : (tensor<2x3xf32>) -> tensor<*xi64>
  return %y : tensor<*xi64>
}

// -----

func.func @condition_fits_only_the_last_axis(%c: tensor<3xi1>, %a: tensor<2x3xf32>) -> tensor<*xf32> {
  // expected-error @+1 {{must have the same shape, but have extents 3 and 2}}
  %y = "tf.Select"(%c, %a, %a) : (tensor<3xi1>, tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}
