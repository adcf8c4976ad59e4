// RUN: opt-tool %s --split-input-file --legalize | FileCheck %s

// Up to opset 12, Softmax normalises over all axes from `axis` on.
// CHECK-LABEL: func.func @softmax_11
// CHECK: core.reshape {{.*}} tensor<2x12xf32>
// CHECK: core.reduce {{.*}} : tensor<2xf32>
module attributes {onnx.opset = 11} {
  func.func @softmax_11(%x: tensor<2x3x4xf32>) -> tensor<*xf32> {
    %0 = "onnx.Softmax"(%x) : (tensor<2x3x4xf32>) -> tensor<*xf32>
    func.return %0 : tensor<*xf32>
  }
}

// -----

// CHECK-LABEL: func.func @softmax_13
// CHECK: core.reduce {{.*}} : tensor<2x3xf32>
module attributes {onnx.opset = 13} {
  func.func @softmax_13(%x: tensor<2x3x4xf32>) -> tensor<*xf32> {
    %0 = "onnx.Softmax"(%x) : (tensor<2x3x4xf32>) -> tensor<*xf32>
    func.return %0 : tensor<*xf32>
  }
}

// -----

// Before opset 7, `axis` says where the second operand lines up.
// CHECK-LABEL: func.func @add_6
// CHECK: core.reshape %arg1{{.*}} tensor<3x1xf32>
module attributes {onnx.opset = 6} {
  func.func @add_6(%x: tensor<2x3x4xf32>, %y: tensor<3xf32>) -> tensor<*xf32> {
    %0 = "onnx.Add"(%x, %y) {axis = 1, broadcast = 1} : (tensor<2x3x4xf32>, tensor<3xf32>) -> tensor<*xf32>
    func.return %0 : tensor<*xf32>
  }
}

// -----

// Before opset 17, LayerNormalization is ONNX Runtime's, whose result has the type of the scale.
// CHECK-LABEL: func.func @result_typed_like_the_scale
// CHECK-SAME: -> tensor<2x4xf32>
module attributes {onnx.opset = 12} {
  func.func @result_typed_like_the_scale(%x: tensor<2x4xf16>, %scale: tensor<4xf32>) -> !core.any {
    %y = "onnx.LayerNormalization"(%x, %scale) : (tensor<2x4xf16>, tensor<4xf32>) -> !core.any
    return %y : !core.any
  }
}
