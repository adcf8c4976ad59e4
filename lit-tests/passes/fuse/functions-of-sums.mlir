// RUN: opt-tool %s --check-semantics --form-kernels=target=avx2 | FileCheck %s
// RUN: opt-tool %s --form-kernels=target=neon | FileCheck %s

// The sums of a tile of rows are stored, so that one vector of logarithms serves several rows.
// CHECK-LABEL: func.func @log_of_sums
// CHECK: %[[SUMS:.*]] = kernel.scratch
// CHECK: %[[SUM:.*]] = kernel.fold 10
// CHECK: kernel.write %[[SUM]], %[[SUMS]]
// CHECK: kernel.for_each
// CHECK: %[[READ:.*]] = kernel.read %[[SUMS]]
// CHECK-NEXT: core.log %[[READ]]
func.func @log_of_sums(%x: tensor<64x10xf32>) -> tensor<64xf32> {
  %sums = core.reduce %x {axes = [1], combine = "add"} : tensor<64xf32>
  %y = core.log %sums : tensor<64xf32>
  return %y : tensor<64xf32>
}

// A root is one instruction.
// CHECK-LABEL: func.func @root_of_sums
// CHECK-NOT: kernel.scratch
// CHECK: core.sqrt
func.func @root_of_sums(%x: tensor<64x10xf32>) -> tensor<64xf32> {
  %sums = core.reduce %x {axes = [1], combine = "add"} : tensor<64xf32>
  %y = core.sqrt %sums : tensor<64xf32>
  return %y : tensor<64xf32>
}
