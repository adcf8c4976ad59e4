// RUN: opt-tool %s --check-semantics --select-vector-loops=target=sse2 | FileCheck %s --implicit-check-not=vectorize
// RUN: opt-tool %s --select-vector-loops=target=neon --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 3 loops-selected

// CHECK-LABEL: func.func @sums_of_rows
// CHECK: loop.for {{.*}} 0 to 32 {combine = ["add"], vectorize = true}
func.func @sums_of_rows(%x: memref<50x32xf32>) -> memref<50xf32> {
  %width = core.constant dense<32> : tensor<i64>
  %y = loop.alloc 50 : memref<50xf32>
  loop.for %row = 0 to 50 {
    %start = core.mul %row, %width : tensor<i64>
    %elements = loop.advance %x, %start : memref<?xf32>
    %sum = loop.for %column = 0 to 32 {combine = ["add"]} : tensor<f32> {
      %term = loop.load %elements, %column : tensor<f32>
      core.yield %term
    }
    loop.store %sum, %y, %row
  }
  return %y : memref<50xf32>
}

// Neighbouring columns lie side by side, so the outer loop wins.
// CHECK-LABEL: func.func @sums_of_columns
// CHECK: loop.for {{.*}} 0 to 32 {vectorize = true}
func.func @sums_of_columns(%x: memref<50x32xf32>) -> memref<32xf32> {
  %width = core.constant dense<32> : tensor<i64>
  %y = loop.alloc 32 : memref<32xf32>
  loop.for %column = 0 to 32 {
    %elements = loop.advance %x, %column : memref<?xf32>
    %sum = loop.for %row = 0 to 50 {combine = ["add"]} : tensor<f32> {
      %position = core.mul %row, %width : tensor<i64>
      %term = loop.load %elements, %position : tensor<f32>
      core.yield %term
    }
    loop.store %sum, %y, %column
  }
  return %y : memref<32xf32>
}

// Three elements fill no vector, but they can share the call of a routine.
// CHECK-LABEL: func.func @short_loops
// CHECK: loop.for {{.*}}{combine = ["max"]}
// CHECK: loop.for {{.*}}{combine = ["max"], vectorize = true}
func.func @short_loops(%x: memref<3xf32>) -> (tensor<f32>, tensor<f32>) {
  %plain = loop.for %i = 0 to 3 {combine = ["max"]} : tensor<f32> {
    %a = loop.load %x, %i : tensor<f32>
    core.yield %a
  }
  %calling = loop.for %i = 0 to 3 {combine = ["max"]} : tensor<f32> {
    %a = loop.load %x, %i : tensor<f32>
    %b = core.tanh %a : tensor<f32>
    core.yield %b
  }
  return %plain, %calling : tensor<f32>, tensor<f32>
}

// CHECK-LABEL: func.func @each_element_needs_the_one_before
func.func @each_element_needs_the_one_before(%x: memref<16xf32>) -> memref<16xf32> {
  %y = loop.alloc 16 : memref<16xf32>
  loop.copy %y, %x, 16
  %rest = loop.advance %y, 1 : memref<?xf32>
  loop.for %i = 0 to 15 {
    %before = loop.load %y, %i : tensor<f32>
    %negated = core.neg %before : tensor<f32>
    loop.store %negated, %rest, %i
  }
  return %y : memref<16xf32>
}

// CHECK-LABEL: func.func @check_may_fail_in_one_lane
func.func @check_may_fail_in_one_lane(%x: memref<16xf32>) {
  loop.for %i = 0 to 16 {
    %a = loop.load %x, %i : tensor<f32>
    %is_number = core.eq %a, %a : tensor<i1>
    core.check %is_number {message = "not a number"}
  }
  return
}
