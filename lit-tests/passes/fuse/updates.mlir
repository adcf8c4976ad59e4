// RUN: opt-tool %s --pass-pipeline='builtin.module(legalize,func.func(canonicalize,fuse,bufferize))' | FileCheck %s

// The row is copied out first, so the loop's buffer has one owner when it is updated.
// CHECK-LABEL: func.func @row_from_the_row_before
// CHECK: core.while
// CHECK-NOT: loop.retain
// CHECK: kernel.read
// CHECK-NOT: loop.retain
// CHECK: loop.unique
// CHECK-NOT: loop.retain
// CHECK: return
func.func @row_from_the_row_before(%a: tensor<?x8xf32>, %from: tensor<i64>, %to: tensor<1x1xi64>, %go: tensor<i1>) -> tensor<?x8xf32> {
  %one = core.constant dense<1> : tensor<i64>
  %end = core.while %a : tensor<?x8xf32> (%old: tensor<?x8xf32>) {
    core.yield %go
  } (%old: tensor<?x8xf32>) {
    %row = core.slice %old, %from, %one, %one {axis = 0} : tensor<1x8xf32>
    %update = core.tanh %row : tensor<1x8xf32>
    %new = "onnx.ScatterND"(%old, %to, %update) : (tensor<?x8xf32>, tensor<1x1xi64>, tensor<1x8xf32>) -> tensor<?x8xf32>
    core.yield %new
  }
  return %end : tensor<?x8xf32>
}

// CHECK-LABEL: func.func @old_list_is_read_after_the_write
// CHECK: core.while
// CHECK-NOT: loop.retain
// CHECK: core.list_get
// CHECK-NOT: loop.retain
// CHECK: core.list_set
func.func @old_list_is_read_after_the_write(%rows: tensor<?x8xf32>, %x: tensor<8xf32>, %i: tensor<i64>, %go: tensor<i1>) -> tensor<8xf32> {
  %list = core.list_from_tensor %rows : !core.list<tensor<8xf32>>
  %end:2 = core.while %list, %x : !core.list<tensor<8xf32>>, tensor<8xf32> (%old: !core.list<tensor<8xf32>>, %carried: tensor<8xf32>) {
    core.yield %go
  } (%old: !core.list<tensor<8xf32>>, %carried: tensor<8xf32>) {
    %new = core.list_set %old, %i, %carried : !core.list<tensor<8xf32>>
    %item = core.list_get %old, %i {element = f32} : tensor<8xf32>
    core.yield %new, %item
  }
  return %end#1 : tensor<8xf32>
}

// The inner loop takes over the outer one's buffer, and reads a copy of the row.
// CHECK-LABEL: func.func @row_for_an_inner_loop
// CHECK: core.while
// CHECK-NOT: loop.retain
// CHECK: kernel.read
// CHECK-NOT: loop.retain
// CHECK: core.while
// CHECK-NOT: loop.retain
// CHECK: return
func.func @row_for_an_inner_loop(%a: tensor<?x8xf32>, %from: tensor<i64>, %to: tensor<1x1xi64>, %go: tensor<i1>) -> tensor<?x8xf32> {
  %one = core.constant dense<1> : tensor<i64>
  %end = core.while %a : tensor<?x8xf32> (%outer: tensor<?x8xf32>) {
    core.yield %go
  } (%outer: tensor<?x8xf32>) {
    %row = core.slice %outer, %from, %one, %one {axis = 0} : tensor<1x8xf32>
    %next = core.while %outer : tensor<?x8xf32> (%inner: tensor<?x8xf32>) {
      core.yield %go
    } (%inner: tensor<?x8xf32>) {
      %new = "onnx.ScatterND"(%inner, %to, %row) : (tensor<?x8xf32>, tensor<1x1xi64>, tensor<1x8xf32>) -> tensor<?x8xf32>
      core.yield %new
    }
    core.yield %next
  }
  return %end : tensor<?x8xf32>
}
