// RUN: opt-tool %s --hoist-invariants | FileCheck %s --implicit-check-not=core.if

// The view that the hoisted op reads goes with it; the other stays where it is free.
// CHECK-LABEL: func.func @speculatable
// CHECK: core.broadcast %arg2
// CHECK-NEXT: core.mul
// CHECK-NEXT: core.while
// CHECK: core.broadcast %arg3
// CHECK-NEXT: core.add
func.func @speculatable(%n: tensor<i64>, %x: tensor<4xf32>, %a: tensor<f32>, %b: tensor<f32>) -> tensor<4xf32> {
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %four = core.constant dense<4> : tensor<i64>
  %end:2 = core.while %zero, %x : tensor<i64>, tensor<4xf32> (%i: tensor<i64>, %state: tensor<4xf32>) {
    %go = core.lt %i, %n : tensor<i1>
    core.yield %go
  } (%i: tensor<i64>, %state: tensor<4xf32>) {
    %as = core.broadcast %a, %four : tensor<4xf32>
    %scaled = core.mul %x, %as : tensor<4xf32>
    %bs = core.broadcast %b, %four : tensor<4xf32>
    %shifted = core.add %state, %bs : tensor<4xf32>
    %next = core.add %shifted, %scaled : tensor<4xf32>
    %step = core.add %i, %one : tensor<i64>
    core.yield %step, %next
  }
  return %end#1 : tensor<4xf32>
}

// CHECK-LABEL: func.func @changes
// CHECK: core.while
// CHECK: core.random
// CHECK: core.cast
// CHECK: core.exp
func.func @changes(%n: tensor<i64>, %x: tensor<f32>) -> tensor<f32> {
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %end:2 = core.while %zero, %x : tensor<i64>, tensor<f32> (%i: tensor<i64>, %state: tensor<f32>) {
    %go = core.lt %i, %n : tensor<i1>
    core.yield %go
  } (%i: tensor<i64>, %state: tensor<f32>) {
    %bits = core.random : tensor<ui64>
    %noise = core.cast %bits {to = f32} : tensor<f32>
    %grown = core.exp %state : tensor<f32>
    %next = core.add %grown, %noise : tensor<f32>
    %step = core.add %i, %one : tensor<i64>
    core.yield %step, %next
  }
  return %end#1 : tensor<f32>
}

// A loop of no iterations must not divide by zero.
// CHECK-LABEL: func.func @may_fail
// CHECK: core.while
// CHECK: core.div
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

// Only a scalar that cannot fail leaves a branch.
// CHECK-LABEL: func.func @branches
// CHECK: core.neg %arg0
// CHECK-NEXT: core.while
// CHECK: core.if
// CHECK-NEXT: core.div
// CHECK-NEXT: core.exp
func.func @branches(%n: tensor<i64>, %x: tensor<4xf32>) -> tensor<4xf32> {
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %end:2 = core.while %zero, %x : tensor<i64>, tensor<4xf32> (%i: tensor<i64>, %state: tensor<4xf32>) {
    %go = core.lt %i, %n : tensor<i1>
    core.yield %go
  } (%i: tensor<i64>, %state: tensor<4xf32>) {
    %first = core.eq %i, %zero : tensor<i1>
    %next = core.if %first : tensor<4xf32> {
      %negated = core.neg %n : tensor<i64>
      %inverse = core.div %one, %negated : tensor<i64>
      %costly = core.exp %x : tensor<4xf32>
      core.yield %costly
    } {
      core.yield %state
    }
    %step = core.add %i, %one : tensor<i64>
    core.yield %step, %next
  }
  return %end#1 : tensor<4xf32>
}

// CHECK-LABEL: func.func @nested
// CHECK: core.exp
// CHECK-NEXT: core.while
// CHECK: core.while
func.func @nested(%n: tensor<i64>, %x: tensor<4xf32>) -> tensor<4xf32> {
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %end:2 = core.while %zero, %x : tensor<i64>, tensor<4xf32> (%i: tensor<i64>, %state: tensor<4xf32>) {
    %go = core.lt %i, %n : tensor<i1>
    core.yield %go
  } (%i: tensor<i64>, %state: tensor<4xf32>) {
    %inner:2 = core.while %zero, %state : tensor<i64>, tensor<4xf32> (%j: tensor<i64>, %sum: tensor<4xf32>) {
      %more = core.lt %j, %i : tensor<i1>
      core.yield %more
    } (%j: tensor<i64>, %sum: tensor<4xf32>) {
      %costly = core.exp %x : tensor<4xf32>
      %total = core.add %sum, %costly : tensor<4xf32>
      %k = core.add %j, %one : tensor<i64>
      core.yield %k, %total
    }
    %next = core.neg %inner#1 : tensor<4xf32>
    %step = core.add %i, %one : tensor<i64>
    core.yield %step, %next
  }
  return %end#1 : tensor<4xf32>
}
