// RUN: opt-tool %s --check-semantics --version-loops=target=avx2 | FileCheck %s
// RUN: opt-tool %s --version-loops=target=avx2 --version-loops=target=avx2 --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// RUN: opt-tool %s --version-loops=target=neon | FileCheck %s --check-prefix=NEON
// COUNTS: 1 loops-versioned
// COUNTS: 0 loops-versioned
// NEON-NOT: loop.assume_not_nan

// CHECK-LABEL: func.func @clamp
// CHECK: [[LOW:%[0-9]+]] = core.eq %arg1, %arg1
// CHECK: [[HIGH:%[0-9]+]] = core.eq %arg2, %arg2
// CHECK: [[BOTH:%[0-9]+]] = core.and [[LOW]], [[HIGH]]
// CHECK: = 0 to 70, [[BOTH]] {vector = true}
// CHECK: [[A:%[0-9]+]] = loop.assume_not_nan
// CHECK-NEXT: core.max {{%[0-9]+}}, [[A]]
// CHECK: [[B:%[0-9]+]] = loop.assume_not_nan
// CHECK-NEXT: core.min [[B]],
func.func @clamp(%x: memref<70xf32>, %low: tensor<f32>, %high: tensor<f32>) -> memref<70xf32> {
  %y = loop.alloc 70 : memref<70xf32>
  %lows = loop.splat %low : !loop.vector<f32>
  loop.for %i = 0 to 70 {vector = true} {
    %v = loop.load %x, %i, 1 : !loop.vector<f32>
    %raised = core.max %v, %lows : !loop.vector<f32>
    %highs = loop.splat %high : !loop.vector<f32>
    %clamped = core.min %highs, %raised : !loop.vector<f32>
    loop.store %clamped, %y, %i, 1
  }
  return %y : memref<70xf32>
}

// A constant needs no test, which leaves one bound.
// CHECK-LABEL: func.func @single_bound
// CHECK-NOT: loop.assume_not_nan
func.func @single_bound(%x: memref<70xf32>, %high: tensor<f32>) -> memref<70xf32> {
  %zero = core.constant dense<0.0> : tensor<f32>
  %y = loop.alloc 70 : memref<70xf32>
  %zeros = loop.splat %zero : !loop.vector<f32>
  %highs = loop.splat %high : !loop.vector<f32>
  loop.for %i = 0 to 70 {vector = true} {
    %v = loop.load %x, %i, 1 : !loop.vector<f32>
    %raised = core.max %v, %zeros : !loop.vector<f32>
    %clamped = core.min %raised, %highs : !loop.vector<f32>
    loop.store %clamped, %y, %i, 1
  }
  return %y : memref<70xf32>
}

// CHECK-LABEL: func.func @short_loop
// CHECK-NOT: loop.assume_not_nan
func.func @short_loop(%x: memref<8xf32>, %low: tensor<f32>, %high: tensor<f32>) -> memref<8xf32> {
  %y = loop.alloc 8 : memref<8xf32>
  %lows = loop.splat %low : !loop.vector<f32>
  %highs = loop.splat %high : !loop.vector<f32>
  loop.for %i = 0 to 8 {vector = true} {
    %v = loop.load %x, %i, 1 : !loop.vector<f32>
    %raised = core.max %v, %lows : !loop.vector<f32>
    %clamped = core.min %raised, %highs : !loop.vector<f32>
    loop.store %clamped, %y, %i, 1
  }
  return %y : memref<8xf32>
}
