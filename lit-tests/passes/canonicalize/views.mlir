// RUN: opt-tool %s --canonicalize | FileCheck %s

// The reshape that restores a batch goes before the transpose of its matrices, and cancels the one that flattened it.
// CHECK-LABEL: func.func @flat_batch_transposed
// CHECK-NEXT: %[[Y:.*]] = core.transpose %arg0 {perm = [0, 1, 3, 2]}
// CHECK-NEXT: return %[[Y]]
func.func @flat_batch_transposed(%x: tensor<2x3x4x5xf32>) -> tensor<2x3x5x4xf32> {
  %flat = core.reshape %x, 6, 4, 5 : tensor<6x4x5xf32>
  %turned = core.transpose %flat {perm = [0, 2, 1]} : tensor<6x5x4xf32>
  %y = core.reshape %turned, 2, 3, 5, 4 : tensor<2x3x5x4xf32>
  return %y : tensor<2x3x5x4xf32>
}

// CHECK-LABEL: func.func @reshapes(
// CHECK: core.reshape %arg0, 4, 3
// CHECK-NEXT: return
func.func @reshapes(%x: tensor<2x6xf32>) -> tensor<4x3xf32> {
  %c3 = core.constant dense<3> : tensor<i64>
  %c4 = core.constant dense<4> : tensor<i64>
  %c12 = core.constant dense<12> : tensor<i64>
  %a = core.reshape %x, %c12 : tensor<12xf32>
  %b = core.reshape %a, %c4, %c3 : tensor<4x3xf32>
  return %b : tensor<4x3xf32>
}

// CHECK-LABEL: func.func @transposes(
// CHECK-NEXT: core.transpose %arg0 {perm = [2, 1, 0]}
// CHECK-NEXT: return
func.func @transposes(%x: tensor<2x3x4xf32>) -> tensor<4x3x2xf32> {
  %a = core.transpose %x {perm = [1, 2, 0]} : tensor<3x4x2xf32>
  %b = core.transpose %a {perm = [1, 0, 2]} : tensor<4x3x2xf32>
  return %b : tensor<4x3x2xf32>
}

// CHECK-LABEL: func.func @transpose_of_unit_axes(
// CHECK: core.reshape %arg0
func.func @transpose_of_unit_axes(%x: tensor<2x1x4xf32>) -> tensor<1x2x4xf32> {
  %a = core.transpose %x {perm = [1, 0, 2]} : tensor<1x2x4xf32>
  return %a : tensor<1x2x4xf32>
}

// CHECK-LABEL: func.func @broadcasts(
// CHECK: core.broadcast %arg0, 4, 2, 3
// CHECK-NEXT: return
func.func @broadcasts(%x: tensor<3xf32>) -> tensor<4x2x3xf32> {
  %c1 = core.constant dense<1> : tensor<i64>
  %c2 = core.constant dense<2> : tensor<i64>
  %c3 = core.constant dense<3> : tensor<i64>
  %c4 = core.constant dense<4> : tensor<i64>
  %c5 = core.constant dense<5> : tensor<i64>
  %a = core.broadcast %x, %c5, %c3 : tensor<5x3xf32>
  %b = core.slice %a, %c1, %c2, %c1 {axis = 0} : tensor<2x3xf32>
  %c = core.broadcast %b, %c4, %c2, %c3 : tensor<4x2x3xf32>
  return %c : tensor<4x2x3xf32>
}

// CHECK-LABEL: func.func @slices(
// CHECK: core.slice %arg0, 5, 2, 6
// CHECK-NEXT: return
func.func @slices(%x: tensor<20xf32>) -> tensor<2xf32> {
  %c1 = core.constant dense<1> : tensor<i64>
  %c2 = core.constant dense<2> : tensor<i64>
  %c3 = core.constant dense<3> : tensor<i64>
  %c8 = core.constant dense<8> : tensor<i64>
  %a = core.slice %x, %c1, %c8, %c2 {axis = 0} : tensor<8xf32>
  %b = core.slice %a, %c2, %c2, %c3 {axis = 0} : tensor<2xf32>
  return %b : tensor<2xf32>
}

// Only the slice that lies within one part skips the concat.
// CHECK-LABEL: func.func @slices_of_a_concat(
// CHECK: core.slice %arg1, 1, 2
// CHECK-NEXT: core.slice %0, 3
func.func @slices_of_a_concat(%a: tensor<4xf32>, %b: tensor<4xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %c1 = core.constant dense<1> : tensor<i64>
  %c2 = core.constant dense<2> : tensor<i64>
  %c3 = core.constant dense<3> : tensor<i64>
  %c5 = core.constant dense<5> : tensor<i64>
  %j = core.concat %a, %b {axis = 0} : tensor<8xf32>
  %within = core.slice %j, %c5, %c2, %c1 {axis = 0} : tensor<2xf32>
  %across = core.slice %j, %c3, %c2, %c1 {axis = 0} : tensor<2xf32>
  return %within, %across : tensor<2xf32>, tensor<2xf32>
}

