// RUN: opt-tool %s --check-semantics --merge-reductions | FileCheck %s
// RUN: opt-tool %s --merge-reductions --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 1 reductions-merged

// CHECK-LABEL: func.func @same_elements
// CHECK: loop.for {{.*}}{combine = ["add", "max"]}
// CHECK-NEXT: [[E:%[0-9]+]] = loop.load
// CHECK-NEXT: core.yield [[E]], [[E]]
// CHECK-NOT: loop.for
func.func @same_elements(%x: memref<64xf32>) -> (tensor<f32>, tensor<f32>) {
  %sum = loop.for %i = 0 to 64 {combine = ["add"]} : tensor<f32> {
    %e = loop.load %x, %i : tensor<f32>
    core.yield %e
  }
  %top = loop.for %i = 0 to 64 {combine = ["max"]} : tensor<f32> {
    %e = loop.load %x, %i : tensor<f32>
    core.yield %e
  }
  return %sum, %top : tensor<f32>, tensor<f32>
}

// CHECK-LABEL: func.func @second_needs_the_first
// CHECK-COUNT-2: loop.for
func.func @second_needs_the_first(%x: memref<64xf32>) -> tensor<f32> {
  %top = loop.for %i = 0 to 64 {combine = ["max"]} : tensor<f32> {
    %e = loop.load %x, %i : tensor<f32>
    core.yield %e
  }
  %sum = loop.for %i = 0 to 64 {combine = ["add"]} : tensor<f32> {
    %e = loop.load %x, %i : tensor<f32>
    %gap = core.sub %top, %e : tensor<f32>
    core.yield %gap
  }
  return %sum : tensor<f32>
}

// CHECK-LABEL: func.func @memory_changes_between
// CHECK-COUNT-2: loop.for
func.func @memory_changes_between(%x: memref<64xf32>, %new: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  %copy = loop.alloc 64 : memref<64xf32>
  loop.copy %copy, %x, 64
  %before = loop.for %i = 0 to 64 {combine = ["add"]} : tensor<f32> {
    %e = loop.load %copy, %i : tensor<f32>
    core.yield %e
  }
  loop.store %new, %copy, 0
  %after = loop.for %i = 0 to 64 {combine = ["add"]} : tensor<f32> {
    %e = loop.load %copy, %i : tensor<f32>
    core.yield %e
  }
  loop.release %copy
  return %before, %after : tensor<f32>, tensor<f32>
}

// CHECK-LABEL: func.func @nothing_in_common
// CHECK-COUNT-2: loop.for
func.func @nothing_in_common(%x: memref<64xf32>, %y: memref<64xf32>) -> (tensor<f32>, tensor<f32>) {
  %first = loop.for %i = 0 to 64 {combine = ["add"]} : tensor<f32> {
    %e = loop.load %x, %i : tensor<f32>
    core.yield %e
  }
  %second = loop.for %i = 0 to 64 {combine = ["add"]} : tensor<f32> {
    %e = loop.load %y, %i : tensor<f32>
    core.yield %e
  }
  return %first, %second : tensor<f32>, tensor<f32>
}
