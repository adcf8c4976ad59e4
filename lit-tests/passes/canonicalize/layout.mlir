// RUN: opt-tool %s --legalize --canonicalize | FileCheck %s --implicit-check-not='core.transpose %{{[0-9]}}'

module attributes {onnx.opset = 13} {
  // Between the first convolution and the result, nothing is channels-first.
  // CHECK-LABEL: func.func @network
  // CHECK: core.transpose %arg0 {perm = [0, 2, 3, 1]}
  // CHECK: core.conv
  // CHECK: core.max {{.*}} : tensor<?x8x8x4xf32
  // CHECK: core.reduce {{.*}} : tensor<?x4x4x4xf32
  // CHECK: core.conv
  // CHECK: core.concat {{.*}} {axis = 3}
  // CHECK: core.slice {{.*}} {axis = 3}
  // CHECK: core.gather {{.*}} : tensor<?x6x4x4xf32
  // CHECK: core.reduce {{.*}} {axes = [1, 2], combine = "add"}
  // CHECK: core.conv
  func.func @network(%x: tensor<?x4x8x8xf32>, %w: tensor<4x4x3x3xf32>, %bias: tensor<4xf32>, %rows: tensor<6xi64>) -> tensor<*xf32> {
    %conv = "onnx.Conv"(%x, %w, %bias) {pads = [1, 1, 1, 1]} : (tensor<?x4x8x8xf32>, tensor<4x4x3x3xf32>, tensor<4xf32>) -> tensor<*xf32>
    %relu = "onnx.Relu"(%conv) : (tensor<*xf32>) -> tensor<*xf32>
    %pool = "onnx.MaxPool"(%relu) {kernel_shape = [3, 3], pads = [1, 1, 1, 1], strides = [2, 2]} : (tensor<*xf32>) -> tensor<*xf32>
    %inner = "onnx.Conv"(%pool, %w) {pads = [1, 1, 1, 1]} : (tensor<*xf32>, tensor<4x4x3x3xf32>) -> tensor<*xf32>
    %sum = "onnx.Add"(%inner, %pool) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %joined = "onnx.Concat"(%sum, %pool, %inner) {axis = 1} : (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %sizes = core.constant dense<[2, 4, 6]> : tensor<3xi64>
    %parts:3 = "onnx.Split"(%joined, %sizes) {axis = 1} : (tensor<*xf32>, tensor<3xi64>) -> (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>)
    %taller = "onnx.Gather"(%parts#1, %rows) {axis = 2} : (tensor<*xf32>, tensor<6xi64>) -> tensor<*xf32>
    %mean = "onnx.GlobalAveragePool"(%taller) : (tensor<*xf32>) -> tensor<*xf32>
    %gated = "onnx.Mul"(%taller, %mean) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %last = "onnx.Conv"(%gated, %w) : (tensor<*xf32>, tensor<4x4x3x3xf32>) -> tensor<*xf32>
    %y = "onnx.GlobalMaxPool"(%last) : (tensor<*xf32>) -> tensor<*xf32>
    return %y : tensor<*xf32>
  }

  // Nor is it around a group normalisation, which PyTorch writes between reshapes.
  // CHECK-LABEL: func.func @grouped
  // CHECK: core.conv
  // CHECK: core.reduce {{.*}} {axes = [1, 2], combine = "add"} : tensor<?x4xf32
  // CHECK: core.conv
  func.func @grouped(%x: tensor<?x4x8x8xf32>, %w: tensor<4x4x1x1xf32>, %scale: tensor<2xf32>) -> tensor<*xf32> {
    %conv = "onnx.Conv"(%x, %w) : (tensor<?x4x8x8xf32>, tensor<4x4x1x1xf32>) -> tensor<*xf32>
    %groups = core.constant dense<[0, 2, 128]> : tensor<3xi64>
    %grouped = "onnx.Reshape"(%conv, %groups) : (tensor<*xf32>, tensor<3xi64>) -> tensor<*xf32>
    %normal = "onnx.InstanceNormalization"(%grouped, %scale, %scale) : (tensor<*xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<*xf32>
    %shape = "onnx.Shape"(%conv) : (tensor<*xf32>) -> tensor<*xi64>
    %restored = "onnx.Reshape"(%normal, %shape) : (tensor<*xf32>, tensor<*xi64>) -> tensor<*xf32>
    %last = "onnx.Conv"(%restored, %w) : (tensor<*xf32>, tensor<4x4x1x1xf32>) -> tensor<*xf32>
    %y = "onnx.GlobalMaxPool"(%last) : (tensor<*xf32>) -> tensor<*xf32>
    return %y : tensor<*xf32>
  }

  // Enlarging repeats rows and columns by a broadcast, and a single channel lies the same in either layout.
  // CHECK-LABEL: func.func @decoder
  // CHECK: core.concat {{.*}} {axis = 3} : tensor<1x6x6x5xf32>
  // CHECK: core.reshape {{.*}} : tensor<1x12x12x5xf32>
  // CHECK: core.conv
  func.func @decoder(%x: tensor<1x1x8x8xf32>, %many: tensor<4x1x3x3xf32>, %one: tensor<1x1x3x3xf32>, %w: tensor<1x5x3x3xf32>) -> tensor<*xf32> {
    %features = "onnx.Conv"(%x, %many) : (tensor<1x1x8x8xf32>, tensor<4x1x3x3xf32>) -> tensor<*xf32>
    %mask = "onnx.Conv"(%x, %one) : (tensor<1x1x8x8xf32>, tensor<1x1x3x3xf32>) -> tensor<*xf32>
    %joined = "onnx.Concat"(%mask, %features) {axis = 1} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %none = "onnx.NoValue"() : () -> none
    %scales = core.constant dense<[1.0, 1.0, 2.0, 2.0]> : tensor<4xf32>
    %large = "onnx.Resize"(%joined, %none, %scales) : (tensor<*xf32>, none, tensor<4xf32>) -> tensor<*xf32>
    %y = "onnx.Conv"(%large, %w) : (tensor<*xf32>, tensor<1x5x3x3xf32>) -> tensor<*xf32>
    return %y : tensor<*xf32>
  }

  // Where the operands disagree and no convolution is near, neither layout is better.
  // CHECK-LABEL: func.func @symmetric_part
  // CHECK-NEXT: %0 = core.transpose %arg0
  // CHECK-NEXT: core.add %0, %arg0
  func.func @symmetric_part(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
    %t = core.transpose %x {perm = [1, 0]} : tensor<4x4xf32>
    %y = core.add %t, %x : tensor<4x4xf32>
    return %y : tensor<4x4xf32>
  }

  // A transpose sinks below a reshape of axes that are neighbours in memory, and below no other.
  // CHECK-LABEL: func.func @reshapes
  // CHECK: %0 = core.transpose %arg0
  // CHECK-NEXT: %1 = core.reshape %arg0, 6, 4
  // CHECK-NEXT: core.transpose %1 {perm = [1, 0]}
  // CHECK-NEXT: core.reshape %0, 8, 3
  func.func @reshapes(%x: tensor<2x3x4xf32>) -> (tensor<4x6xf32>, tensor<8x3xf32>) {
    %c3 = core.constant dense<3> : tensor<i64>
    %c4 = core.constant dense<4> : tensor<i64>
    %c6 = core.constant dense<6> : tensor<i64>
    %c8 = core.constant dense<8> : tensor<i64>
    %t = core.transpose %x {perm = [2, 0, 1]} : tensor<4x2x3xf32>
    %neighbours = core.reshape %t, %c4, %c6 : tensor<4x6xf32>
    %strangers = core.reshape %t, %c8, %c3 : tensor<8x3xf32>
    return %neighbours, %strangers : tensor<4x6xf32>, tensor<8x3xf32>
  }
}
