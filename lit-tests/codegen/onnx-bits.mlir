// RUN: tenon export %s --to onnx --output %t.onnx
// RUN: tenon run %t.onnx --input 'x=[1.5,-2,0,-0.0]' --input 'y=[-1,-0.0,-3,0]' --input 'n=[18446744073709551615,7]' --input 'd=[2,18446744073709551615]' | FileCheck %s

// The sign of a float can be read and set, also that of a zero. This one is negative where either operand is.
// CHECK: signed: float32[4] = [-1.5, -2.0, -0.0, -0.0]
// The top bit of an unsigned integer is no sign.
// CHECK: quotient: uint64[2] = [9223372036854775807, 0]
// CHECK: least: uint64[2] = [2, 7]
func.func @main(%x: tensor<4xf32>, %y: tensor<4xf32>, %n: tensor<2xui64>, %d: tensor<2xui64>) -> (tensor<4xf32>, tensor<2xui64>, tensor<2xui64>)
    attributes {inputs = ["x", "y", "n", "d"], outputs = ["signed", "quotient", "least"]} {
  %top = core.constant dense<2147483648> : tensor<4xui32>
  %x_bits = core.bitcast %x {to = ui32} : tensor<4xui32>
  %y_bits = core.bitcast %y {to = ui32} : tensor<4xui32>
  %sign = core.and %y_bits, %top : tensor<4xui32>
  %bits = core.or %x_bits, %sign : tensor<4xui32>
  %signed = core.bitcast %bits {to = f32} : tensor<4xf32>
  %quotient = core.div %n, %d : tensor<2xui64>
  %least = core.min %n, %d : tensor<2xui64>
  return %signed, %quotient, %least : tensor<4xf32>, tensor<2xui64>, tensor<2xui64>
}
