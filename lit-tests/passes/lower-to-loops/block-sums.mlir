// RUN: opt-tool %s --check-semantics --block-sums --block-sums | FileCheck %s
// RUN: opt-tool %s --block-sums --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 1 sums-blocked

// CHECK-LABEL: func.func @long_sum
// CHECK: [[TOTAL:%[0-9]+]] = loop.for %{{.*}} = 0 to 3 {combine = ["add"]}
// CHECK: [[END:%[0-9]+]] = core.min
// CHECK-NEXT: [[PART:%[0-9]+]] = loop.for %{{.*}} to [[END]] {combine = ["add"]}
// CHECK-NEXT: loop.load
// CHECK: core.yield [[PART]]
// CHECK: return [[TOTAL]]
func.func @long_sum(%x: memref<10000xf32>) -> tensor<f32> {
  %sum = loop.for %i = 0 to 10000 {combine = ["add"]} : tensor<f32> {
    %e = loop.load %x, %i : tensor<f32>
    %size = core.abs %e : tensor<f32>
    core.yield %size
  }
  return %sum : tensor<f32>
}

// CHECK-LABEL: func.func @short_sum
// CHECK-NEXT: loop.for %{{.*}} = 0 to 4096
// CHECK-NEXT: loop.load
func.func @short_sum(%x: memref<4096xf32>) -> tensor<f32> {
  %sum = loop.for %i = 0 to 4096 {combine = ["add"]} : tensor<f32> {
    %e = loop.load %x, %i : tensor<f32>
    core.yield %e
  }
  return %sum : tensor<f32>
}

// CHECK-LABEL: func.func @integers_do_not_round
// CHECK-NEXT: loop.for %{{.*}} = 0 to 10000
// CHECK-NEXT: loop.load
func.func @integers_do_not_round(%x: memref<10000xi32>) -> tensor<i32> {
  %sum = loop.for %i = 0 to 10000 {combine = ["add"]} : tensor<i32> {
    %e = loop.load %x, %i : tensor<i32>
    core.yield %e
  }
  return %sum : tensor<i32>
}
