// RUN: opt-tool %s --canonicalize | FileCheck %s

// The loop changes nothing, but a run must not get past it.
// CHECK: core.while
// CHECK: return %arg1
func.func @spins(%again: tensor<i1>, %x: tensor<4xf32>) -> tensor<4xf32> {
  %y = core.while %x : tensor<4xf32> (%state: tensor<4xf32>) {
    core.yield %again
  } (%state: tensor<4xf32>) {
    core.yield %state
  }
  return %y : tensor<4xf32>
}
