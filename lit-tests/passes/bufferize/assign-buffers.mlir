// RUN: opt-tool %s --check-semantics --assign-buffers | FileCheck %s
// RUN: opt-tool %s --assign-buffers --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 3 buffers-allocated
// COUNTS: 3 copies-on-write

// What it leaves has no counts yet, so only the other steps of `bufferize` take it.
// RUN: not opt-tool %s --assign-buffers --lower-to-loops 2>&1 | FileCheck %s --check-prefix=EARLY
// EARLY: is at the uncounted level; run 'count-references' first
// RUN: not opt-tool %s --assign-buffers --assign-buffers 2>&1 | FileCheck %s --check-prefix=TWICE
// TWICE: does not run below the kernel level

// A destination with one user is written as it is, also by the second kernel of a chain.
// CHECK-LABEL: func.func @fresh_destination
// CHECK-SAME: (%arg0: tensor<f32>) -> memref<4xf32> attributes {tenon.level = "uncounted"}
// CHECK: %[[OUT:.*]] = loop.alloc 4 : memref<4xf32>
// CHECK-NEXT: kernel.fused 4 {rank = 1}
// CHECK-NEXT: kernel.write %arg0, %[[OUT]]
// CHECK-NOT: loop.unique
// CHECK: kernel.write %{{.*}}, %[[OUT]]
// CHECK: return %[[OUT]]
func.func @fresh_destination(%x: tensor<f32>) -> tensor<4xf32> {
  %empty = kernel.empty 4 : tensor<4xf32>
  %filled = kernel.fused 4, %empty {rank = 1} : tensor<4xf32> (%i, %out: tensor<4xf32>) {
    kernel.write %x, %out, %i
  }
  %negated = core.neg %x : tensor<f32>
  %updated = kernel.fused 2, %filled {rank = 1} : tensor<4xf32> (%i, %out: tensor<4xf32>) {
    kernel.write %negated, %out, %i
  }
  return %updated : tensor<4xf32>
}

// CHECK-LABEL: func.func @input_as_destination
// CHECK: %[[OWN:.*]] = loop.unique %arg1
// CHECK: kernel.write %arg0, %[[OWN]]
// CHECK: return %[[OWN]]
func.func @input_as_destination(%x: tensor<f32>, %old: tensor<4xf32>) -> tensor<4xf32> {
  %new = kernel.fused 2, %old {rank = 1} : tensor<4xf32> (%i, %out: tensor<4xf32>) {
    kernel.write %x, %out, %i
  }
  return %new : tensor<4xf32>
}

// CHECK-LABEL: func.func @destination_is_read_later
// CHECK: %[[OLD:.*]] = loop.alloc
// CHECK: %[[NEW:.*]] = loop.unique %[[OLD]]
// CHECK: return %[[OLD]], %[[NEW]]
func.func @destination_is_read_later(%x: tensor<f32>, %y: tensor<f32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %empty = kernel.empty 4 : tensor<4xf32>
  %old = kernel.fused 4, %empty {rank = 1} : tensor<4xf32> (%i, %out: tensor<4xf32>) {
    kernel.write %x, %out, %i
  }
  %new = kernel.fused 2, %old {rank = 1} : tensor<4xf32> (%i, %out: tensor<4xf32>) {
    kernel.write %y, %out, %i
  }
  return %old, %new : tensor<4xf32>, tensor<4xf32>
}

// One use is not enough where it stands in another region, which might run twice.
// CHECK-LABEL: func.func @destination_from_outside
// CHECK: core.if
// CHECK-NEXT: loop.unique
func.func @destination_from_outside(%c: tensor<i1>, %x: tensor<f32>, %other: tensor<4xf32>) -> tensor<4xf32> {
  %empty = kernel.empty 4 : tensor<4xf32>
  %y = core.if %c : tensor<4xf32> {
    %filled = kernel.fused 4, %empty {rank = 1} : tensor<4xf32> (%i, %out: tensor<4xf32>) {
      kernel.write %x, %out, %i
    }
    core.yield %filled
  } {
    core.yield %other
  }
  return %y : tensor<4xf32>
}
