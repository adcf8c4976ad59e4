// RUN: opt-tool %s --split-input-file --check-semantics --interleave-reductions=target=avx2 | FileCheck %s
// RUN: opt-tool %s --split-input-file --interleave-reductions=target=avx2 --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 2 loops-interleaved

// CHECK-LABEL: func.func @serial_sum
// CHECK: schedule = {interleave = [4]}
func.func @serial_sum(%x: memref<67xf32>) -> tensor<f32> {
  %sum = loop.for %i = 0 to 67 {combine = ["add"]} : tensor<f32> {
    %v = loop.load %x, %i : tensor<f32>
    core.yield %v
  }
  return %sum : tensor<f32>
}

// The widest stage has eight registers of sums as it is.
// CHECK-LABEL: func.func @one_count_for_each_stage
// CHECK: schedule = {interleave = [1, 2, 4, 4]}
func.func @one_count_for_each_stage(%x: memref<100xf32>) -> memref<55xf32> {
  %y = loop.alloc 55 : memref<55xf32>
  loop.for %j = 0 to 55 {schedule = {lanes = [32, 16, 4, 1]}, vector = true} {
    %sum = loop.for %k = 0 to 40 {combine = ["add"]} : !loop.vector<f32> {
      %at = core.add %j, %k : tensor<i64>
      %v = loop.load %x, %at, 1 : !loop.vector<f32>
      core.yield %v
    }
    loop.store %sum, %y, %j, 1
  }
  return %y : memref<55xf32>
}

// CHECK-LABEL: func.func @integers_and_short_loops
// CHECK-NOT: interleave
func.func @integers_and_short_loops(%n: memref<64xi32>, %x: memref<7xf32>) -> (tensor<i32>, tensor<f32>) {
  %count = loop.for %i = 0 to 64 {combine = ["add"]} : tensor<i32> {
    %v = loop.load %n, %i : tensor<i32>
    core.yield %v
  }
  %sum = loop.for %j = 0 to 7 {combine = ["add"]} : tensor<f32> {
    %w = loop.load %x, %j : tensor<f32>
    core.yield %w
  }
  return %count, %sum : tensor<i32>, tensor<f32>
}

// -----

// CHECK-LABEL: func.func @strict_order_is_the_same_in_every_stage
// CHECK-NOT: interleave
module attributes {tenon.numerics = "strict"} {
  func.func @strict_order_is_the_same_in_every_stage(%x: memref<100xf32>) -> memref<55xf32> {
    %y = loop.alloc 55 : memref<55xf32>
    loop.for %j = 0 to 55 {schedule = {lanes = [16, 4, 1]}, vector = true} {
      %sum = loop.for %k = 0 to 40 {combine = ["add"]} : !loop.vector<f32> {
        %at = core.add %j, %k : tensor<i64>
        %v = loop.load %x, %at, 1 : !loop.vector<f32>
        core.yield %v
      }
      loop.store %sum, %y, %j, 1
    }
    return %y : memref<55xf32>
  }
}
