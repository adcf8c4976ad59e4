// RUN: opt-tool %s --check-semantics --bound-inner-loops --bound-inner-loops | FileCheck %s
// RUN: opt-tool %s --bound-inner-loops --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 2 loops-bounded

// CHECK-LABEL: func.func @stands_alone
// CHECK: loop.for
// CHECK: [[END:%[0-9]+]] = core.min
// CHECK-NEXT: loop.for %{{.*}} to [[END]]
// CHECK-NEXT: loop.load
func.func @stands_alone(%x: memref<?xf32>) -> tensor<f32> {
  %n = core.dim %x {axis = 0} : tensor<i64>
  %top = loop.for %i = 0 to %n {combine = ["max"]} : tensor<f32> {
    %e = loop.load %x, %i : tensor<f32>
    core.yield %e
  }
  return %top : tensor<f32>
}

// No memory bounds the inner loop.
// CHECK-LABEL: func.func @walks_nothing_stored
// CHECK-COUNT-3: loop.for
// CHECK-NOT: loop.for
func.func @walks_nothing_stored(%n: tensor<i64>) -> tensor<i64> {
  %total = loop.for %i = 0 to 3 {combine = ["add"]} : tensor<i64> {
    %part = loop.for %j = 0 to %n {combine = ["add"]} : tensor<i64> {
      core.yield %j
    }
    core.yield %part
  }
  return %total : tensor<i64>
}

// CHECK-LABEL: func.func @walks_a_stored_row
// CHECK-COUNT-2: loop.for
// CHECK-NOT: loop.for
func.func @walks_a_stored_row(%x: memref<?xi32>) -> tensor<i32> {
  %n = core.dim %x {axis = 0} : tensor<i64>
  %total = loop.for %i = 0 to 3 {combine = ["add"]} : tensor<i32> {
    %part = loop.for %j = 0 to %n {combine = ["add"]} : tensor<i32> {
      %e = loop.load %x, %j : tensor<i32>
      core.yield %e
    }
    core.yield %part
  }
  return %total : tensor<i32>
}
