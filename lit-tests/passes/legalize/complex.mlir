// RUN: opt-tool %s --split-input-file --verify-diagnostics --legalize | FileCheck %s

// A loop carries the two parts, and nothing complex is left.
// CHECK-LABEL: func.func @squared_in_a_loop
// CHECK-NOT: complex
// CHECK: core.while {{.*}} : tensor<i64>, tensor<3xf32>, tensor<3xf32>
// CHECK: core.mul
// CHECK-NOT: complex
func.func @squared_in_a_loop(%re: tensor<3xf32>, %im: tensor<3xf32>, %n: tensor<i64>) -> tensor<3xf32> {
  %z = "stablehlo.complex"(%re, %im) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xcomplex<f32>>
  %one = "stablehlo.constant"() {value = dense<1> : tensor<i64>} : () -> tensor<i64>
  %last:2 = "stablehlo.while"(%n, %z) ({
  ^bb0(%left: tensor<i64>, %w: tensor<3xcomplex<f32>>):
    %goes_on = "stablehlo.compare"(%left, %one) {comparison_direction = "GE"} : (tensor<i64>, tensor<i64>) -> tensor<i1>
    "stablehlo.Yield"(%goes_on) : (tensor<i1>) -> ()
  }, {
  ^bb0(%left: tensor<i64>, %w: tensor<3xcomplex<f32>>):
    %less = "stablehlo.subtract"(%left, %one) : (tensor<i64>, tensor<i64>) -> tensor<i64>
    %square = "stablehlo.multiply"(%w, %w) : (tensor<3xcomplex<f32>>, tensor<3xcomplex<f32>>) -> tensor<3xcomplex<f32>>
    "stablehlo.Yield"(%less, %square) : (tensor<i64>, tensor<3xcomplex<f32>>) -> ()
  }) : (tensor<i64>, tensor<3xcomplex<f32>>) -> (tensor<i64>, tensor<3xcomplex<f32>>)
  %real = "stablehlo.real"(%last#1) : (tensor<3xcomplex<f32>>) -> tensor<3xf32>
  return %real : tensor<3xf32>
}

// A constant may be spelled as its bytes. This one is 1 + 2i everywhere.
// CHECK-LABEL: func.func @constant
// CHECK: 2.0
func.func @constant() -> tensor<5xf32> {
  %z = core.constant dense<"0x0000803F00000040"> : tensor<5xcomplex<f32>>
  %imag = "stablehlo.imag"(%z) : (tensor<5xcomplex<f32>>) -> tensor<5xf32>
  return %imag : tensor<5xf32>
}

// An attribute may name a complex type.
// CHECK-LABEL: func.func @cast
// CHECK: core.cast {{.*}} tensor<2xf64>
func.func @cast(%x: tensor<2xf32>) -> tensor<2xf64> {
  %z = "tf.Cast"(%x) {DstT = complex<f64>} : (tensor<2xf32>) -> tensor<2xcomplex<f64>>
  %real = "tf.Real"(%z) : (tensor<2xcomplex<f64>>) -> tensor<2xf64>
  return %real : tensor<2xf64>
}

// -----

// expected-error @below {{must take and give tensor<2xcomplex<f64>> as pairs of reals}}
func.func @at_the_edge(%z: tensor<2xcomplex<f64>>) -> tensor<2xcomplex<f64>> {
  return %z : tensor<2xcomplex<f64>>
}

// -----

func.func @in_a_list(%x: tensor<2xf32>, %shape: tensor<0xi32>) -> tensor<i32> {
  %z = "tf.Complex"(%x, %x) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xcomplex<f32>>
  // expected-error @below {{complex numbers are not supported here}}
  %list = "tf.TensorListFromTensor"(%z, %shape) : (tensor<2xcomplex<f32>>, tensor<0xi32>) -> tensor<!tf.variant>
  %length = "tf.TensorListLength"(%list) : (tensor<!tf.variant>) -> tensor<i32>
  return %length : tensor<i32>
}
