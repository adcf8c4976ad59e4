// RUN: opt-tool %s --split-input-file --verify-diagnostics --inline=max-ops=20 | FileCheck %s

// CHECK-LABEL: func.func @nested
// CHECK-NEXT: core.if
// CHECK-NEXT: %1 = core.exp %arg1 : tensor<f32> loc("exp")
// CHECK-NEXT: %2 = core.exp %1
// CHECK-NEXT: core.yield %2
// CHECK-NOT: func.func private
func.func @nested(%c: tensor<i1>, %x: tensor<f32>) -> tensor<f32> {
  %y = core.if %c : tensor<f32> {
    %z = func.call @twice(%x) : (tensor<f32>) -> tensor<f32>
    core.yield %z
  } {
    core.yield %x
  }
  return %y : tensor<f32>
}
func.func private @twice(%x: tensor<f32>) -> tensor<f32> {
  %y = func.call @once(%x) : (tensor<f32>) -> tensor<f32>
  %z = func.call @once(%y) : (tensor<f32>) -> tensor<f32>
  return %z : tensor<f32>
}
func.func private @once(%x: tensor<f32>) -> tensor<f32> {
  %y = core.exp %x : tensor<f32> loc("exp")
  return %y : tensor<f32>
}

// -----

// A function that a source op refers to stays, and loses its own calls.
// CHECK-LABEL: func.func @refers
// CHECK-NEXT: "tf.PartitionedCall"
// CHECK: func.func private @target
// CHECK-NEXT: return
// CHECK-NOT: @helper
func.func @refers() {
  "tf.PartitionedCall"() {f = @target} : () -> ()
  return
}
func.func private @target() {
  func.call @helper() : () -> ()
  return
}
func.func private @helper() {
  return
}

// -----

// CHECK-LABEL: func.func @callee_fails
// CHECK-NEXT: core.fail {message = "no"}
// CHECK-NEXT: }
func.func @callee_fails() -> tensor<f32> {
  %x = func.call @fails() : () -> tensor<f32>
  %y = func.call @fails() : () -> tensor<f32>
  %sum = core.add %x, %y : tensor<f32>
  return %sum : tensor<f32>
}
func.func private @fails() -> tensor<f32> {
  core.fail {message = "no"}
}

// -----

func.func @ping() {
  func.call @pong() : () -> ()
  return
}
func.func private @pong() {
  func.call @ping() : () -> () // expected-error {{recursion is not supported: @ping calls @pong calls @ping}}
  return
}

// -----

func.func @sixteen() {
  func.call @four() : () -> ()
  func.call @four() : () -> ()
  func.call @four() : () -> () // expected-error {{inlining @four grows the program past the limit of 20 ops}}
  func.call @four() : () -> ()
  return
}
func.func private @four() {
  func.call @one() : () -> ()
  func.call @one() : () -> ()
  func.call @one() : () -> ()
  func.call @one() : () -> ()
  return
}
func.func private @one() {
  return
}
