// RUN: opt-tool %s --check-semantics --inline-parallel=target=avx2 | FileCheck %s
// RUN: opt-tool %s --inline-parallel=target=avx2 --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 2 parallels-inlined

// Only the small one inside the loop goes.
// CHECK-LABEL: func.func @in_a_while
// CHECK: loop.parallel 4, 4
// CHECK: core.while
// CHECK-NOT: core.if
// CHECK: loop.for {{%arg[0-9]+}} = 0 to 4 {
// CHECK: loop.parallel 4, 1000000
// CHECK-NOT: loop.parallel
func.func @in_a_while(%x: memref<4xf32>) -> memref<4xf32> {
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %three = core.constant dense<3> : tensor<i64>
  %y = loop.alloc 4 : memref<4xf32>
  loop.parallel 4, 4 (%begin, %end) {
    loop.for %i = %begin to %end {
      %v = loop.load %x, %i : tensor<f32>
      loop.store %v, %y, %i
    }
  }
  %r = core.while %zero : tensor<i64> (%step: tensor<i64>) {
    %more = core.lt %step, %three : tensor<i1>
    core.yield %more
  } (%step: tensor<i64>) {
    loop.parallel 4, 4 (%begin, %end) {
      loop.for %i = %begin to %end {
        %v = loop.load %y, %i : tensor<f32>
        %w = core.add %v, %v : tensor<f32>
        loop.store %w, %y, %i
      }
    }
    loop.parallel 4, 1000000 (%begin, %end) { }
    %next = core.add %step, %one : tensor<i64>
    core.yield %next
  }
  return %y : memref<4xf32>
}

// The range may be empty. Its slot loses its place, and its loop polls again.
// CHECK-LABEL: func.func @nested
// CHECK: loop.parallel 1, 1
// CHECK-NEXT: loop.frame {bytes = 4}
// CHECK-NEXT: loop.slot {offset = 0}
// CHECK: [[ANY:%[0-9]+]] = core.lt
// CHECK-NEXT: core.if [[ANY]]
// CHECK-NEXT: loop.slot : memref<1xf32>
// CHECK-NOT: no_poll
// CHECK-NOT: loop.parallel
func.func @nested(%x: memref<?xf32>, %s: tensor<f32>) -> memref<1xf32> {
  %n = core.dim %x {axis = 0} : tensor<i64>
  %y = loop.alloc 1 : memref<1xf32>
  loop.parallel 1, 1 (%begin, %end) {
    loop.frame {bytes = 4}
    %outer = loop.slot {offset = 0} : memref<1xf32>
    loop.store %s, %outer, 0
    loop.parallel %n, %n (%first, %last) {
      loop.frame {bytes = 4}
      %inner = loop.slot {offset = 0} : memref<1xf32>
      loop.for %i = %first to %last {schedule = {no_poll = true}} {
        %v = loop.load %x, %i : tensor<f32>
        loop.store %v, %inner, 0
      }
    }
    loop.copy %y, %outer, 1
  }
  return %y : memref<1xf32>
}
