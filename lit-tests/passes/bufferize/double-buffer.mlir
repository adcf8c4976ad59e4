// RUN: opt-tool %s --check-semantics --double-buffer | FileCheck %s
// RUN: opt-tool %s --check-semantics --double-buffer --double-buffer | FileCheck %s
// RUN: opt-tool %s --double-buffer --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 1 states-double-buffered

// CHECK-LABEL: func.func @new_state_from_the_old
// CHECK: %[[SPARE:.*]] = loop.alloc
// CHECK-NEXT: core.while %c0_i64, %arg0, %[[SPARE]] :
// CHECK: } (%{{.*}}, %[[OLD:arg[0-9]+]]: memref<4xf32>, %[[BACK:arg[0-9]+]]: memref<4xf32>) {
// CHECK-NEXT: %[[NEW:.*]] = loop.unique %[[BACK]]
// CHECK: core.yield %{{[0-9]+}}, %[[NEW]], %[[OLD]]
func.func @new_state_from_the_old(%x: memref<4xf32>) -> memref<4xf32> attributes {tenon.level = "uncounted"} {
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %five = core.constant dense<5> : tensor<i64>
  %end:2 = core.while %zero, %x : tensor<i64>, memref<4xf32> (%i: tensor<i64>, %old: memref<4xf32>) {
    %go = core.lt %i, %five : tensor<i1>
    core.yield %go
  } (%i: tensor<i64>, %old: memref<4xf32>) {
    %new = loop.alloc 4 : memref<4xf32>
    kernel.fused 4 {rank = 1} (%j) {
      %a = kernel.read %old, %j : tensor<f32>
      %b = kernel.read %x, %j : tensor<f32>
      %sum = core.add %a, %b : tensor<f32>
      kernel.write %sum, %new, %j
    }
    %next = core.add %i, %one : tensor<i64>
    core.yield %next, %new
  }
  return %end#1 : memref<4xf32>
}

// The old state is updated in place. One more reference to it would make that a copy.
// CHECK-LABEL: func.func @old_state_is_taken_over
// CHECK: core.while %c0_i64, %arg0 :
// CHECK: loop.alloc
func.func @old_state_is_taken_over(%x: memref<4xf32>) -> memref<4xf32> attributes {tenon.level = "uncounted"} {
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %five = core.constant dense<5> : tensor<i64>
  %end:2 = core.while %zero, %x : tensor<i64>, memref<4xf32> (%i: tensor<i64>, %old: memref<4xf32>) {
    %go = core.lt %i, %five : tensor<i1>
    core.yield %go
  } (%i: tensor<i64>, %old: memref<4xf32>) {
    %own = loop.unique %old : memref<4xf32>
    %new = loop.alloc 4 : memref<4xf32>
    kernel.fused 4 {rank = 1} (%j) {
      %a = kernel.read %own, %j : tensor<f32>
      %negated = core.neg %a : tensor<f32>
      kernel.write %negated, %new, %j
    }
    %next = core.add %i, %one : tensor<i64>
    core.yield %next, %new
  }
  return %end#1 : memref<4xf32>
}
