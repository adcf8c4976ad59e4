// RUN: opt-tool %s --split-input-file --verify-diagnostics --check-semantics --fuse | FileCheck %s

// CHECK-LABEL: func.func @each_form
// CHECK-COUNT-4: kernel.call triangular_solve into({{.*}}) a(%arg0) a_strides(25, 5, 1) b(%arg1)
func.func @each_form(%a: tensor<3x5x5xf64>, %b: tensor<3x5x7xf64>) -> (tensor<3x5x7xf64>, tensor<3x5x7xf64>, tensor<3x5x7xf64>, tensor<3x5x7xf64>) {
  %0 = core.triangular_solve %a, %b : tensor<3x5x7xf64>
  %1 = core.triangular_solve %a, %b {lower = true} : tensor<3x5x7xf64>
  %2 = core.triangular_solve %a, %b {unit_diagonal = true} : tensor<3x5x7xf64>
  %3 = core.triangular_solve %a, %b {lower = true, unit_diagonal = true} : tensor<3x5x7xf64>
  return %0, %1, %2, %3 : tensor<3x5x7xf64>, tensor<3x5x7xf64>, tensor<3x5x7xf64>, tensor<3x5x7xf64>
}

// Reversing, transposing and broadcasting the matrix all become strides.
// CHECK-LABEL: func.func @views_are_not_stored
// CHECK-NOT: kernel.fused
// CHECK: kernel.call triangular_solve {{.*}} a_strides(0, 1, -4) b(%arg1)
func.func @views_are_not_stored(%a: tensor<4x4xf32>, %b: tensor<2x4x1xf32>) -> tensor<2x4x1xf32> {
  %reversed = core.slice %a, 3, 4, -1 {axis = 0} : tensor<4x4xf32>
  %transposed = core.transpose %reversed {perm = [1, 0]} : tensor<4x4xf32>
  %batch = core.broadcast %transposed, 2, 4, 4 : tensor<2x4x4xf32>
  %x = core.triangular_solve %batch, %b {lower = true, unit_diagonal = true} : tensor<2x4x1xf32>
  return %x : tensor<2x4x1xf32>
}

// CHECK-LABEL: func.func @several_strips
func.func @several_strips(%a: tensor<3x3xf64>, %b: tensor<3x12000xf64>) -> tensor<3x12000xf64> {
  %x = core.triangular_solve %a, %b {unit_diagonal = true} : tensor<3x12000xf64>
  return %x : tensor<3x12000xf64>
}

// CHECK-LABEL: func.func @empty
func.func @empty(%a: tensor<0x0xf32>, %b: tensor<0x3xf32>) -> tensor<0x3xf32> {
  %x = core.triangular_solve %a, %b : tensor<0x3xf32>
  return %x : tensor<0x3xf32>
}

// -----

func.func @rows_differ(%a: tensor<2x2xf32>, %b: tensor<3x1xf32>) -> tensor<3x1xf32> {
  // expected-error @below {{a matrix and its right-hand sides differ in an extent: 2 and 3}}
  %x = core.triangular_solve %a, %b : tensor<3x1xf32>
  return %x : tensor<3x1xf32>
}

// -----

func.func @call_with_an_oblong_matrix(%x: memref<2x1xf32>, %a: memref<2x3xf32>, %b: memref<2x1xf32>) {
  // expected-error @below {{has both 2 and 3 for the side of a matrix}}
  kernel.call triangular_solve into(%x) a(%a) a_strides(3, 1) b(%b)
  return
}
