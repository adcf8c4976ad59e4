// RUN: opt-tool %s --check-semantics --count-references | FileCheck %s
// RUN: opt-tool %s --count-references --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 4 releases
// COUNTS: 2 retains
// RUN: not opt-tool %s --count-references --count-references 2>&1 | FileCheck %s --check-prefix=TWICE
// TWICE: does not run below the uncounted level

// An input is only borrowed. The copy's reference then moves twice, and is never counted.
// CHECK-LABEL: func.func @moves_at_the_last_use
// CHECK-SAME: tenon.level = "buffer"
// CHECK-NEXT: loop.retain %arg0
// CHECK-NEXT: loop.unique
// CHECK-NEXT: loop.unique
// CHECK-NEXT: return
func.func @moves_at_the_last_use(%x: memref<4xf32>) -> memref<4xf32> attributes {tenon.level = "uncounted"} {
  %copy = loop.unique %x : memref<4xf32>
  %same = loop.unique %copy : memref<4xf32>
  return %same : memref<4xf32>
}

// A view keeps what it views alive.
// CHECK-LABEL: func.func @read_after_it_is_consumed
// CHECK: %[[OLD:.*]] = loop.alloc
// CHECK: loop.retain %[[OLD]]
// CHECK-NEXT: loop.unique %[[OLD]]
// CHECK: kernel.read
// CHECK-NEXT: loop.release %[[OLD]]
// CHECK-NEXT: return
func.func @read_after_it_is_consumed(%x: tensor<f32>) -> (memref<4xf32>, tensor<f32>) attributes {tenon.level = "uncounted"} {
  %old = loop.alloc 4 : memref<4xf32>
  kernel.fused 4 {rank = 1} (%i) {
    kernel.write %x, %old, %i
  }
  %half = kernel.view %old, 2, 2 : memref<2xf32>
  %new = loop.unique %old : memref<4xf32>
  %y = kernel.read %half, 0 : tensor<f32>
  return %new, %y : memref<4xf32>, tensor<f32>
}

// Each arm takes both references over, and drops the one that it does not yield.
// CHECK-LABEL: func.func private @branch
// CHECK: %[[A:.*]] = loop.alloc
// CHECK: %[[B:.*]] = loop.alloc
// CHECK: core.if
// CHECK-NEXT: loop.release %[[B]]
// CHECK-NEXT: core.yield %[[A]]
// CHECK: loop.release %[[A]]
// CHECK-NEXT: core.yield %[[B]]
func.func private @branch(%c: tensor<i1>) -> memref<4xf32> attributes {tenon.level = "uncounted"} {
  %a = loop.alloc 4 : memref<4xf32>
  %b = loop.alloc 4 : memref<4xf32>
  %y = core.if %c : memref<4xf32> {
    core.yield %a
  } {
    core.yield %b
  }
  return %y : memref<4xf32>
}

// CHECK-LABEL: func.func private @slots_have_no_count
// CHECK-NEXT: loop.slot
// CHECK-NEXT: %[[UNUSED:.*]] = loop.unique
// CHECK-NEXT: loop.release %[[UNUSED]]
// CHECK-NEXT: return
func.func private @slots_have_no_count() attributes {tenon.level = "uncounted"} {
  %slot = loop.slot : memref<4xf32>
  %unused = loop.unique %slot : memref<4xf32>
  return
}

// A probe of the profiler touches no reference.
// CHECK-LABEL: func.func private @probe
// CHECK-NEXT: loop.probe
// CHECK-NEXT: return
func.func private @probe(%x: memref<4xf32>) attributes {tenon.level = "uncounted"} {
  loop.probe {step = 0}
  return
}
