// RUN: opt-tool %s --check-semantics --split-periods=target=sse2 | FileCheck %s
// RUN: opt-tool %s --split-periods=target=sse2 --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 2 axes-split

// CHECK-LABEL: func.func @tiled_row
// CHECK: kernel.fused 7, 8 {rank = 2} ([[REPEAT:%arg[0-9]+]], [[J:%arg[0-9]+]])
// CHECK-NOT: core.{{rem|div}}
// CHECK: kernel.read %arg0, [[J]]
// CHECK-NEXT: kernel.read %arg1, [[REPEAT]]
func.func @tiled_row(%x: memref<8xf32>, %scales: memref<7xf32>) -> memref<56xf32> {
  %period = core.constant dense<8> : tensor<i64>
  %y = loop.alloc 56 : memref<56xf32>
  kernel.fused 56 {rank = 1} (%i) {
    %j = core.rem %i, %period : tensor<i64>
    %repeat = core.div %i, %period : tensor<i64>
    %a = kernel.read %x, %j : tensor<f32>
    %b = kernel.read %scales, %repeat : tensor<f32>
    %e = core.mul %a, %b : tensor<f32>
    kernel.write %e, %y, %i
  }
  return %y : memref<56xf32>
}

// The product could have wrapped, which only the run can tell.
// CHECK-LABEL: func.func @dynamic_period
// CHECK: [[PERIOD:%[0-9]+]] = core.dim
// CHECK: core.check {{.*}}an extent is too large
// CHECK-NEXT: kernel.fused 3, [[PERIOD]] {rank = 2}
// CHECK-NOT: core.rem
func.func @dynamic_period(%x: memref<?xf32>) -> memref<?xf32> {
  %three = core.constant dense<3> : tensor<i64>
  %period = core.dim %x {axis = 0} : tensor<i64>
  %length = core.mul %period, %three : tensor<i64>
  %y = loop.alloc %length : memref<?xf32>
  kernel.fused %length {rank = 1} (%i) {
    %j = core.rem %i, %period : tensor<i64>
    %e = kernel.read %x, %j : tensor<f32>
    kernel.write %e, %y, %i
  }
  return %y : memref<?xf32>
}

// CHECK-LABEL: func.func @period_fills_no_vector
// CHECK: kernel.fused 12 {rank = 1}
func.func @period_fills_no_vector(%x: memref<3xf32>) -> memref<12xf32> {
  %period = core.constant dense<3> : tensor<i64>
  %y = loop.alloc 12 : memref<12xf32>
  kernel.fused 12 {rank = 1} (%i) {
    %j = core.rem %i, %period : tensor<i64>
    %e = kernel.read %x, %j : tensor<f32>
    kernel.write %e, %y, %i
  }
  return %y : memref<12xf32>
}

// CHECK-LABEL: func.func @last_period_is_short
// CHECK: kernel.fused 20 {rank = 1}
func.func @last_period_is_short(%x: memref<8xf32>) -> memref<20xf32> {
  %period = core.constant dense<8> : tensor<i64>
  %y = loop.alloc 20 : memref<20xf32>
  kernel.fused 20 {rank = 1} (%i) {
    %j = core.rem %i, %period : tensor<i64>
    %e = kernel.read %x, %j : tensor<f32>
    kernel.write %e, %y, %i
  }
  return %y : memref<20xf32>
}
