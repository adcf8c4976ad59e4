// RUN: opt-tool %s --check-semantics --collapse-axes | FileCheck %s
// RUN: opt-tool %s --collapse-axes --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 6 axes-collapsed

// CHECK-LABEL: func.func @all_axes
// CHECK: kernel.fused 24 {rank = 1} ([[K:%arg[0-9]+]])
// CHECK-NEXT: [[X:%[0-9]+]] = kernel.view %arg0, 0, 24 : memref<24xf32>
// CHECK-NEXT: kernel.read [[X]], [[K]] :
// CHECK-NEXT: [[Y:%[0-9]+]] = kernel.view %{{[0-9]+}}, 0, 24 : memref<24xf32>
// CHECK-NEXT: kernel.write %{{[0-9]+}}, [[Y]], [[K]]
func.func @all_axes(%x: memref<2x3x4xf32>) -> memref<2x3x4xf32> {
  %y = loop.alloc 2, 3, 4 : memref<2x3x4xf32>
  kernel.fused 2, 3, 4 {rank = 3} (%i, %j, %k) {
    %e = kernel.read %x, %i, %j, %k : tensor<f32>
    kernel.write %e, %y, %i, %j, %k
  }
  return %y : memref<2x3x4xf32>
}

// The bias tells the last axis from the others. The rows that are read start at the second matrix.
// CHECK-LABEL: func.func @leading_axes_of_a_slice
// CHECK: kernel.fused 6, 4 {rank = 2}
// CHECK: kernel.view %arg0, 0, 15, 4 : memref<15x4xf32>
// CHECK: kernel.read %arg1,
func.func @leading_axes_of_a_slice(%x: memref<5x3x4xf32>, %bias: memref<4xf32>) -> memref<2x3x4xf32> {
  %one = core.constant dense<1> : tensor<i64>
  %y = loop.alloc 2, 3, 4 : memref<2x3x4xf32>
  kernel.fused 2, 3, 4 {rank = 3} (%i, %j, %k) {
    %from = core.add %i, %one : tensor<i64>
    %a = kernel.read %x, %from, %j, %k : tensor<f32>
    %b = kernel.read %bias, %k : tensor<f32>
    %e = core.add %a, %b : tensor<f32>
    kernel.write %e, %y, %i, %j, %k
  }
  return %y : memref<2x3x4xf32>
}

// CHECK-LABEL: func.func @dynamic_extents
// CHECK: [[COUNT:%[0-9]+]] = core.mul
// CHECK: kernel.fused [[COUNT]] {rank = 1}
func.func @dynamic_extents(%x: memref<?x?xf32>) -> memref<?x?xf32> {
  %rows = core.dim %x {axis = 0} : tensor<i64>
  %columns = core.dim %x {axis = 1} : tensor<i64>
  %y = loop.alloc %rows, %columns : memref<?x?xf32>
  kernel.fused %rows, %columns {rank = 2} (%i, %j) {
    %e = kernel.read %x, %i, %j : tensor<f32>
    kernel.write %e, %y, %i, %j
  }
  return %y : memref<?x?xf32>
}

// CHECK-LABEL: func.func @inner_fold
// CHECK: kernel.fused 2 {rank = 1}
// CHECK: kernel.fold 12 {combine = ["max"]}
// CHECK: kernel.view %arg0, 0, 2, 12 : memref<2x12xf32>
func.func @inner_fold(%x: memref<2x3x4xf32>) -> memref<2xf32> {
  %y = loop.alloc 2 : memref<2xf32>
  kernel.fused 2 {rank = 1} (%i) {
    %top = kernel.fold 3, 4 {combine = ["max"]} : tensor<f32> (%j, %k) {
      %e = kernel.read %x, %i, %j, %k : tensor<f32>
      core.yield %e
    }
    kernel.write %top, %y, %i
  }
  return %y : memref<2xf32>
}

// The source is indexed as one axis already, so only the destination needs a view.
// CHECK-LABEL: func.func @split_by_a_reshape
// CHECK: kernel.fused 6 {rank = 1}
// CHECK: kernel.read %arg0,
func.func @split_by_a_reshape(%x: memref<6xf32>) -> memref<2x3xf32> {
  %three = core.constant dense<3> : tensor<i64>
  %y = loop.alloc 2, 3 : memref<2x3xf32>
  kernel.fused 2, 3 {rank = 2} (%i, %j) {
    %row = core.mul %i, %three : tensor<i64>
    %from = core.add %row, %j : tensor<i64>
    %e = kernel.read %x, %from : tensor<f32>
    kernel.write %e, %y, %i, %j
  }
  return %y : memref<2x3xf32>
}

// CHECK-LABEL: func.func @transposed
// CHECK: kernel.fused 3, 3 {rank = 2}
// CHECK-NOT: kernel.view
func.func @transposed(%x: memref<3x3xf32>) -> memref<3x3xf32> {
  %y = loop.alloc 3, 3 : memref<3x3xf32>
  kernel.fused 3, 3 {rank = 2} (%i, %j) {
    %e = kernel.read %x, %j, %i : tensor<f32>
    kernel.write %e, %y, %i, %j
  }
  return %y : memref<3x3xf32>
}

// CHECK-LABEL: func.func @index_is_data
// CHECK: kernel.fused 2, 3 {rank = 2}
func.func @index_is_data() -> memref<2x3xi64> {
  %y = loop.alloc 2, 3 : memref<2x3xi64>
  kernel.fused 2, 3 {rank = 2} (%i, %j) {
    kernel.write %j, %y, %i, %j
  }
  return %y : memref<2x3xi64>
}
