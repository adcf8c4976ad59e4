// RUN: opt-tool %s --check-semantics --form-kernels=target=sse2 | FileCheck %s
// RUN: opt-tool %s --form-kernels='target=sse2 tile-rows=false' | FileCheck %s --check-prefix=UNTILED
// RUN: opt-tool %s --form-kernels=target=sse2 --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 1 row-tiles
// COUNTS: 3 stages-merged

// CHECK-LABEL: func.func @views_become_indices
// CHECK: kernel.fused 8, 64, {{.*}}([[I:%arg[0-9]+]], [[J:%arg[0-9]+]], [[Y:%arg[0-9]+]]:
// CHECK-NEXT: kernel.read %arg0, [[J]], [[I]] :
// CHECK-NEXT: kernel.read %arg1, [[J]] :
// CHECK-NEXT: core.add
// CHECK-NEXT: kernel.write %{{[0-9]+}}, [[Y]], [[I]], [[J]]
func.func @views_become_indices(%x: tensor<64x8xf32>, %bias: tensor<64xf32>) -> tensor<8x64xf32> {
  %turned = core.transpose %x {perm = [1, 0]} : tensor<8x64xf32>
  %wide = core.broadcast %bias, 8, 64 : tensor<8x64xf32>
  %y = core.add %turned, %wide : tensor<8x64xf32>
  return %y : tensor<8x64xf32>
}

// An index in the source would take a division, so its memory is read in the new shape.
// CHECK-LABEL: func.func @reshape_merges_axes
// CHECK: kernel.fused 4, 6, {{.*}}([[I:%arg[0-9]+]], [[J:%arg[0-9]+]],
// CHECK-NEXT: [[VIEW:%[0-9]+]] = kernel.view %arg0, 0, 4, 6
// CHECK-NEXT: kernel.read [[VIEW]], [[I]], [[J]] :
func.func @reshape_merges_axes(%x: tensor<3x8xf32>) -> tensor<4x6xf32> {
  %reshaped = core.reshape %x, 4, 6 : tensor<4x6xf32>
  %y = core.neg %reshaped : tensor<4x6xf32>
  return %y : tensor<4x6xf32>
}

// The same goes for a row of scratch memory.
// CHECK-LABEL: func.func @reshaped_row
// CHECK: [[ROW:%[0-9]+]] = kernel.scratch 4, 8
// CHECK: kernel.for_each 32
// CHECK-NEXT: kernel.view [[ROW]], 0, 32
func.func @reshaped_row(%x: tensor<5x4x8xf32>) -> tensor<5x32xf32> {
  %size = core.abs %x : tensor<5x4x8xf32>
  %rows = core.reshape %size, 5, 32 : tensor<5x32xf32>
  %y = core.neg %rows : tensor<5x32xf32>
  return %y : tensor<5x32xf32>
}

// The loop keeps the extents of its input, which types no longer say once they are buffers.
// CHECK-LABEL: func.func @carried_extents
// CHECK: [[ROWS:%[0-9]+]] = core.dim %arg0 {axis = 0}
// CHECK: [[COLUMNS:%[0-9]+]] = core.dim %arg0 {axis = 1}
// CHECK: kernel.view %arg{{[0-9]+}}, 0, [[ROWS]], [[COLUMNS]]
func.func @carried_extents(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %three = core.constant dense<3> : tensor<i64>
  %end:2 = core.while %x, %zero : tensor<?x?xf32>, tensor<i64> (%seen: tensor<?x?xf32>, %i: tensor<i64>) {
    %go = core.lt %i, %three : tensor<i1>
    core.yield %go
  } (%seen: tensor<?x?xf32>, %i: tensor<i64>) {
    %negated = core.neg %seen : tensor<?x?xf32>
    %next = core.add %i, %one : tensor<i64>
    core.yield %negated, %next
  }
  return %end#0 : tensor<?x?xf32>
}

// Ten rows go through the reduction, and then ten through the subtraction.
// CHECK-LABEL: func.func @row_tiles
// CHECK: kernel.fused 4,
// CHECK: kernel.scratch 10
// CHECK-NEXT: kernel.for_each 10
// CHECK: kernel.fold 64
// CHECK: kernel.for_each 10
// CHECK: kernel.for_each 64
// UNTILED-LABEL: func.func @row_tiles
// UNTILED: kernel.fused 40,
// UNTILED-NEXT: kernel.fold 64
// UNTILED-NOT: kernel.scratch
// UNTILED: return
func.func @row_tiles(%x: tensor<40x64xf32>) -> tensor<40x64xf32> {
  %top = core.reduce %x {axes = [1], combine = "max"} : tensor<40xf32>
  %column = core.reshape %top, 40, 1 : tensor<40x1xf32>
  %tops = core.broadcast %column, 40, 64 : tensor<40x64xf32>
  %y = core.sub %x, %tops : tensor<40x64xf32>
  return %y : tensor<40x64xf32>
}

// A long row hides the wait for its reduction by itself.
// CHECK-LABEL: func.func @long_rows
// CHECK: kernel.fused 4,
// CHECK-NEXT: kernel.fold 2048
func.func @long_rows(%x: tensor<4x2048xf32>) -> tensor<4x2048xf32> {
  %top = core.reduce %x {axes = [1], combine = "max"} : tensor<4xf32>
  %column = core.reshape %top, 4, 1 : tensor<4x1xf32>
  %tops = core.broadcast %column, 4, 2048 : tensor<4x2048xf32>
  %y = core.sub %x, %tops : tensor<4x2048xf32>
  return %y : tensor<4x2048xf32>
}

// CHECK-LABEL: func.func @gather_checks_its_index
// CHECK: [[ROW:%[0-9]+]] = kernel.read %arg1,
// CHECK: core.check {{.*}}out of range
// CHECK-NEXT: kernel.read %arg0, [[ROW]], %arg
func.func @gather_checks_its_index(%table: tensor<9x4xf32>, %rows: tensor<1x1xi64>) -> tensor<1x4xf32> {
  %indices = core.broadcast %rows, 1, 4 : tensor<1x4xi64>
  %y = core.gather %table, %indices {follows = [-1, 1]} : tensor<1x4xf32>
  return %y : tensor<1x4xf32>
}