// CHECK-LABEL: func.func @split_and_joined(
// CHECK: %2 = core.concat %1, %0
// CHECK-NEXT: return %arg0, %2
func.func @split_and_joined(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %c0 = core.constant dense<0> : tensor<i64>
  %c1 = core.constant dense<1> : tensor<i64>
  %c3 = core.constant dense<3> : tensor<i64>
  %a = core.slice %x, %c0, %c1, %c1 {axis = 0} : tensor<1xf32>
  %b = core.slice %x, %c1, %c3, %c1 {axis = 0} : tensor<3xf32>
  %same = core.concat %a, %b {axis = 0} : tensor<4xf32>
  %rolled = core.concat %b, %a {axis = 0} : tensor<4xf32>
  return %same, %rolled : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: func.func @concats(
// CHECK-NEXT: core.concat %arg0, %arg1, %arg0
func.func @concats(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<12xf32> {
  %j = core.concat %a, %b {axis = 0} : tensor<8xf32>
  %k = core.concat %j, %a {axis = 0} : tensor<12xf32>
  return %k : tensor<12xf32>
}

// CHECK-LABEL: func.func @pads(
// CHECK: core.pad %arg0, %arg1, 2, 3
// CHECK-NEXT: core.pad %0, %arg2
func.func @pads(%x: tensor<4xf32>, %fill: tensor<f32>, %other: tensor<f32>) -> tensor<10xf32> {
  %c0 = core.constant dense<0> : tensor<i64>
  %c1 = core.constant dense<1> : tensor<i64>
  %c3 = core.constant dense<3> : tensor<i64>
  %a = core.pad %x, %fill, %c1, %c0 : tensor<5xf32>
  %b = core.pad %a, %fill, %c1, %c3 : tensor<9xf32>
  %c = core.pad %b, %other, %c1, %c0 : tensor<10xf32>
  return %c : tensor<10xf32>
}

// CHECK-LABEL: func.func @zeros_into_conv(
// CHECK: %0 = core.transpose %arg0
// CHECK-NEXT: core.conv %0, %arg1, 2, 2
func.func @zeros_into_conv(%x: tensor<1x3x8xf32>, %w: tensor<3x3x4xf32>) -> tensor<1x10x4xf32> {
  %c0 = core.constant dense<0> : tensor<i64>
  %c1 = core.constant dense<1> : tensor<i64>
  %c2 = core.constant dense<2> : tensor<i64>
  %fill = core.constant dense<0.0> : tensor<f32>
  %p = core.pad %x, %fill, %c0, %c0, %c0, %c0, %c1, %c2 : tensor<1x3x11xf32>
  %t = core.transpose %p {perm = [0, 2, 1]} : tensor<1x11x3xf32>
  %y = core.conv %t, %w, %c1, %c0 {dilations = [1], groups = 1, strides = [1]} : tensor<1x10x4xf32>
  return %y : tensor<1x10x4xf32>
}

// CHECK-LABEL: func.func @ones_before_conv(
// CHECK: core.pad
func.func @ones_before_conv(%x: tensor<1x3x8xf32>, %w: tensor<3x3x4xf32>) -> tensor<1x10x4xf32> {
  %c0 = core.constant dense<0> : tensor<i64>
  %c1 = core.constant dense<1> : tensor<i64>
  %c2 = core.constant dense<2> : tensor<i64>
  %fill = core.constant dense<1.0> : tensor<f32>
  %p = core.pad %x, %fill, %c0, %c0, %c0, %c0, %c1, %c2 : tensor<1x3x11xf32>
  %t = core.transpose %p {perm = [0, 2, 1]} : tensor<1x11x3xf32>
  %y = core.conv %t, %w, %c1, %c0 {dilations = [1], groups = 1, strides = [1]} : tensor<1x10x4xf32>
  return %y : tensor<1x10x4xf32>
}

// CHECK-LABEL: func.func @channels_padded_before_conv(
// CHECK: core.pad
func.func @channels_padded_before_conv(%x: tensor<1x3x8xf32>, %w: tensor<3x4x4xf32>) -> tensor<1x10x4xf32> {
  %c0 = core.constant dense<0> : tensor<i64>
  %c1 = core.constant dense<1> : tensor<i64>
  %c2 = core.constant dense<2> : tensor<i64>
  %fill = core.constant dense<0.0> : tensor<f32>
  %p = core.pad %x, %fill, %c0, %c0, %c0, %c1, %c1, %c2 : tensor<1x4x11xf32>
  %t = core.transpose %p {perm = [0, 2, 1]} : tensor<1x11x4xf32>
  %y = core.conv %t, %w, %c1, %c0 {dilations = [1], groups = 1, strides = [1]} : tensor<1x10x4xf32>
  return %y : tensor<1x10x4xf32>
}
