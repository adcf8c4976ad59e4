// RUN: opt-tool %s --check-semantics --parallelize=target=sse2 | FileCheck %s
// RUN: opt-tool %s --parallelize=target=sse2 --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 5 kernels-parallelized

// CHECK-LABEL: func.func @many_rows
// CHECK: kernel.fused 256, 256 {parallel = 1, rank = 2}
func.func @many_rows(%x: memref<256xf32>) -> memref<256x256xf32> {
  %y = loop.alloc 256, 256 : memref<256x256xf32>
  kernel.fused 256, 256 {rank = 2} (%i, %j) {
    %e = kernel.read %x, %j : tensor<f32>
    kernel.write %e, %y, %i, %j
  }
  return %y : memref<256x256xf32>
}

// CHECK-LABEL: func.func @coarse_first_axis
// CHECK: kernel.fused 3, 64, 256 {parallel = 2, rank = 3}
func.func @coarse_first_axis(%x: memref<64x256xf32>) -> memref<3x64x256xf32> {
  %y = loop.alloc 3, 64, 256 : memref<3x64x256xf32>
  kernel.fused 3, 64, 256 {rank = 3} (%i, %j, %k) {
    %e = kernel.read %x, %j, %k : tensor<f32>
    kernel.write %e, %y, %i, %j, %k
  }
  return %y : memref<3x64x256xf32>
}

// Three colours fill no vector, so the pixels are left for the vectoriser.
// CHECK-LABEL: func.func @short_last_axis
// CHECK: kernel.fused 4, 4096, 3 {parallel = 1, rank = 3}
func.func @short_last_axis(%x: memref<4x3x4096xf32>) -> memref<4x4096x3xf32> {
  %y = loop.alloc 4, 4096, 3 : memref<4x4096x3xf32>
  kernel.fused 4, 4096, 3 {rank = 3} (%i, %j, %k) {
    %e = kernel.read %x, %i, %k, %j : tensor<f32>
    kernel.write %e, %y, %i, %j, %k
  }
  return %y : memref<4x4096x3xf32>
}

// The fold is left for the vectoriser, so both axes can be shared.
// CHECK-LABEL: func.func @rows_are_reduced
// CHECK: kernel.fused 3, 64 {parallel = 2, rank = 2}
func.func @rows_are_reduced(%x: memref<3x64x256xf32>) -> memref<3x64xf32> {
  %y = loop.alloc 3, 64 : memref<3x64xf32>
  kernel.fused 3, 64 {rank = 2} (%i, %j) {
    %top = kernel.fold 256 {combine = ["max"]} : tensor<f32> (%k) {
      %e = kernel.read %x, %i, %j, %k : tensor<f32>
      core.yield %e
    }
    kernel.write %top, %y, %i, %j
  }
  return %y : memref<3x64xf32>
}

// CHECK-LABEL: func.func @unknown_work
// CHECK: {parallel = 1, rank = 1}
func.func @unknown_work(%x: memref<?xf32>) -> memref<?xf32> {
  %n = core.dim %x {axis = 0} : tensor<i64>
  %y = loop.alloc %n : memref<?xf32>
  kernel.fused %n {rank = 1} (%i) {
    %e = kernel.read %x, %i : tensor<f32>
    kernel.write %e, %y, %i
  }
  return %y : memref<?xf32>
}

// CHECK-LABEL: func.func @little_work
// CHECK: kernel.fused 1000 {rank = 1}
func.func @little_work(%x: tensor<f32>) -> memref<1000xf32> {
  %y = loop.alloc 1000 : memref<1000xf32>
  kernel.fused 1000 {rank = 1} (%i) {
    kernel.write %x, %y, %i
  }
  return %y : memref<1000xf32>
}

// CHECK-LABEL: func.func @ordered
// CHECK: kernel.fused 100000 {ordered = true, rank = 1}
func.func @ordered() -> memref<1xi64> {
  %last = loop.alloc 1 : memref<1xi64>
  kernel.fused 100000 {ordered = true, rank = 1} (%i) {
    kernel.write %i, %last, 0
  }
  return %last : memref<1xi64>
}
