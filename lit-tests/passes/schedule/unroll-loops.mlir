// RUN: opt-tool %s --check-semantics --unroll-loops=target=avx2 | FileCheck %s
// RUN: opt-tool %s --unroll-loops=target=avx2 --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 3 loops-unrolled

// CHECK-LABEL: func.func @short_loop
// CHECK: = 0 to 9 {schedule = {unroll = [9]}}
func.func @short_loop(%x: memref<9xf32>) -> memref<9xf32> {
  %y = loop.alloc 9 : memref<9xf32>
  loop.for %i = 0 to 9 {
    %v = loop.load %x, %i : tensor<f32>
    loop.store %v, %y, %i
  }
  return %y : memref<9xf32>
}

// CHECK-LABEL: func.func @a_step_is_several_indices
// CHECK: schedule = {lanes = [16, 4, 1], unroll = [2, 1, 1]}
// CHECK: schedule = {interleave = [4], unroll = [4]}
func.func @a_step_is_several_indices(%x: memref<37xf32>) -> tensor<f32> {
  %y = loop.alloc 37 : memref<37xf32>
  loop.for %i = 0 to 37 {schedule = {lanes = [16, 4, 1]}, vector = true} {
    %v = loop.load %x, %i, 1 : !loop.vector<f32>
    loop.store %v, %y, %i, 1
  }
  %sum = loop.for %j = 0 to 19 {combine = ["add"], schedule = {interleave = [4]}} : tensor<f32> {
    %w = loop.load %y, %j : tensor<f32>
    core.yield %w
  }
  loop.release %y
  return %sum : tensor<f32>
}

// One is too long, one calls a routine, and one holds a loop.
// CHECK-LABEL: func.func @stay_loops
// CHECK-NOT: unroll
func.func @stay_loops(%x: memref<17xf32>) -> memref<17xf32> {
  %y = loop.alloc 17 : memref<17xf32>
  loop.for %outer = 0 to 2 {
    loop.for %i = 0 to 17 {
      %v = loop.load %x, %i : tensor<f32>
      loop.store %v, %y, %i
    }
  }
  loop.for %j = 0 to 3 {
    %w = loop.load %x, %j : tensor<f32>
    %e = core.exp %w : tensor<f32>
    loop.store %e, %y, %j
  }
  return %y : memref<17xf32>
}
