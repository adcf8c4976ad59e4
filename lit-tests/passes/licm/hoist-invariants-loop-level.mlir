// RUN: opt-tool %s --check-semantics --hoist-invariants | FileCheck %s
// RUN: opt-tool %s --check-semantics --licm | FileCheck %s
// RUN: opt-tool %s --hoist-invariants --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 6 ops-hoisted

// A store to another buffer is in the way of nothing.
// CHECK-LABEL: func.func @load_and_reduction_leave
// CHECK: loop.load %arg0, 0
// CHECK-NEXT: loop.for {{.*}}{combine = ["add"]}
// CHECK: core.mul
// CHECK-NEXT: loop.for {{.*}} 0 to 8 {
// CHECK-NEXT: loop.store
// CHECK-NEXT: loop.store
func.func @load_and_reduction_leave(%x: memref<4xf32>) -> (memref<8xf32>, memref<8xf32>) {
  %y = loop.alloc 8 : memref<8xf32>
  %z = loop.alloc 8 : memref<8xf32>
  loop.for %i = 0 to 8 {
    %first = loop.load %x, 0 : tensor<f32>
    loop.store %first, %y, %i
    %sum = loop.for %j = 0 to 4 {combine = ["add"]} : tensor<f32> {
      %term = loop.load %x, %j : tensor<f32>
      core.yield %term
    }
    %scaled = core.mul %sum, %first : tensor<f32>
    loop.store %scaled, %z, %i
  }
  return %y, %z : memref<8xf32>, memref<8xf32>
}

// CHECK-LABEL: func.func @loop_writes_what_it_loads
// CHECK: loop.advance
// CHECK-NEXT: loop.for
// CHECK-NEXT: loop.load
func.func @loop_writes_what_it_loads(%x: memref<4xf32>) -> memref<4xf32> {
  %y = loop.alloc 4 : memref<4xf32>
  loop.copy %y, %x, 4
  loop.for %i = 0 to 3 {
    %rest = loop.advance %y, 1 : memref<?xf32>
    %old = loop.load %y, 1 : tensor<f32>
    %twice = core.add %old, %old : tensor<f32>
    loop.store %twice, %rest, %i
  }
  return %y : memref<4xf32>
}

// With no iteration, the buffer may have no element.
// CHECK-LABEL: func.func @loop_may_be_empty
// CHECK: core.neg
// CHECK-NEXT: loop.for
// CHECK-NEXT: loop.load
func.func @loop_may_be_empty(%x: memref<?xf32>, %s: tensor<f32>) -> tensor<f32> {
  %n = core.dim %x {axis = 0} : tensor<i64>
  %sum = loop.for %i = 0 to %n {combine = ["add"]} : tensor<f32> {
    %negated = core.neg %s : tensor<f32>
    %first = loop.load %x, 0 : tensor<f32>
    %term = core.mul %first, %negated : tensor<f32>
    core.yield %term
  }
  return %sum : tensor<f32>
}

// A thread's range is never empty.
// CHECK-LABEL: func.func @range_of_a_parallel_loop
// CHECK: loop.parallel
// CHECK-NEXT: loop.load
// CHECK-NEXT: loop.for
func.func @range_of_a_parallel_loop(%x: memref<?xf32>) -> memref<?xf32> {
  %n = core.dim %x {axis = 0} : tensor<i64>
  %y = loop.alloc %n : memref<?xf32>
  loop.parallel %n, %n (%begin, %end) {
    loop.for %i = %begin to %end {
      %first = loop.load %x, 0 : tensor<f32>
      loop.store %first, %y, %i
    }
  }
  return %y : memref<?xf32>
}

// The branch may be what keeps the load in range.
// CHECK-LABEL: func.func @load_stays_in_its_arm
// CHECK: core.if
// CHECK-NEXT: loop.load
func.func @load_stays_in_its_arm(%c: tensor<i1>, %x: memref<4xf32>, %s: tensor<f32>) -> tensor<f32> {
  %most = loop.for %i = 0 to 8 {combine = ["max"]} : tensor<f32> {
    %term = core.if %c : tensor<f32> {
      %first = loop.load %x, 0 : tensor<f32>
      core.yield %first
    } {
      core.yield %s
    }
    core.yield %term
  }
  return %most : tensor<f32>
}

// Each iteration releases its own.
// CHECK-LABEL: func.func @reference_stays
// CHECK: loop.for
// CHECK-NEXT: core.optional_some
func.func @reference_stays(%s: tensor<f32>) {
  loop.for %i = 0 to 8 {
    %some = core.optional_some %s : !core.optional<tensor<f32>>
    loop.release %some
  }
  return
}
