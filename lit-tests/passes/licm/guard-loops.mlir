// RUN: opt-tool %s --guard-loops | FileCheck %s --implicit-check-not=core.if
// RUN: opt-tool %s --guard-loops --guard-loops | FileCheck %s --implicit-check-not=core.if
// RUN: opt-tool %s --guard-loops --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 3 loops-guarded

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
// CHECK: core.while
// CHECK: core.div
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

// CHECK-LABEL: func.func @never_runs
// CHECK: core.if
// CHECK-NEXT: core.div
func.func @never_runs(%n: tensor<i64>, %x: tensor<4xi32>, %d: tensor<4xi32>) -> tensor<4xi32> {
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %end:2 = core.while %zero, %x : tensor<i64>, tensor<4xi32> (%i: tensor<i64>, %state: tensor<4xi32>) {
    %go = core.lt %i, %zero : tensor<i1>
    core.yield %go
  } (%i: tensor<i64>, %state: tensor<4xi32>) {
    %q = core.div %x, %d : tensor<4xi32>
    %next = core.add %state, %q : tensor<4xi32>
    %step = core.add %i, %one : tensor<i64>
    core.yield %step, %next
  }
  return %end#1 : tensor<4xi32>
}

// CHECK-LABEL: func.func @check_moves_too
// CHECK: core.if
// CHECK-NEXT: core.check
// CHECK-NEXT: core.div
// CHECK-NEXT: core.while
func.func @check_moves_too(%n: tensor<i64>, %x: tensor<4xi32>, %d: tensor<4xi32>, %fine: tensor<i1>) -> tensor<4xi32> {
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %end:2 = core.while %zero, %x : tensor<i64>, tensor<4xi32> (%i: tensor<i64>, %state: tensor<4xi32>) {
    %go = core.lt %i, %n : tensor<i1>
    core.yield %go
  } (%i: tensor<i64>, %state: tensor<4xi32>) {
    core.check %fine {message = "not fine"}
    %q = core.div %x, %d : tensor<4xi32>
    %next = core.add %state, %q : tensor<4xi32>
    %step = core.add %i, %one : tensor<i64>
    core.yield %step, %next
  }
  return %end#1 : tensor<4xi32>
}

// CHECK-LABEL: func.func @check_stays
// CHECK: core.while
// CHECK: core.check
// CHECK-NEXT: core.div
func.func @check_stays(%n: tensor<i64>, %x: tensor<4xi32>, %d: tensor<4xi32>) -> tensor<4xi32> {
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %end:2 = core.while %zero, %x : tensor<i64>, tensor<4xi32> (%i: tensor<i64>, %state: tensor<4xi32>) {
    %go = core.lt %i, %n : tensor<i1>
    core.yield %go
  } (%i: tensor<i64>, %state: tensor<4xi32>) {
    %fine = core.ne %i, %one : tensor<i1>
    core.check %fine {message = "not fine"}
    %q = core.div %x, %d : tensor<4xi32>
    %next = core.add %state, %q : tensor<4xi32>
    %step = core.add %i, %one : tensor<i64>
    core.yield %step, %next
  }
  return %end#1 : tensor<4xi32>
}

// Asking this condition once more would change its answer.
// CHECK-LABEL: func.func @random_condition
// CHECK: core.while
// CHECK: core.div
func.func @random_condition(%n: tensor<i64>, %x: tensor<4xi32>, %d: tensor<4xi32>) -> tensor<4xi32> {
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %end:2 = core.while %zero, %x : tensor<i64>, tensor<4xi32> (%i: tensor<i64>, %state: tensor<4xi32>) {
    %bits = core.random : tensor<ui64>
    %go = core.cast %bits {to = i1} : tensor<i1>
    core.yield %go
  } (%i: tensor<i64>, %state: tensor<4xi32>) {
    %q = core.div %x, %d : tensor<4xi32>
    %next = core.add %state, %q : tensor<4xi32>
    %step = core.add %i, %one : tensor<i64>
    core.yield %step, %next
  }
  return %end#1 : tensor<4xi32>
}
