// RUN: opt-tool %s --split-input-file --check-semantics --tabulate-activations --dce | FileCheck %s
// RUN: opt-tool %s --split-input-file --default-pipeline=target=avx2 | FileCheck %s --check-prefix=LOOP

// Signed bytes are looked up by their bits, with no check, and in all the lanes of a register.
// CHECK-LABEL: func.func @sigmoid
// CHECK: [[TABLE:%[0-9]+]] = core.constant {{.*}} : tensor<256xui8>
// CHECK-NEXT: [[BITS:%[0-9]+]] = core.cast %arg0 {to = ui8}
// CHECK-NEXT: [[INDEX:%[0-9]+]] = core.cast [[BITS]] {to = i64}
// CHECK-NEXT: core.gather [[TABLE]], [[INDEX]]
// CHECK-NEXT: return
// LOOP-LABEL: func.func @sigmoid
// LOOP-NOT: core.check
// LOOP: lanes = [{{32|64|128}},
// LOOP-NOT: core.check
// LOOP: return
func.func @sigmoid(%x: tensor<1024xi8>) -> tensor<1024xui8> {
  %scale = core.constant dense<0.04> : tensor<f32>
  %scales = core.broadcast %scale, 1024 : tensor<1024xf32>
  %most = core.constant dense<255.0> : tensor<f32>
  %mosts = core.broadcast %most, 1024 : tensor<1024xf32>
  %wide = core.cast %x {to = f32} : tensor<1024xf32>
  %real = core.mul %wide, %scales : tensor<1024xf32>
  %s = core.sigmoid %real : tensor<1024xf32>
  %level = core.mul %s, %mosts : tensor<1024xf32>
  %y = core.cast %level {to = ui8} : tensor<1024xui8>
  return %y : tensor<1024xui8>
}

// -----

// A few plain ops are as quick as a table.
// CHECK-LABEL: func.func @square
// CHECK-NOT: core.gather
func.func @square(%x: tensor<64xui8>) -> tensor<64xui8> {
  %wide = core.cast %x {to = f32} : tensor<64xf32>
  %square = core.mul %wide, %wide : tensor<64xf32>
  %y = core.cast %square {to = ui8} : tensor<64xui8>
  return %y : tensor<64xui8>
}

// -----

// Neither of these is a function of one byte.
// CHECK-LABEL: func.func @other_operands
// CHECK-NOT: core.gather
func.func @other_operands(%x: tensor<2xui8>, %y: tensor<2xui8>) -> (tensor<2xui8>, tensor<2xui8>) {
  %scales = core.constant dense<[100.0, 200.0]> : tensor<2xf32>
  %wide = core.cast %x {to = f32} : tensor<2xf32>
  %bent = core.tanh %wide : tensor<2xf32>
  %by_channel = core.mul %bent, %scales : tensor<2xf32>
  %first = core.cast %by_channel {to = ui8} : tensor<2xui8>
  %other = core.cast %y {to = f32} : tensor<2xf32>
  %gated = core.mul %bent, %other : tensor<2xf32>
  %second = core.cast %gated {to = ui8} : tensor<2xui8>
  return %first, %second : tensor<2xui8>, tensor<2xui8>
}
