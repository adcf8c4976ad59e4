// RUN: opt-tool %s --check-semantics --form-wide-regions=target=avx2 --select-lanes=target=avx2 | FileCheck %s

// Four registers for each vector, although its constants and partial sums then have none.
// CHECK-LABEL: func.func @sum_of_exponentials
// CHECK: loop.wide
// CHECK: schedule = {lanes = [32, 8, 1]
func.func @sum_of_exponentials(%x: memref<?xf32>) -> tensor<f32> {
  %n = core.dim %x {axis = 0} : tensor<i64>
  %sum = loop.for %i = 0 to %n {combine = ["add"], vector = true} : tensor<f32> {
    %v = loop.load %x, %i, 1 : !loop.vector<f32>
    %e = core.exp %v : !loop.vector<f32>
    core.yield %e
  }
  return %sum : tensor<f32>
}
