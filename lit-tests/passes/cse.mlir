// RUN: opt-tool %s --cse | FileCheck %s
// RUN: opt-tool %s --cse --mlir-pass-statistics -o %t 2>&1 | FileCheck %s --check-prefix=STATS
// STATS: (S) 5 ops-merged

// CHECK-LABEL: func.func @twins
// CHECK-NEXT: %0 = core.add %arg0, %arg1
// CHECK-NEXT: %1 = core.exp %0
// CHECK-NEXT: return %1, %1
func.func @twins(%a: tensor<4xf32>, %b: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %ab = core.add %a, %b : tensor<4xf32>
  %ba = core.add %b, %a : tensor<4xf32>
  %x = core.exp %ab : tensor<4xf32>
  %y = core.exp %ba : tensor<4xf32>
  return %x, %y : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: func.func @lookalikes
// CHECK-COUNT-2: core.sub
// CHECK-COUNT-2: core.constant
// CHECK-COUNT-2: core.random
// CHECK-COUNT-2: tf.RandomUniform
func.func @lookalikes(%a: tensor<f32>, %b: tensor<f32>) {
  %ab = core.sub %a, %b : tensor<f32>
  %ba = core.sub %b, %a : tensor<f32>
  %zero = core.constant dense<0.0> : tensor<f32>
  %negative_zero = core.constant dense<-0.0> : tensor<f32>
  %draw = core.random {seed = 1} : tensor<ui64>
  %another = core.random {seed = 1} : tensor<ui64>
  %source = "tf.RandomUniform"() : () -> tensor<f32>
  %again = "tf.RandomUniform"() : () -> tensor<f32>
  return
}

// A branch sees what ran before it, but neither its sibling nor what follows sees the branch.
// CHECK-LABEL: func.func @scopes
// CHECK-NEXT: %0 = core.neg
// CHECK-NEXT: core.if
// CHECK-NEXT: core.exp %0
// CHECK: } {
// CHECK-NEXT: core.exp %0
// CHECK: }
// CHECK-NEXT: core.exp %0
func.func @scopes(%c: tensor<i1>, %x: tensor<f32>) -> tensor<f32> {
  %before = core.neg %x : tensor<f32>
  %chosen = core.if %c : tensor<f32> {
    %inside = core.neg %x : tensor<f32>
    %y = core.exp %inside : tensor<f32>
    core.yield %y
  } {
    %y = core.exp %before : tensor<f32>
    core.yield %y
  }
  %after = core.exp %before : tensor<f32>
  return %after : tensor<f32>
}

// CHECK-LABEL: func.func @checks
// CHECK-NEXT: core.check %arg0 {message = "first"}
// CHECK-NEXT: core.check %arg1 {message = "first"}
// CHECK-NEXT: return
func.func @checks(%c: tensor<i1>, %d: tensor<i1>) {
  core.check %c {message = "first"}
  core.check %c {message = "second"}
  core.check %d {message = "first"}
  return
}

// Each list is released once, so the two must stay two.
// CHECK-LABEL: func.func @counted_references
// CHECK-COUNT-2: core.list_new
// CHECK-NEXT: core.neg
// CHECK-NEXT: loop.release
func.func @counted_references(%n: tensor<i64>) {
  %a = core.list_new %n {element = f32} : !core.list<f32>
  %b = core.list_new %n {element = f32} : !core.list<f32>
  %x = core.neg %n : tensor<i64>
  %y = core.neg %n : tensor<i64>
  loop.release %a
  loop.release %b
  return
}
