// RUN: opt-tool %s --check-semantics --batch-matmuls | FileCheck %s
// RUN: opt-tool %s --batch-matmuls --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 2 products-batched

// CHECK-LABEL: func.func @every_step_is_used
// CHECK: core.matmul {{.*}} : tensor<20x5xf32>
// CHECK: core.while
// CHECK-NOT: core.matmul
// CHECK: return
func.func @every_step_is_used(%steps: tensor<10x2x3xf32>, %w: tensor<3x5xf32>, %start: tensor<2x5xf32>, %n: tensor<i64>) -> tensor<2x5xf32> {
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %two = core.constant dense<2> : tensor<i64>
  %three = core.constant dense<3> : tensor<i64>
  %ten = core.constant dense<10> : tensor<i64>
  %end:2 = core.while %zero, %start : tensor<i64>, tensor<2x5xf32> (%i: tensor<i64>, %state: tensor<2x5xf32>) {
    %go = core.lt %i, %ten : tensor<i1>
    core.yield %go
  } (%i: tensor<i64>, %state: tensor<2x5xf32>) {
    %slice = core.slice %steps, %i, %one, %one {axis = 0} : tensor<1x2x3xf32>
    %step = core.reshape %slice, %two, %three : tensor<2x3xf32>
    %product = core.matmul %step, %w : tensor<2x5xf32>
    %next = core.add %state, %product : tensor<2x5xf32>
    %later = core.add %i, %one : tensor<i64>
    core.yield %later, %next
  }
  return %end#1 : tensor<2x5xf32>
}

// CHECK-LABEL: func.func @may_stop_early
// CHECK-NOT: core.matmul
// CHECK: core.while
// CHECK: core.matmul
func.func @may_stop_early(%steps: tensor<10x2x3xf32>, %w: tensor<3x5xf32>, %start: tensor<2x5xf32>, %n: tensor<i64>) -> tensor<2x5xf32> {
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %two = core.constant dense<2> : tensor<i64>
  %three = core.constant dense<3> : tensor<i64>
  %ten = core.constant dense<10> : tensor<i64>
  %end:2 = core.while %zero, %start : tensor<i64>, tensor<2x5xf32> (%i: tensor<i64>, %state: tensor<2x5xf32>) {
    %go = core.lt %i, %n : tensor<i1>
    core.yield %go
  } (%i: tensor<i64>, %state: tensor<2x5xf32>) {
    %slice = core.slice %steps, %i, %one, %one {axis = 0} : tensor<1x2x3xf32>
    %step = core.reshape %slice, %two, %three : tensor<2x3xf32>
    %product = core.matmul %step, %w : tensor<2x5xf32>
    %next = core.add %state, %product : tensor<2x5xf32>
    %later = core.add %i, %one : tensor<i64>
    core.yield %later, %next
  }
  return %end#1 : tensor<2x5xf32>
}

// CHECK-LABEL: func.func @rows_of_a_matrix
// CHECK: core.matmul {{.*}} : tensor<10x5xf32>
// CHECK: core.while
// CHECK-NOT: core.matmul
func.func @rows_of_a_matrix(%steps: tensor<10x3xf32>, %w: tensor<3x5xf32>, %start: tensor<1x5xf32>) -> tensor<1x5xf32> {
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %ten = core.constant dense<10> : tensor<i64>
  %end:2 = core.while %zero, %start : tensor<i64>, tensor<1x5xf32> (%i: tensor<i64>, %state: tensor<1x5xf32>) {
    %go = core.lt %i, %ten : tensor<i1>
    core.yield %go
  } (%i: tensor<i64>, %state: tensor<1x5xf32>) {
    %step = core.slice %steps, %i, %one, %one {axis = 0} : tensor<1x3xf32>
    %product = core.matmul %step, %w : tensor<1x5xf32>
    %next = core.add %state, %product : tensor<1x5xf32>
    %later = core.add %i, %one : tensor<i64>
    core.yield %later, %next
  }
  return %end#1 : tensor<1x5xf32>
}
