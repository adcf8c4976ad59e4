// RUN: opt-tool %s --check-semantics --licm | FileCheck %s --implicit-check-not=core.if

// A loop of no iterations must not divide by zero.
// CHECK-LABEL: func.func @may_fail
// CHECK: %[[RUNS:[0-9]+]] = core.lt %c0_i64, %arg0
// CHECK-NEXT: %[[GUARD:[0-9]+]]:2 = core.if %[[RUNS]]
// CHECK-NEXT: core.div
// CHECK-NEXT: core.while
// CHECK: core.yield %c0_i64, %arg1
// CHECK: return %[[GUARD]]#1
func.func @may_fail(%n: tensor<i64>, %x: tensor<4xi32>, %d: tensor<4xi32>) -> tensor<4xi32> {
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %end:2 = core.while %zero, %x : tensor<i64>, tensor<4xi32> (%i: tensor<i64>, %state: tensor<4xi32>) {
    %go = core.lt %i, %n : tensor<i1>
    core.yield %go
  } (%i: tensor<i64>, %state: tensor<4xi32>) {
    %q = core.div %x, %d : tensor<4xi32>
    %next = core.add %state, %q : tensor<4xi32>
    %step = core.add %i, %one : tensor<i64>
    core.yield %step, %next
  }
  return %end#1 : tensor<4xi32>
}

// CHECK-LABEL: func.func @surely_runs
// CHECK: core.div
// CHECK-NEXT: core.while
func.func @surely_runs(%n: tensor<i64>, %x: tensor<4xi32>, %d: tensor<4xi32>) -> tensor<4xi32> {
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %end:2 = core.while %zero, %x : tensor<i64>, tensor<4xi32> (%i: tensor<i64>, %state: tensor<4xi32>) {
    %go = core.lt %i, %one : tensor<i1>
    core.yield %go
  } (%i: tensor<i64>, %state: tensor<4xi32>) {
    %q = core.div %x, %d : tensor<4xi32>
    %next = core.add %state, %q : tensor<4xi32>
    %step = core.add %i, %one : tensor<i64>
    core.yield %step, %next
  }
  return %end#1 : tensor<4xi32>
}

// The product leaves the inner loop as one batch, which then leaves the outer loop.
// CHECK-LABEL: func.func @batch_is_invariant_in_an_outer_loop
// CHECK: core.matmul {{.*}} : tensor<20x5xf32>
// CHECK: core.while
// CHECK-NOT: core.matmul
func.func @batch_is_invariant_in_an_outer_loop(%steps: tensor<10x2x3xf32>, %w: tensor<3x5xf32>, %start: tensor<2x5xf32>) -> tensor<2x5xf32> {
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %ten = core.constant dense<10> : tensor<i64>
  %end:2 = core.while %zero, %start : tensor<i64>, tensor<2x5xf32> (%round: tensor<i64>, %outer: tensor<2x5xf32>) {
    %go = core.lt %round, %ten : tensor<i1>
    core.yield %go
  } (%round: tensor<i64>, %outer: tensor<2x5xf32>) {
    %inner:2 = core.while %zero, %outer : tensor<i64>, tensor<2x5xf32> (%i: tensor<i64>, %state: tensor<2x5xf32>) {
      %more = core.lt %i, %ten : tensor<i1>
      core.yield %more
    } (%i: tensor<i64>, %state: tensor<2x5xf32>) {
      %slice = core.slice %steps, %i, 1, 1 {axis = 0} : tensor<1x2x3xf32>
      %step = core.reshape %slice, 2, 3 : tensor<2x3xf32>
      %product = core.matmul %step, %w : tensor<2x5xf32>
      %next = core.max %state, %product : tensor<2x5xf32>
      %later = core.add %i, %one : tensor<i64>
      core.yield %later, %next
    }
    %next_round = core.add %round, %one : tensor<i64>
    core.yield %next_round, %inner#1
  }
  return %end#1 : tensor<2x5xf32>
}
