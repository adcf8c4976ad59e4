// RUN: opt-tool %s --check-semantics --pad-convolutions | FileCheck %s
// RUN: opt-tool %s --default-pipeline

// CHECK-LABEL: func.func @long
// CHECK: %[[PADDED:.*]] = core.pad %arg0, %{{.*}}, 0, 0, 16, 15, 0, 0
// CHECK: core.conv %[[PADDED]], %arg1, 0, 0
func.func @long(%x: tensor<1x?x2xf32>, %w: tensor<32x1x128xf32>) -> tensor<1x?x128xf32> {
  %y = core.conv %x, %w, 16, 15 {dilations = [1], groups = 2, strides = [1]} : tensor<1x?x128xf32>
  return %y : tensor<1x?x128xf32>
}

// The copy would cost as much as the convolution.
// CHECK-LABEL: func.func @depthwise
// CHECK-NOT: core.pad
func.func @depthwise(%x: tensor<1x40x2xf32>, %w: tensor<33x1x2xf32>) -> tensor<1x40x2xf32> {
  %y = core.conv %x, %w, 16, 16 {dilations = [1], groups = 2, strides = [1]} : tensor<1x40x2xf32>
  return %y : tensor<1x40x2xf32>
}

// CHECK-LABEL: func.func @short_input
// CHECK-NOT: core.pad
func.func @short_input(%x: tensor<1x3x1xf32>, %w: tensor<33x1x64xf32>) -> tensor<1x3x64xf32> {
  %y = core.conv %x, %w, 16, 16 {dilations = [1], groups = 1, strides = [1]} : tensor<1x3x64xf32>
  return %y : tensor<1x3x64xf32>
}

// The first and the last frame would each read two thirds of the weights by themselves.
// CHECK-LABEL: func.func @few_frames
// CHECK: %[[PADDED:.*]] = core.pad %arg0, %{{.*}}, 0, 0, 1, 1, 0, 0
// CHECK: core.conv %[[PADDED]], %arg1, 0, 0
func.func @few_frames(%x: tensor<1x4x64xf32>, %w: tensor<3x64x64xf32>) -> tensor<1x4x64xf32> {
  %y = core.conv %x, %w, 1, 1 {dilations = [1], groups = 1, strides = [1]} : tensor<1x4x64xf32>
  return %y : tensor<1x4x64xf32>
}

// The first frames of all sequences make one product.
// CHECK-LABEL: func.func @few_frames_of_a_batch
// CHECK-NOT: core.pad
func.func @few_frames_of_a_batch(%x: tensor<4x4x64xf32>, %w: tensor<3x64x64xf32>) -> tensor<4x4x64xf32> {
  %y = core.conv %x, %w, 1, 1 {dilations = [1], groups = 1, strides = [1]} : tensor<4x4x64xf32>
  return %y : tensor<4x4x64xf32>
}
