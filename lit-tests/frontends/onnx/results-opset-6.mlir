// RUN: tenon run %s --input 'x=[-1,0,1]' | FileCheck %s

// The bounds of Clip default to the largest finite values.
// CHECK: clipped: float32[3] = [-1.0, 3.4028235e38, 1.0]
// ONNX Runtime's optimiser writes LayerNormalization into files of any opset.
// CHECK: normalized: float32[3] = [-1.0, 0.0, 1.0]
module attributes {onnx.opset = 6} {
  func.func @main(%x: tensor<3xf32>) -> (!core.any, !core.any) attributes {inputs = ["x"], outputs = ["clipped", "normalized"]} {
    %inverse = "onnx.Reciprocal"(%x) : (tensor<3xf32>) -> !core.any
    %clipped = "onnx.Clip"(%inverse) {min = -2.0} : (!core.any) -> !core.any
    %one = "onnx.Constant"() {value = dense<1.0> : tensor<3xf32>} : () -> tensor<3xf32>
    %normalized = "onnx.LayerNormalization"(%x, %one) {epsilon = 0.3333333333} : (tensor<3xf32>, tensor<3xf32>) -> !core.any
    return %clipped, %normalized : !core.any, !core.any
  }
}
