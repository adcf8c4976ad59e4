// RUN: opt-tool %s --pass-pipeline='builtin.module(legalize,func.func(canonicalize,fuse))' | FileCheck %s

// Sixteen rows at a time become one, and the eight that are left over join the second stage.
// CHECK-LABEL: func.func @tall_columns
// CHECK: kernel.fused {{.*}} : tensor<62x200xf32>
// CHECK: kernel.fold 16
// CHECK: kernel.fused {{.*}} : tensor<200xf32>
// CHECK: kernel.fold 62
// CHECK: kernel.fold 8
func.func @tall_columns(%x: tensor<1000x200xf32>) -> tensor<200xf32> {
  %y = core.reduce %x {combine = "add", axes = [0]} : tensor<200xf32>
  return %y : tensor<200xf32>
}

// CHECK-LABEL: func.func @small_columns
// CHECK: kernel.fused
// CHECK-NOT: kernel.fused
// CHECK: return
func.func @small_columns(%x: tensor<100x200xf32>) -> tensor<200xf32> {
  %y = core.reduce %x {combine = "add", axes = [0]} : tensor<200xf32>
  return %y : tensor<200xf32>
}

// CHECK-LABEL: func.func @softmax_in_row_tiles
// CHECK: kernel.fused 4
// CHECK: kernel.scratch {{.*}} : tensor<10xf32>
// CHECK: kernel.scratch {{.*}} : tensor<10x64xf32>
func.func @softmax_in_row_tiles(%x: tensor<40x64xf32>) -> tensor<*xf32> {
  %y = "onnx.Softmax"(%x) : (tensor<40x64xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: func.func @by_a_root
// CHECK: core.sqrt
// CHECK-NEXT: core.div
// CHECK-NOT: core.div
// CHECK: core.mul
// CHECK-NOT: core.div
// CHECK: kernel.write
func.func @by_a_root(%x: tensor<4x64xf32>, %variance: tensor<4x1xf32>) -> tensor<*xf32> {
  %root = core.sqrt %variance : tensor<4x1xf32>
  %y = "onnx.Div"(%x, %root) : (tensor<4x64xf32>, tensor<4x1xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}
