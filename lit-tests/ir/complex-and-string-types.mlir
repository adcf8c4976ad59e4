// RUN: opt-tool %s --allow-unregistered-dialect | opt-tool --allow-unregistered-dialect | FileCheck %s

// MLIR's spelling of a complex number reads as the bytes of its parts.
// CHECK: dense<"0x0000803F00000040"> : tensor<3xcomplex<f32>>
// CHECK: dense<"0x0000803F000000C00000000000000040"> : tensor<2xcomplex<f32>>
// CHECK: !loop.memref<?x!core.string>
func.func @main() {
  "test.hold"() {
    a = dense<(1.0, 2.0)> : tensor<3xcomplex<f32>>,
    b = dense<[(1.0,-2.0), (0.0,0x40000000)]> : tensor<2xcomplex<f32>>,
    c = !loop.memref<?x!core.string>
  } : () -> ()
  return
}
