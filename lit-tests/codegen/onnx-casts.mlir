// RUN: tenon export %s --to onnx --output %t.onnx
// RUN: tenon run %t.onnx --input 'x=[-1000,-2.5,200.5,1e30]' | FileCheck %s

// A cast of a float saturates in the exported model too, where ONNX's own would wrap.
// CHECK: byte: uint8[4] = [0, 0, 200, 255]
// CHECK: short: int16[4] = [-1000, -2, 200, 32767]
// CHECK: long: uint64[4] = [0, 0, 200, 18446744073709551615]
func.func @main(%x: tensor<4xf32>) -> (tensor<4xui8>, tensor<4xi16>, tensor<4xui64>)
    attributes {inputs = ["x"], outputs = ["byte", "short", "long"]} {
  %byte = core.cast %x {to = ui8} : tensor<4xui8>
  %short = core.cast %x {to = i16} : tensor<4xi16>
  %long = core.cast %x {to = ui64} : tensor<4xui64>
  return %byte, %short, %long : tensor<4xui8>, tensor<4xi16>, tensor<4xui64>
}
