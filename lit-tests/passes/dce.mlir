// RUN: opt-tool %s --allow-unregistered-dialect --dce | FileCheck %s
// RUN: opt-tool %s --allow-unregistered-dialect --dce --mlir-pass-statistics -o %t 2>&1 | FileCheck %s --check-prefix=STATS
// STATS: (S) 5 ops-erased

// A check stays, and so does a loop, which may never end. What it carries for nothing goes.
// CHECK-LABEL: func.func @core
// CHECK-NEXT: core.check
// CHECK-NEXT: core.while
// CHECK-NOT: core.exp
func.func @core(%c: tensor<i1>, %x: tensor<4xf32>) {
  %unused = core.neg %x : tensor<4xf32>
  core.check %c {message = "stays"}
  %y = core.while %x : tensor<4xf32> (%state: tensor<4xf32>) {
    core.yield %c
  } (%state: tensor<4xf32>) {
    %next = core.exp %state : tensor<4xf32>
    core.yield %next
  }
  return
}

// A source op goes only if its lowering has no effect, and one that is used stays as it is.
// CHECK-LABEL: func.func @source
// CHECK-NEXT: onnx.Add
// CHECK-NEXT: tf.Assert
// CHECK-NEXT: onnx.NoSuchOp
// CHECK-NEXT: mine.log
// CHECK-NEXT: onnx.Identity
// CHECK-NEXT: return
func.func @source(%c: tensor<i1>, %x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %two = "onnx.Constant"() {value = dense<2.0> : tensor<f32>} : () -> tensor<f32>
  %twice = "onnx.Mul"(%x, %two) : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
  %unused = "onnx.Relu"(%twice) : (tensor<?xf32>) -> tensor<?xf32>
  %checked = "onnx.Add"(%x, %y) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  "tf.Assert"(%c) : (tensor<i1>) -> ()
  %unknown = "onnx.NoSuchOp"(%x) : (tensor<?xf32>) -> tensor<?xf32>
  %logged = "mine.log"(%x) : (tensor<?xf32>) -> tensor<i1>
  %same = "onnx.Identity"(%x) : (tensor<?xf32>) -> tensor<?xf32>
  return %same : tensor<?xf32>
}
