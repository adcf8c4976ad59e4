// RUN: opt-tool %s --check-semantics --pass-pipeline='fuse,bufferize,make-loops,fuse-depthwise{min-bytes=0 band-bytes=5120}' | FileCheck %s
// RUN: opt-tool %s --pass-pipeline='fuse,bufferize,make-loops,fuse-depthwise{band-bytes=5120}' | FileCheck %s --check-prefix=SMALL

// SMALL-NOT: loop.parallel

// CHECK-LABEL: func.func @whole_bands
// CHECK: loop.parallel 8,
// CHECK-NEXT: %[[SLOT:.*]] = loop.slot : memref<1x2x40x16xf32>
// CHECK-NEXT: loop.for
// CHECK: %[[BAND:.*]] = kernel.view %[[SLOT]], 0, 1, 2, 40, 16
// CHECK: %[[ROWS:.*]] = kernel.view %{{.*}}, %{{.*}}, 1, 2, 40, 8
// CHECK: kernel.call conv into(%[[BAND]]) {{.*}} low_padding(%{{.*}}, 1)
// CHECK: kernel.call conv into(%[[ROWS]]) x(%[[BAND]])
func.func @whole_bands(%x: tensor<1x16x40x16xf32>, %d: tensor<3x3x1x16xf32>, %p: tensor<1x1x16x8xf32>) -> (tensor<1x16x40x8xf32>) {
  %sums = core.conv %x, %d, 1, 1, 1, 1 {dilations = [1, 1], groups = 16, strides = [1, 1]} : tensor<1x16x40x16xf32>
  %t = core.abs %sums : tensor<1x16x40x16xf32>
  %products = core.conv %t, %p, 0, 0, 0, 0 {dilations = [1, 1], groups = 1, strides = [1, 1]} : tensor<1x16x40x8xf32>
  %y = core.neg %products : tensor<1x16x40x8xf32>
  return %y : tensor<1x16x40x8xf32>
}

// Each image ends in a band of one row.
// CHECK-LABEL: func.func @strided_images
// CHECK: loop.parallel 9,
// CHECK: kernel.view {{.*}} : memref<1x?x40x16xf32>
func.func @strided_images(%x: tensor<3x10x40x16xf32>, %d: tensor<3x3x1x16xf32>, %p: tensor<1x1x16x8xf32>) -> (tensor<3x5x40x8xf32>) {
  %sums = core.conv %x, %d, 1, 1, 1, 1 {dilations = [1, 1], groups = 16, strides = [2, 1]} : tensor<3x5x40x16xf32>
  %t = core.abs %sums : tensor<3x5x40x16xf32>
  %products = core.conv %t, %p, 0, 0, 0, 0 {dilations = [1, 1], groups = 1, strides = [1, 1]} : tensor<3x5x40x8xf32>
  %y = core.neg %products : tensor<3x5x40x8xf32>
  return %y : tensor<3x5x40x8xf32>
}

// CHECK-LABEL: func.func @too_few_bands
// CHECK-NOT: loop.parallel
func.func @too_few_bands(%x: tensor<1x6x40x16xf32>, %d: tensor<3x3x1x16xf32>, %p: tensor<1x1x16x8xf32>) -> (tensor<1x6x40x8xf32>) {
  %sums = core.conv %x, %d, 1, 1, 1, 1 {dilations = [1, 1], groups = 16, strides = [1, 1]} : tensor<1x6x40x16xf32>
  %t = core.abs %sums : tensor<1x6x40x16xf32>
  %products = core.conv %t, %p, 0, 0, 0, 0 {dilations = [1, 1], groups = 1, strides = [1, 1]} : tensor<1x6x40x8xf32>
  %y = core.neg %products : tensor<1x6x40x8xf32>
  return %y : tensor<1x6x40x8xf32>
}

// CHECK-LABEL: func.func @needed_later
// CHECK-NOT: loop.parallel
func.func @needed_later(%x: tensor<1x16x40x16xf32>, %d: tensor<3x3x1x16xf32>, %p: tensor<1x1x16x8xf32>) -> (tensor<1x16x40x8xf32>, tensor<1x16x40x16xf32>) {
  %sums = core.conv %x, %d, 1, 1, 1, 1 {dilations = [1, 1], groups = 16, strides = [1, 1]} : tensor<1x16x40x16xf32>
  %t = core.abs %sums : tensor<1x16x40x16xf32>
  %products = core.conv %t, %p, 0, 0, 0, 0 {dilations = [1, 1], groups = 1, strides = [1, 1]} : tensor<1x16x40x8xf32>
  %y = core.neg %products : tensor<1x16x40x8xf32>
  return %y, %t : tensor<1x16x40x8xf32>, tensor<1x16x40x16xf32>
}

// CHECK-LABEL: func.func @reads_neighbours
// CHECK-NOT: loop.parallel
func.func @reads_neighbours(%x: tensor<1x16x40x16xf32>, %d: tensor<3x3x1x16xf32>, %p: tensor<3x1x16x8xf32>) -> (tensor<1x16x40x8xf32>) {
  %sums = core.conv %x, %d, 1, 1, 1, 1 {dilations = [1, 1], groups = 16, strides = [1, 1]} : tensor<1x16x40x16xf32>
  %t = core.abs %sums : tensor<1x16x40x16xf32>
  %products = core.conv %t, %p, 1, 1, 0, 0 {dilations = [1, 1], groups = 1, strides = [1, 1]} : tensor<1x16x40x8xf32>
  %y = core.neg %products : tensor<1x16x40x8xf32>
  return %y : tensor<1x16x40x8xf32>
}
