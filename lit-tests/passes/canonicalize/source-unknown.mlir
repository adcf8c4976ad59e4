// RUN: opt-tool %s --split-input-file --allow-unregistered-dialect --canonicalize --cse | FileCheck %s

// An op with no lowering may do anything, and one that is wrong is for `legalize` to refuse. What
// an unknown op declares is all that there is to know of it.
// CHECK-LABEL: func.func @kept
// CHECK-NEXT: %[[MADE:[0-9]+]] = "mine.make"
// CHECK-NEXT: "onnx.NoSuchOp"(%[[MADE]])
// CHECK-NEXT: "mine.nothing"
// CHECK-NEXT: "onnx.Transpose"
// CHECK-NEXT: "mine.scope"
// CHECK-NEXT: "mine.use"(%arg0)
func.func @kept(%x: tensor<2xf32>) {
  %made = "mine.make"() : () -> tensor<2xf32>
  %ones = "tf.Const"() {value = dense<1> : tensor<1xi32>} : () -> tensor<1xi32>
  %tiled = "tf.Tile"(%made, %ones) : (tensor<2xf32>, tensor<1xi32>) -> tensor<2xf32>
  %unknown = "onnx.NoSuchOp"(%tiled) : (tensor<2xf32>) -> tensor<2xf32>
  %none = "mine.nothing"() : () -> none
  %wrong = "onnx.Transpose"(%x) {perm = [5]} : (tensor<2xf32>) -> tensor<2xf32>
  "mine.scope"() ({
    %same = "tf.Identity"(%x) : (tensor<2xf32>) -> tensor<2xf32>
    "mine.use"(%same) : (tensor<2xf32>) -> ()
  }) : () -> ()
  return
}

// -----

// The unknown op may call @scale with any factor, and gives the call around it an effect.
// CHECK-LABEL: func.func private @scale
// CHECK-NEXT: tf.Mul
// CHECK-LABEL: func.func @main
// CHECK: {f = @escape}
func.func private @scale(%x: tensor<f32>, %factor: tensor<f32>) -> tensor<f32> {
  %y = "tf.Mul"(%x, %factor) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return %y : tensor<f32>
}

func.func private @escape() {
  "mine.callback"() {f = @scale} : () -> ()
  return
}

func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %one = "tf.Const"() {value = dense<1.0> : tensor<f32>} : () -> tensor<f32>
  %y = func.call @scale(%x, %one) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  "tf.PartitionedCall"() {f = @escape} : () -> ()
  return %y : tensor<f32>
}

// -----

// Once a variable is written, its saved value proves nothing.
// CHECK-LABEL: func.func @written
// CHECK: tf.Mul
func.func @written(%x: tensor<f32>) -> tensor<f32> {
  %handle = "tf.VarHandleOp"() {value = dense<1.0> : tensor<f32>} : () -> tensor<!tf.resource<tensor<f32>>>
  "tf.AssignVariableOp"(%handle, %x) : (tensor<!tf.resource<tensor<f32>>>, tensor<f32>) -> ()
  %factor = "tf.ReadVariableOp"(%handle) : (tensor<!tf.resource<tensor<f32>>>) -> tensor<f32>
  %y = "tf.Mul"(%x, %factor) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return %y : tensor<f32>
}

// -----

// A `core` op is held to the declared type of its operand.
// CHECK-LABEL: func.func @mixed
// CHECK-NEXT: %0 = "tf.Neg"
// CHECK-NEXT: %1 = "tf.Identity"(%0)
// CHECK-NEXT: core.exp %1
func.func @mixed(%x: tensor<2xf32>) -> tensor<2xf32> {
  %negated = "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<*xf32>
  %ranked = "tf.Identity"(%negated) : (tensor<*xf32>) -> tensor<2xf32>
  %y = core.exp %ranked : tensor<2xf32>
  return %y : tensor<2xf32>
}
