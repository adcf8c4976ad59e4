// RUN: tenon run %s --input 'x=[[10],[30]]' | FileCheck %s

// With `is_test = 0`, a normalisation goes by the batch's own statistics.
// CHECK: normalized: float32[2] = [-1.0, 1.0]
// Dropout then drops elements, and doubles the others.
// CHECK: least: float32[1] = [0.0]
// CHECK: most: float32[1] = [2.0]
module attributes {onnx.opset = 6} {
  func.func @main(%x: tensor<2x1xf32>) -> (!core.any, !core.any, !core.any) attributes {inputs = ["x"], outputs = ["normalized", "least", "most"]} {
    %one = "onnx.Constant"() {value = dense<1.0> : tensor<1xf32>} : () -> tensor<1xf32>
    %zero = "onnx.Constant"() {value = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
    %column = "onnx.BatchNormalization"(%x, %one, %zero, %zero, %one) {epsilon = 0.0, is_test = 0} : (tensor<2x1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> !core.any
    %normalized = "onnx.Squeeze"(%column) : (!core.any) -> !core.any
    %ones = "onnx.Constant"() {value = dense<1.0> : tensor<200xf32>} : () -> tensor<200xf32>
    %dropped = "onnx.Dropout"(%ones) {is_test = 0} : (tensor<200xf32>) -> !core.any
    %least = "onnx.ReduceMin"(%dropped) : (!core.any) -> !core.any
    %most = "onnx.ReduceMax"(%dropped) : (!core.any) -> !core.any
    return %normalized, %least, %most : !core.any, !core.any, !core.any
  }
}
