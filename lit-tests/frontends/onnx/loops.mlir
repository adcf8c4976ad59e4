// RUN: opt-tool %s --shape-inference | FileCheck %s

// A carried value that grows loses that extent, and the emitted rows keep theirs.
// CHECK-LABEL: func.func @grows
// CHECK-SAME: -> (tensor<?x4xf32{{.*}}>, tensor<?x1x4xf32{{.*}}>)
func.func @grows(%n: tensor<i64>, %row: tensor<1x4xf32>) -> (tensor<*xf32>, tensor<*xf32>) {
  %none = "onnx.NoValue"() : () -> none
  %0:2 = "onnx.Loop"(%n, %none, %row) ({
  ^bb0(%i: tensor<i64>, %go: tensor<i1>, %x: tensor<1x4xf32>):
    %next = "onnx.Concat"(%x, %row) {axis = 0} : (tensor<1x4xf32>, tensor<1x4xf32>) -> tensor<*xf32>
    "onnx.Yield"(%go, %next, %row) : (tensor<i1>, tensor<*xf32>, tensor<1x4xf32>) -> ()
  }) : (tensor<i64>, none, tensor<1x4xf32>) -> (tensor<*xf32>, tensor<*xf32>)
  func.return %0#0, %0#1 : tensor<*xf32>, tensor<*xf32>
}

// A scan of no steps still has the type of its rows.
// CHECK-LABEL: func.func @no_steps
// CHECK-SAME: -> tensor<0x3xi1>
func.func @no_steps(%x: tensor<0x3xf32>) -> !core.any {
  %0 = "onnx.Scan"(%x) ({
  ^bb0(%row: !core.any):
    %nan = "onnx.IsNaN"(%row) : (!core.any) -> !core.any
    "onnx.Yield"(%nan) : (!core.any) -> ()
  }) {num_scan_inputs = 1} : (tensor<0x3xf32>) -> !core.any
  func.return %0 : !core.any
}
