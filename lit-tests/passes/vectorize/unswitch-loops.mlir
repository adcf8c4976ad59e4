// RUN: opt-tool %s --check-semantics --unswitch-loops | FileCheck %s
// RUN: opt-tool %s --check-semantics --unswitch-loops --hoist-invariants | FileCheck %s --check-prefix=HOISTED
// RUN: opt-tool %s --unswitch-loops --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 1 copies-speculated
// COUNTS: 2 loops-unswitched

// CHECK-LABEL: func.func @each_copy_reads_one_arm
// CHECK: core.if %arg0 {
// CHECK-NEXT: loop.for
// CHECK-NEXT: loop.load %arg1
// CHECK-NEXT: loop.store
// CHECK: loop.for
// CHECK-NEXT: loop.load %arg2
// CHECK-NEXT: loop.store
func.func @each_copy_reads_one_arm(%c: tensor<i1>, %x: memref<64xf32>, %y: memref<64xf32>) -> memref<64xf32> {
  %z = loop.alloc 64 : memref<64xf32>
  loop.for %i = 0 to 64 {
    %a = loop.load %x, %i : tensor<f32>
    %b = loop.load %y, %i : tensor<f32>
    %chosen = core.select %c, %a, %b : tensor<f32>
    loop.store %chosen, %z, %i
  }
  return %z : memref<64xf32>
}

// CHECK-LABEL: func.func @copy_without_the_row
// CHECK: loop.for {{.*}} 0 to 8 {
// CHECK: %[[SUM:.*]] = loop.for
// CHECK-NEXT: loop.load %arg2
// CHECK: core.if
// CHECK-NEXT: loop.for
// CHECK: core.yield %[[SUM]]
// HOISTED-LABEL: func.func @copy_without_the_row
// HOISTED: loop.load %arg2
// HOISTED: loop.for {{.*}} 0 to 8 {
func.func @copy_without_the_row(%picks: memref<8xi1>, %x: memref<8x64xf32>, %y: memref<64xf32>) -> memref<8xf32> {
  %width = core.constant dense<64> : tensor<i64>
  %z = loop.alloc 8 : memref<8xf32>
  loop.for %row = 0 to 8 {
    %pick = loop.load %picks, %row : tensor<i1>
    %start = core.mul %row, %width : tensor<i64>
    %elements = loop.advance %x, %start : memref<?xf32>
    %sum = loop.for %i = 0 to 64 {combine = ["add"]} : tensor<f32> {
      %a = loop.load %elements, %i : tensor<f32>
      %b = loop.load %y, %i : tensor<f32>
      %chosen = core.select %pick, %a, %b : tensor<f32>
      core.yield %chosen
    }
    loop.store %sum, %z, %row
  }
  return %z : memref<8xf32>
}

// CHECK-LABEL: func.func @too_short
// CHECK-NOT: core.if
// CHECK: return
func.func @too_short(%c: tensor<i1>, %x: memref<8xf32>, %s: tensor<f32>) -> tensor<f32> {
  %most = loop.for %i = 0 to 8 {combine = ["max"]} : tensor<f32> {
    %a = loop.load %x, %i : tensor<f32>
    %chosen = core.select %c, %a, %s : tensor<f32>
    core.yield %chosen
  }
  return %most : tensor<f32>
}

// CHECK-LABEL: func.func @condition_changes
// CHECK-NOT: core.if
// CHECK: return
func.func @condition_changes(%picks: memref<64xi1>, %x: memref<64xf32>, %s: tensor<f32>) -> tensor<f32> {
  %most = loop.for %i = 0 to 64 {combine = ["max"]} : tensor<f32> {
    %pick = loop.load %picks, %i : tensor<i1>
    %a = loop.load %x, %i : tensor<f32>
    %chosen = core.select %pick, %a, %s : tensor<f32>
    core.yield %chosen
  }
  return %most : tensor<f32>
}
