// RUN: opt-tool %s --legalize --canonicalize --fuse --bufferize --lower-to-loops | FileCheck %s

// A normalisation is one kernel. It sums a row as it computes it, and takes both of the other sums in one more pass.
// Nothing is compared, which would keep the ops before it from fusing their multiplications.
// CHECK-LABEL: func.func @layer_normalization
// CHECK: loop.alloc
// CHECK-NOT: loop.alloc
// CHECK: loop.for {{.*}}combine = ["add"]
// CHECK-NOT: combine
// CHECK: loop.for {{.*}}combine = ["add", "add"]
// CHECK-NOT: {{combine|loop.alloc|core.lt|core.le}}
// CHECK: return
func.func @layer_normalization(%x: tensor<128x768xf32>, %skip: tensor<128x768xf32>, %scale: tensor<768xf32>) -> tensor<*xf32> {
  %sum = "onnx.Add"(%x, %skip) : (tensor<128x768xf32>, tensor<128x768xf32>) -> tensor<*xf32>
  %0 = "onnx.LayerNormalization"(%sum, %scale) : (tensor<*xf32>, tensor<768xf32>) -> tensor<*xf32>
  func.return %0 : tensor<*xf32>
}
