// RUN: opt-tool %s --check-semantics --make-loops --layout-frames | FileCheck %s
// RUN: opt-tool %s --make-loops --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 7 kernels-lowered

// The column is loaded once per row, and the inner loop only steps from two pointers.
// CHECK-LABEL: func.func @addresses
// CHECK: loop.for [[I:%arg[0-9]+]] = 0 to 8
// CHECK: [[ROW:%[0-9]+]] = loop.advance %arg0,
// CHECK: [[CELL:%[0-9]+]] = loop.advance %arg1, [[I]]
// CHECK-NEXT: loop.load [[CELL]], 0
// CHECK: loop.for [[J:%arg[0-9]+]] = 0 to 16
// CHECK-NEXT: loop.load [[ROW]], [[J]]
// CHECK-NEXT: core.add
// CHECK-NEXT: loop.store
func.func @addresses(%x: memref<8x16xf32>, %column: memref<8x1xf32>) -> memref<8x16xf32> {
  %y = loop.alloc 8, 16 : memref<8x16xf32>
  kernel.fused 8, 16 {rank = 2} (%i, %j) {
    %a = kernel.read %x, %i, %j : tensor<f32>
    %b = kernel.read %column, %i, 0 : tensor<f32>
    %e = core.add %a, %b : tensor<f32>
    kernel.write %e, %y, %i, %j
  }
  return %y : memref<8x16xf32>
}

// Both reads are of one element.
// CHECK-LABEL: func.func @views_leave_no_trace
// CHECK-NOT: kernel.view
// CHECK: [[E:%[0-9]+]] = loop.load
// CHECK-NEXT: core.add [[E]], [[E]]
func.func @views_leave_no_trace(%x: memref<2x3xf32>) -> memref<3xf32> {
  %y = loop.alloc 3 : memref<3xf32>
  kernel.fused 3 {rank = 1} (%i) {
    %second_row = kernel.view %x, 3, 3 : memref<3xf32>
    %a = kernel.read %second_row, %i : tensor<f32>
    %b = kernel.read %x, 1, %i : tensor<f32>
    %e = core.add %a, %b : tensor<f32>
    kernel.write %e, %y, %i
  }
  return %y : memref<3xf32>
}

// The load leaves the loop, so it must not run if the loop does not.
// CHECK-LABEL: func.func @may_be_empty
// CHECK: core.if
// CHECK-NEXT: loop.load
// CHECK-NEXT: loop.for
func.func @may_be_empty(%x: memref<?xf32>) -> memref<?xf32> {
  %n = core.dim %x {axis = 0} : tensor<i64>
  %y = loop.alloc %n : memref<?xf32>
  kernel.fused %n {rank = 1} (%i) {
    %first = kernel.read %x, 0 : tensor<f32>
    kernel.write %first, %y, %i
  }
  return %y : memref<?xf32>
}

// A load of memory that the kernel writes is neither hoisted nor shared.
// CHECK-LABEL: func.func @running_total
// CHECK: loop.for
// CHECK: loop.load [[TOTAL:%[0-9]+]], 0
// CHECK: loop.store %{{[0-9]+}}, [[TOTAL]], 0
// CHECK-NEXT: loop.load [[TOTAL]], 0
func.func @running_total(%x: memref<4xf32>, %start: tensor<f32>) -> memref<4xf32> {
  %y = loop.alloc 4 : memref<4xf32>
  %total = loop.alloc 1 : memref<1xf32>
  kernel.fused {rank = 0} {
    kernel.write %start, %total, 0
  }
  kernel.fused 4 {ordered = true, rank = 1} (%i) {
    %before = kernel.read %total, 0 : tensor<f32>
    %term = kernel.read %x, %i : tensor<f32>
    %sum = core.add %before, %term : tensor<f32>
    kernel.write %sum, %total, 0
    %after = kernel.read %total, 0 : tensor<f32>
    kernel.write %after, %y, %i
  }
  loop.release %total
  return %y : memref<4xf32>
}

// Each thread has its own scratch memory, and one loop counts both shared axes.
// CHECK-LABEL: func.func @parallel_with_scratch
// CHECK: loop.parallel 6, {{.*}}([[BEGIN:%arg[0-9]+]], [[END:%arg[0-9]+]])
// CHECK: loop.slot {{.*}}memref<4xf32>
// CHECK: loop.for %{{.*}} = [[BEGIN]] to [[END]]
// CHECK-COUNT-2: loop.for %{{.*}} = 0 to 4
func.func @parallel_with_scratch(%x: memref<2x3x4xf32>) -> memref<2x3x4xf32> {
  %y = loop.alloc 2, 3, 4 : memref<2x3x4xf32>
  kernel.fused 2, 3 {parallel = 2, rank = 2} (%i, %j) {
    %row = kernel.scratch 4 : memref<4xf32>
    kernel.for_each 4 (%k) {
      %e = kernel.read %x, %i, %j, %k : tensor<f32>
      kernel.write %e, %row, %k
    }
    kernel.for_each 4 (%k) {
      %e = kernel.read %row, %k : tensor<f32>
      kernel.write %e, %y, %i, %j, %k
    }
  }
  return %y : memref<2x3x4xf32>
}

// CHECK-LABEL: func.func @block_copy
// CHECK: [[TO:%[0-9]+]] = loop.advance
// CHECK-NEXT: loop.copy [[TO]], %arg0, 5
func.func @block_copy(%x: memref<5xf32>) -> memref<3x5xf32> {
  %y = loop.alloc 3, 5 : memref<3x5xf32>
  kernel.fused 3 {rank = 1} (%i) {
    kernel.copy %y, %i, 0, %x, 0, 5
  }
  return %y : memref<3x5xf32>
}

// CHECK-LABEL: func.func @no_kernel
// CHECK-NEXT: kernel.view
// CHECK-NEXT: core.dim
// CHECK-NEXT: return
func.func @no_kernel(%x: memref<6xf32>) -> tensor<i64> {
  %matrix = kernel.view %x, 0, 2, 3 : memref<2x3xf32>
  %columns = core.dim %matrix {axis = 1} : tensor<i64>
  return %columns : tensor<i64>
}
