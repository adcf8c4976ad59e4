// RUN: opt-tool %s --check-semantics --replicate-rows=target=sse2 --replicate-rows=target=sse2 | FileCheck %s
// RUN: opt-tool %s --replicate-rows=target=sse2 --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 1 rows-replicated

// CHECK-LABEL: func.func @three_channels
// CHECK: [[ROW:%[0-9]+]] = core.broadcast %arg0, 64, 3
// CHECK-NEXT: core.broadcast [[ROW]], 48, 64, 3
// CHECK-NEXT: return
func.func @three_channels(%rgb: tensor<3xf32>) -> tensor<48x64x3xf32> {
  %wide = core.broadcast %rgb, 48, 64, 3 : tensor<48x64x3xf32>
  return %wide : tensor<48x64x3xf32>
}

// CHECK-LABEL: func.func @channels_fill_a_vector
// CHECK-NEXT: core.broadcast %arg0, 48, 64, 4
func.func @channels_fill_a_vector(%rgba: tensor<4xf32>) -> tensor<48x64x4xf32> {
  %wide = core.broadcast %rgba, 48, 64, 4 : tensor<48x64x4xf32>
  return %wide : tensor<48x64x4xf32>
}

// CHECK-LABEL: func.func @too_few_rows
// CHECK-NEXT: core.broadcast %arg0, 2, 64, 3
func.func @too_few_rows(%rgb: tensor<3xf32>) -> tensor<2x64x3xf32> {
  %wide = core.broadcast %rgb, 2, 64, 3 : tensor<2x64x3xf32>
  return %wide : tensor<2x64x3xf32>
}
