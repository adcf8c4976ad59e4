// RUN: opt-tool %s --split-input-file --verify-diagnostics --check-semantics --fuse | FileCheck %s

// The Gram matrix of a few long rows is positive definite.
// CHECK-LABEL: func.func @singles
// CHECK: kernel.call cholesky into({{.*}}) a({{.*}}) : tensor<3x21x21xf32>
func.func @singles(%x: tensor<3x21x84xf32>) -> tensor<3x21x21xf32> {
  %t = core.transpose %x {perm = [0, 2, 1]} : tensor<3x84x21xf32>
  %gram = core.matmul %x, %t : tensor<3x21x21xf32>
  %l = core.cholesky %gram : tensor<3x21x21xf32>
  return %l : tensor<3x21x21xf32>
}

// CHECK-LABEL: func.func @doubles
// CHECK: kernel.call cholesky into({{.*}}) a({{.*}}) : tensor<9x9xf64>
func.func @doubles(%x: tensor<9x36xf64>) -> tensor<9x9xf64> {
  %t = core.transpose %x {perm = [1, 0]} : tensor<36x9xf64>
  %gram = core.matmul %x, %t : tensor<9x9xf64>
  %l = core.cholesky %gram : tensor<9x9xf64>
  return %l : tensor<9x9xf64>
}

// Few matrices of random numbers are, so the others give NaN.
// CHECK-LABEL: func.func @indefinite
// CHECK: kernel.call cholesky
func.func @indefinite(%a: tensor<40x2x2xf64>) -> tensor<40x2x2xf64> {
  %l = core.cholesky %a : tensor<40x2x2xf64>
  return %l : tensor<40x2x2xf64>
}

// CHECK-LABEL: func.func @empty
func.func @empty(%a: tensor<3x0x0xf32>, %b: tensor<0x3x3xf32>) -> (tensor<3x0x0xf32>, tensor<0x3x3xf32>) {
  %k = core.cholesky %a : tensor<3x0x0xf32>
  %l = core.cholesky %b : tensor<0x3x3xf32>
  return %k, %l : tensor<3x0x0xf32>, tensor<0x3x3xf32>
}

// -----

func.func @oblong(%a: tensor<2x3xf32>) -> tensor<2x3xf32> {
  // expected-error @below {{a matrix of 2 rows and 3 columns is not square}}
  %l = core.cholesky %a : tensor<2x3xf32>
  return %l : tensor<2x3xf32>
}

// -----

func.func @call_on_integers(%l: memref<2x2xi32>, %a: memref<2x2xi32>) {
  // expected-error @below {{cannot factor a matrix of i32}}
  kernel.call cholesky into(%l) a(%a)
  return
}
