// RUN: opt-tool %s --pass-pipeline='builtin.module(legalize,func.func(canonicalize,fuse,bufferize,lower-to-loops))' | FileCheck %s

// The whole input, six times.
// CHECK-LABEL: func.func @plain_repeat
// CHECK: loop.for
// CHECK-NOT: loop.{{for|load}}
// CHECK: loop.copy {{.*}}, %arg0, 6
func.func @plain_repeat(%x: tensor<1x2x3xf32>) -> tensor<*xf32> {
  %repeats = "tf.Const"() {value = dense<[2, 3, 1]> : tensor<3xi32>} : () -> tensor<3xi32>
  %y = "tf.Tile"(%x, %repeats) : (tensor<1x2x3xf32>, tensor<3xi32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// Each batch entry three times, then the whole batch twice.
// CHECK-LABEL: func.func @batched_repeat
// CHECK-NOT: loop.load
// CHECK: loop.copy {{.*}}, 6
func.func @batched_repeat(%x: tensor<2x2x3xf32>) -> tensor<*xf32> {
  %repeats = "tf.Const"() {value = dense<[2, 3, 1]> : tensor<3xi32>} : () -> tensor<3xi32>
  %y = "tf.Tile"(%x, %repeats) : (tensor<2x2x3xf32>, tensor<3xi32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: func.func @general
// CHECK-NOT: loop.copy
// CHECK: loop.load
// CHECK: loop.store
// CHECK-NOT: loop.copy
func.func @general(%x: tensor<2x3x2x3xf32>) -> tensor<*xf32> {
  %repeats = "tf.Const"() {value = dense<[2, 1, 3, 2]> : tensor<4xi32>} : () -> tensor<4xi32>
  %y = "tf.Tile"(%x, %repeats) : (tensor<2x3x2x3xf32>, tensor<4xi32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// The only buffer is the result.
// CHECK-LABEL: func.func @feeds_a_kernel
// CHECK: loop.alloc
// CHECK-NOT: loop.{{alloc|slot|copy}}
// CHECK: core.rem
// CHECK-NOT: loop.{{alloc|slot|copy}}
func.func @feeds_a_kernel(%x: tensor<2x8xf32>, %other: tensor<6x8xf32>) -> tensor<*xf32> {
  %repeats = "tf.Const"() {value = dense<[3, 1]> : tensor<2xi32>} : () -> tensor<2xi32>
  %tiled = "tf.Tile"(%x, %repeats) : (tensor<2x8xf32>, tensor<2xi32>) -> tensor<*xf32>
  %y = "tf.Mul"(%tiled, %other) : (tensor<*xf32>, tensor<6x8xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}
