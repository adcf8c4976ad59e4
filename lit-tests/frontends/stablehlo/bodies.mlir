// RUN: opt-tool %s --legalize | FileCheck %s

// A known body becomes a reduction, and a neutral initial value goes.
// CHECK-LABEL: func.func @sum(
// CHECK: %[[SUM:[a-z0-9_]+]] = core.reduce
// CHECK-NEXT: return %[[SUM]]
func.func @sum(%x: tensor<3x4xf32>) -> tensor<3xf32> {
  %zero = "stablehlo.constant"() {value = dense<0.0> : tensor<f32>} : () -> tensor<f32>
  %y = "stablehlo.reduce"(%x, %zero) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = "stablehlo.add"(%b, %a) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    "stablehlo.Yield"(%c) : (tensor<f32>) -> ()
  }) {dimensions = dense<1> : tensor<1xi64>} : (tensor<3x4xf32>, tensor<f32>) -> tensor<3xf32>
  return %y : tensor<3xf32>
}

// Any other body runs in a loop, on whole rows.
// CHECK-LABEL: func.func @unknown_body(
// CHECK-NOT: core.reduce
// CHECK: core.while
// CHECK: core.atan2 {{.*}} : tensor<3xf32>
func.func @unknown_body(%x: tensor<3x4xf32>, %first: tensor<f32>) -> tensor<3xf32> {
  %y = "stablehlo.reduce"(%x, %first) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = "stablehlo.atan2"(%a, %b) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    "stablehlo.Yield"(%c) : (tensor<f32>) -> ()
  }) {dimensions = dense<1> : tensor<1xi64>} : (tensor<3x4xf32>, tensor<f32>) -> tensor<3xf32>
  return %y : tensor<3xf32>
}

// A maximum orders the zeros by a second reduction of the sign bits, which a ReLU's result does not need.
// CHECK-LABEL: func.func @maxima(
// CHECK: core.reduce {{.*}}max
// CHECK: core.reduce {{.*}}and
// CHECK-NOT: core.bitcast {{.*}}3x4
// CHECK: core.reduce {{.*}}max
// CHECK-NEXT: return
func.func @maxima(%x: tensor<3x4xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
  %worst = "stablehlo.constant"() {value = dense<0xFF800000> : tensor<f32>} : () -> tensor<f32>
  %zeros = "stablehlo.constant"() {value = dense<0.0> : tensor<3x4xf32>} : () -> tensor<3x4xf32>
  %y = "stablehlo.reduce"(%x, %worst) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = "stablehlo.maximum"(%a, %b) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    "stablehlo.Yield"(%c) : (tensor<f32>) -> ()
  }) {dimensions = dense<1> : tensor<1xi64>} : (tensor<3x4xf32>, tensor<f32>) -> tensor<3xf32>
  %relu = "stablehlo.maximum"(%x, %zeros) : (tensor<3x4xf32>, tensor<3x4xf32>) -> tensor<3x4xf32>
  %z = "stablehlo.reduce"(%relu, %worst) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = "stablehlo.maximum"(%a, %b) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    "stablehlo.Yield"(%c) : (tensor<f32>) -> ()
  }) {dimensions = dense<1> : tensor<1xi64>} : (tensor<3x4xf32>, tensor<f32>) -> tensor<3xf32>
  return %y, %z : tensor<3xf32>, tensor<3xf32>
}

// Windows that hold all before each element are a running total.
// CHECK-LABEL: func.func @running_total(
// CHECK-NOT: core.window
// CHECK: core.scan
func.func @running_total(%x: tensor<8xf32>) -> tensor<8xf32> {
  %zero = "stablehlo.constant"() {value = dense<0.0> : tensor<f32>} : () -> tensor<f32>
  %y = "stablehlo.reduce_window"(%x, %zero) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = "stablehlo.add"(%a, %b) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    "stablehlo.Yield"(%c) : (tensor<f32>) -> ()
  }) {
    window_dimensions = dense<8> : tensor<1xi64>, padding = dense<[[7, 0]]> : tensor<1x2xi64>,
    window_strides = dense<1> : tensor<1xi64>, base_dilations = dense<1> : tensor<1xi64>,
    window_dilations = dense<1> : tensor<1xi64>
  } : (tensor<8xf32>, tensor<f32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}
