// A pass at the wrong level is an error.

// RUN: not opt-tool %s --vectorize 2>&1 | FileCheck %s --check-prefix=EARLY
// EARLY: needs the loop level, but @main is at the core level; run 'fuse' first

// RUN: not opt-tool %s --fuse --fuse 2>&1 | FileCheck %s --check-prefix=LATE
// LATE: does not run below the core level, and @main is at the kernel level

// The level is part of the text, even where the ops do not show it. A private function is lowered
// like any other, unless a dispatch waits to compile it.

// RUN: opt-tool %s --fuse | opt-tool --bufferize | FileCheck %s
// CHECK: func.func @main({{.*}}tenon.level = "buffer"
// CHECK: func.func private @unused({{.*}}tenon.level = "buffer"
// CHECK: func.func private @deferred(
// CHECK-NOT: tenon.level
// CHECK: core.neg {{.*}} : tensor<4xf32>

func.func @main(%x: tensor<*xf32>) -> !core.any {
  %y = core.dispatch %x {keys = ["rank"]} : !core.any (%known: tensor<*xf32>) {
    %negated = func.call @deferred(%known) : (tensor<*xf32>) -> tensor<4xf32>
    return %negated : tensor<4xf32>
  }
  return %y : !core.any
}

func.func private @unused(%x: tensor<f32>) -> tensor<f32> {
  return %x : tensor<f32>
}

func.func private @deferred(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = core.neg %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
