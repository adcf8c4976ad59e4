// RUN: opt-tool %s --check-semantics --fuse | FileCheck %s

// A row-major input is stored first. The kernel takes no epilogue, so its consumer follows it.
// CHECK-LABEL: func.func @argsort
// CHECK: %[[KEYS:[0-9]+]] = kernel.fused
// CHECK: kernel.call argsort into({{.*}}) x(%[[KEYS]]) {descending = true} : tensor<64x48xi64>
// CHECK-NOT: kernel.write
// CHECK: kernel.fused
func.func @argsort(%x: tensor<48x64xf64>) -> tensor<64x48xi64> {
  %keys = core.transpose %x {perm = [1, 0]} : tensor<64x48xf64>
  %order = core.argsort %keys {descending = true} : tensor<64x48xi64>
  %y = core.neg %order : tensor<64x48xi64>
  return %y : tensor<64x48xi64>
}
