// RUN: opt-tool %s --check-semantics --bound-exponents=target=avx2 | FileCheck %s
// RUN: opt-tool %s --bound-exponents=target=avx512 | FileCheck %s --check-prefix=OTHER
// OTHER-NOT: core.min

// CHECK-LABEL: func.func @less_its_maximum
// CHECK: %[[BOUNDED:.*]] = core.min
// CHECK: core.exp %[[BOUNDED]]
func.func @less_its_maximum(%x: tensor<3x8xf32>) -> tensor<3x8xf32> {
  %most = core.reduce %x {axes = [1], combine = "max"} : tensor<3xf32>
  %column = core.reshape %most, 3, 1 : tensor<3x1xf32>
  %wide = core.broadcast %column, 3, 8 : tensor<3x8xf32>
  %less = core.sub %x, %wide : tensor<3x8xf32>
  %e = core.exp %less : tensor<3x8xf32>
  return %e : tensor<3x8xf32>
}

// Each column has the maximum of a row taken off, so an exponent may be positive.
// CHECK-LABEL: func.func @less_another_maximum
// CHECK-NOT: core.min
func.func @less_another_maximum(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %most = core.reduce %x {axes = [1], combine = "max"} : tensor<8xf32>
  %row = core.reshape %most, 1, 8 : tensor<1x8xf32>
  %wide = core.broadcast %row, 8, 8 : tensor<8x8xf32>
  %less = core.sub %x, %wide : tensor<8x8xf32>
  %e = core.exp %less : tensor<8x8xf32>
  return %e : tensor<8x8xf32>
}
