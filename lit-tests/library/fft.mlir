// RUN: opt-tool %s --split-input-file --verify-diagnostics --check-semantics --fuse | FileCheck %s
// RUN: opt-tool %s --split-input-file --verify-diagnostics --check-semantics --expand-for-export | FileCheck %s --check-prefix=EXPORT
// EXPORT-NOT: core.fft

// More signals than one block holds.
// CHECK-LABEL: func.func @power_of_two
// CHECK: kernel.call fft into({{.*}}) x({{.*}}) : tensor<40x128x2xf64>
func.func @power_of_two(%x: tensor<40x128x2xf64>) -> tensor<40x128x2xf64> {
  %y = core.fft %x : tensor<40x128x2xf64>
  return %y : tensor<40x128x2xf64>
}

// CHECK-LABEL: func.func @prime
// CHECK: kernel.call fft {{.*}}inverse
func.func @prime(%x: tensor<2x523x2xf64>) -> tensor<2x523x2xf64> {
  %y = core.fft %x {inverse = true} : tensor<2x523x2xf64>
  return %y : tensor<2x523x2xf64>
}

// CHECK-LABEL: func.func @any_length
// CHECK: kernel.call fft
func.func @any_length(%x: tensor<?x?x2xf32>) -> tensor<?x?x2xf32> {
  %y = core.fft %x : tensor<?x?x2xf32>
  return %y : tensor<?x?x2xf32>
}

// CHECK-LABEL: func.func @empty
func.func @empty(%x: tensor<3x0x2xf32>) -> tensor<3x0x2xf32> {
  %y = core.fft %x : tensor<3x0x2xf32>
  return %y : tensor<3x0x2xf32>
}

// -----

func.func @no_pairs(%x: tensor<4x3xf32>) -> tensor<4x3xf32> {
  // expected-error @below {{expected signals of pairs}}
  %y = core.fft %x : tensor<4x3xf32>
  return %y : tensor<4x3xf32>
}
