// RUN: opt-tool %s --check-semantics --outline-chunks=chunk-ops=2 | FileCheck %s
// RUN: opt-tool %s --outline-chunks=chunk-ops=2 --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// RUN: opt-tool %s --outline-chunks | FileCheck %s --check-prefix=SHORT
// COUNTS: 6 chunks-outlined
// SHORT-NOT: loop.chunk

// Each chunk yields what is read after it, and nothing else.
// CHECK-LABEL: func.func @live_values_leave
// CHECK: [[FIRST:%[0-9]+]]:2 = loop.chunk : tensor<f32>, tensor<f32> {
// CHECK: [[SECOND:%[0-9]+]] = loop.chunk : tensor<f32> {
// CHECK-NEXT: core.add [[FIRST]]#1, %arg0
// CHECK: [[THIRD:%[0-9]+]] = loop.chunk : tensor<f32> {
// CHECK-NEXT: core.sub [[SECOND]], [[FIRST]]#0
// CHECK: return [[THIRD]]
func.func @live_values_leave(%x: tensor<f32>) -> tensor<f32> attributes {tenon.level = "loop"} {
  %a = core.neg %x : tensor<f32>
  %b = core.abs %a : tensor<f32>
  %c = core.add %b, %x : tensor<f32>
  %d = core.mul %c, %c : tensor<f32>
  %e = core.sub %d, %a : tensor<f32>
  return %e : tensor<f32>
}

// A view of a constant and a vector stay outside, where their users see what they are made from.
// CHECK-LABEL: func.func @rematerialized
// CHECK: core.constant
// CHECK: [[NEGATED:%[0-9]+]] = loop.chunk : tensor<f32> {
// CHECK: }
// CHECK-NEXT: loop.splat [[NEGATED]]
// CHECK-NEXT: loop.chunk : memref<2xf32> {
// CHECK: }
// CHECK-NEXT: kernel.view
// CHECK-NEXT: loop.chunk {
// CHECK-NEXT: loop.for
// CHECK-NOT: loop.chunk
func.func @rematerialized(%x: tensor<f32>) -> memref<2xf32> {
  %weights = core.constant dense<[1.0, 2.0, 3.0]> : memref<3xf32>
  %negated = core.neg %x : tensor<f32>
  %splat = loop.splat %negated : !loop.vector<f32>
  %y = loop.alloc 2 : memref<2xf32>
  %tail = kernel.view %weights, 1, 2 : memref<2xf32>
  loop.for %i = 0 to 2 {vector = true} {
    %w = loop.load %tail, %i, 1 : !loop.vector<f32>
    %a = core.mul %w, %splat : !loop.vector<f32>
    %b = core.neg %a : !loop.vector<f32>
    %c = core.abs %b : !loop.vector<f32>
    loop.store %c, %y, %i, 1
  }
  return %y : memref<2xf32>
}

// CHECK-LABEL: func.func @kernel_stays_whole
// CHECK-NOT: loop.chunk
func.func @kernel_stays_whole(%x: memref<4xf32>) -> tensor<f32> {
  %most = loop.for %i = 0 to 4 {combine = ["max"]} : tensor<f32> {
    %a = loop.load %x, %i : tensor<f32>
    %b = core.neg %a : tensor<f32>
    %c = core.abs %b : tensor<f32>
    %d = core.add %c, %a : tensor<f32>
    %e = core.mul %d, %b : tensor<f32>
    core.yield %e
  }
  return %most : tensor<f32>
}
