// RUN: opt-tool %s --check-semantics --select-lanes=target=avx2 | FileCheck %s --check-prefixes=CHECK,X86
// RUN: opt-tool %s --select-lanes=target=neon | FileCheck %s --check-prefixes=CHECK,NEON
// RUN: opt-tool %s --select-lanes=target=avx2 --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 5 loops-given-lanes

// CHECK-LABEL: func.func @unknown_count
// CHECK: {schedule = {lanes = [16, 4, 1]}, vector = true}
func.func @unknown_count(%x: memref<?xf32>) -> memref<?xf32> {
  %n = core.dim %x {axis = 0} : tensor<i64>
  %y = loop.alloc %n : memref<?xf32>
  loop.for %i = 0 to %n {vector = true} {
    %v = loop.load %x, %i, 1 : !loop.vector<f32>
    %w = core.neg %v : !loop.vector<f32>
    loop.store %w, %y, %i, 1
  }
  return %y : memref<?xf32>
}

// 26 = 16 + 8 + 2
// CHECK-LABEL: func.func @known_count
// CHECK: {schedule = {lanes = [16, 8, 2, 1]}, vector = true}
func.func @known_count(%x: memref<26xf32>) -> memref<26xf32> {
  %y = loop.alloc 26 : memref<26xf32>
  loop.for %i = 0 to 26 {vector = true} {
    %v = loop.load %x, %i, 1 : !loop.vector<f32>
    loop.store %v, %y, %i, 1
  }
  return %y : memref<26xf32>
}

// CHECK-LABEL: func.func @strided_lanes_are_few
// CHECK: {schedule = {lanes = [4, 1]}, vector = true}
func.func @strided_lanes_are_few(%x: memref<64xf32>) -> memref<32xf32> {
  %two = core.constant dense<2> : tensor<i64>
  %y = loop.alloc 32 : memref<32xf32>
  loop.for %i = 0 to 32 {vector = true} {
    %at = core.mul %i, %two : tensor<i64>
    %v = loop.load %x, %at, 2 : !loop.vector<f32>
    loop.store %v, %y, %i, 1
  }
  return %y : memref<32xf32>
}

// Two accumulators and two values take 16 registers at 16 lanes.
// CHECK-LABEL: func.func @registers_limit_the_lanes
// X86: lanes = [8, 1]
// NEON: lanes = [16, 1]
func.func @registers_limit_the_lanes(%x: memref<64xf32>) -> (tensor<f32>, tensor<f32>) {
  %r:2 = loop.for %i = 0 to 64 {combine = ["max", "min"], vector = true} : tensor<f32>, tensor<f32> {
    %v = loop.load %x, %i, 1 : !loop.vector<f32>
    %w = core.neg %v : !loop.vector<f32>
    core.yield %v, %w
  }
  return %r#0, %r#1 : tensor<f32>, tensor<f32>
}

// Under a false condition, the last stage takes every index.
// CHECK-LABEL: func.func @known_count_under_a_condition
// CHECK: lanes = [16, 1]
func.func @known_count_under_a_condition(%x: memref<32xf32>, %wide: tensor<i1>) -> memref<32xf32> {
  %y = loop.alloc 32 : memref<32xf32>
  loop.for %i = 0 to 32, %wide {vector = true} {
    %v = loop.load %x, %i, 1 : !loop.vector<f32>
    loop.store %v, %y, %i, 1
  }
  return %y : memref<32xf32>
}

// CHECK-LABEL: func.func @left_alone
// CHECK: = 0 to 32 {schedule = {lanes = [2, 1]}, vector = true}
// CHECK-NOT: schedule
func.func @left_alone(%x: memref<32xf32>) -> memref<32xf32> {
  %y = loop.alloc 32 : memref<32xf32>
  loop.for %i = 0 to 32 {schedule = {lanes = [2, 1]}, vector = true} {
    %v = loop.load %x, %i, 1 : !loop.vector<f32>
    loop.store %v, %y, %i, 1
  }
  loop.for %j = 0 to 3 {
    %s = loop.load %x, 0 : tensor<f32>
    loop.store %s, %y, %j
  }
  return %y : memref<32xf32>
}
