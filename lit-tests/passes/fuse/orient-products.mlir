// RUN: opt-tool %s --check-semantics --orient-products | FileCheck %s

// CHECK-LABEL: func.func @constant_matrix
// CHECK: core.matmul {{.*}} : tensor<1x4xf32>
func.func @constant_matrix(%start: tensor<4x1xf32>) -> tensor<4x1xf32> {
  %w = core.constant dense<[[-0.5, -0.25, 0.0, 0.25], [0.25, 0.5, -0.5, -0.25], [-0.25, 0.0, 0.25, 0.5], [0.5, -0.5, -0.25, 0.0]]> : tensor<4x4xf32>
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %three = core.constant dense<3> : tensor<i64>
  %end:2 = core.while %zero, %start : tensor<i64>, tensor<4x1xf32> (%i: tensor<i64>, %state: tensor<4x1xf32>) {
    %go = core.lt %i, %three : tensor<i1>
    core.yield %go
  } (%i: tensor<i64>, %state: tensor<4x1xf32>) {
    %next = core.matmul %w, %state : tensor<4x1xf32>
    %later = core.add %i, %one : tensor<i64>
    core.yield %later, %next
  }
  return %end#1 : tensor<4x1xf32>
}

// It would have to be transposed in each run.
// CHECK-LABEL: func.func @given_matrix
// CHECK: core.matmul {{.*}} : tensor<4x1xf32>
func.func @given_matrix(%start: tensor<4x1xf32>, %w: tensor<4x4xf32>) -> tensor<4x1xf32> {
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %three = core.constant dense<3> : tensor<i64>
  %end:2 = core.while %zero, %start : tensor<i64>, tensor<4x1xf32> (%i: tensor<i64>, %state: tensor<4x1xf32>) {
    %go = core.lt %i, %three : tensor<i1>
    core.yield %go
  } (%i: tensor<i64>, %state: tensor<4x1xf32>) {
    %next = core.matmul %w, %state : tensor<4x1xf32>
    %later = core.add %i, %one : tensor<i64>
    core.yield %later, %next
  }
  return %end#1 : tensor<4x1xf32>
}
