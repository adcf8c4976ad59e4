// RUN: opt-tool %s --check-semantics --form-kernels=target=sse2 | FileCheck %s
// RUN: opt-tool %s --form-kernels=target=sse2 --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 1 concats-expanded
// COUNTS: 1 pads-expanded
// COUNTS: 1 scans-expanded
// COUNTS: 1 scatters-expanded
// COUNTS: 1 tiles-expanded

// Each part's producer is inlined into the loops that place it.
// CHECK-LABEL: func.func @concat
// CHECK: [[HALF:%[0-9]+]] = kernel.fused 2, 4,
// CHECK: core.neg
// CHECK: kernel.fused 3, 4, [[HALF]]
func.func @concat(%a: tensor<2x4xf32>, %b: tensor<3x4xf32>) -> tensor<5x4xf32> {
  %negated = core.neg %a : tensor<2x4xf32>
  %y = core.concat %negated, %b {axis = 0} : tensor<5x4xf32>
  return %y : tensor<5x4xf32>
}

// CHECK-LABEL: func.func @pad_of_the_last_axis
// CHECK: kernel.fused 3, 2,
// CHECK-NEXT: kernel.write %arg1,
// CHECK: kernel.fused 3, 4,
// CHECK-NOT: kernel.fused
func.func @pad_of_the_last_axis(%x: tensor<3x4xf32>, %fill: tensor<f32>) -> tensor<3x6xf32> {
  %y = core.pad %x, %fill, 0, 0, 2, 0 : tensor<3x6xf32>
  return %y : tensor<3x6xf32>
}

// A consumer can choose between the fill and a whole row, so this one is never stored.
// CHECK-LABEL: func.func @pad_of_an_outer_axis
// CHECK: kernel.fused 5, 4,
// CHECK: core.select
// CHECK-NEXT: core.neg
// CHECK-NOT: kernel.fused
func.func @pad_of_an_outer_axis(%x: tensor<3x4xf32>, %fill: tensor<f32>) -> tensor<5x4xf32> {
  %padded = core.pad %x, %fill, 1, 1, 0, 0 : tensor<5x4xf32>
  %y = core.neg %padded : tensor<5x4xf32>
  return %y : tensor<5x4xf32>
}

// CHECK-LABEL: func.func @tile
// CHECK: kernel.fused 2, 3, {{.*}}([[ROW:%arg[0-9]+]], [[REPEAT:%arg[0-9]+]],
// CHECK-NEXT: [[TO:%[0-9]+]] = kernel.view %arg{{[0-9]+}}, 0, 2, 3, 4
// CHECK-NEXT: [[FROM:%[0-9]+]] = kernel.view %arg0, 0, 2, 4
// CHECK-NEXT: kernel.copy [[TO]], [[ROW]], [[REPEAT]], 0, [[FROM]], [[ROW]], 0, 4
func.func @tile(%x: tensor<2x4xf32>) -> tensor<2x12xf32> {
  %y = core.tile %x, 1, 3 : tensor<2x12xf32>
  return %y : tensor<2x12xf32>
}

// CHECK-LABEL: func.func @scan
// CHECK: kernel.fused 2, 5, {{.*}}ordered = true{{.*}}, [[Y:%arg[0-9]+]]: tensor
// CHECK: kernel.read [[Y]],
// CHECK: kernel.write %{{[0-9]+}}, [[Y]],
func.func @scan(%x: tensor<2x5xf32>) -> tensor<2x5xf32> {
  %y = core.scan %x {axis = 1, combine = "add"} : tensor<2x5xf32>
  return %y : tensor<2x5xf32>
}

// The data is the destination.
// CHECK-LABEL: func.func @scatter
// CHECK: kernel.fused 3, %arg0 {ordered = true
// CHECK: core.check
func.func @scatter(%data: tensor<9xf32>, %updates: tensor<3xf32>, %at: tensor<3xi64>) -> tensor<9xf32> {
  %y = core.scatter %data, %updates, %at {combine = "add", follows = [-1], wrap = true} : tensor<9xf32>
  return %y : tensor<9xf32>
}
