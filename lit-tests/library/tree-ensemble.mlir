// RUN: opt-tool %s --split-input-file --verify-diagnostics --check-semantics --fuse | FileCheck %s

// The first tree has a fork on each column, and the second is a lone leaf. With 300 rows there are
// two tasks, which sweep. Three rows walk.
// CHECK-LABEL: func.func @bytes
// CHECK: kernel.call tree_ensemble into({{.*}}) keys({{.*}}) trees({{.*}}) nodes({{.*}}) leaves({{.*}}) {targets = 2} : tensor<300x2xf32>
// CHECK: kernel.call tree_ensemble {{.*}} {keeps_maximum = true, targets = 3} : tensor<3x3xf32>
func.func @bytes(%many: tensor<300x2xui8>, %few: tensor<3x2xui8>) -> (tensor<300x2xf32>, tensor<3x3xf32>) {
  %trees = core.constant dense<[[0, 5, 2, 0, 1], [5, 1, 0, 3, 0]]> : tensor<2x5xui32>
  %nodes = core.constant dense<[[0, 1, 2, 1], [0, 0, 255, 1], [1, 250, 7, 3], [0, 1, 255, 3], [0, 2, 255, 4],
                                [0, 0, 255, 0]]> : tensor<6x4xui16>
  %leaves = core.constant dense<[[1.0], [2.0], [-4.0], [8.0]]> : tensor<4x1xf32>
  %sums = core.tree_ensemble %many, %trees, %nodes, %leaves {targets = 2} : tensor<300x2xf32>
  %most = core.tree_ensemble %few, %trees, %nodes, %leaves {keeps_maximum = true, targets = 3} : tensor<3x3xf32>
  return %sums, %most : tensor<300x2xf32>, tensor<3x3xf32>
}

// CHECK-LABEL: func.func @wide
// CHECK: kernel.call tree_ensemble
func.func @wide(%keys: tensor<70x1xui64>) -> tensor<70x3xf64> {
  %trees = core.constant dense<[[0, 3, 1, 0, 1]]> : tensor<1x5xui32>
  %nodes = core.constant dense<[[0, 2, 3, 1], [0, 0, 18446744073709551615, 1], [0, 1, 18446744073709551615, 2]]> : tensor<3x4xui64>
  %leaves = core.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf64>
  %sums = core.tree_ensemble %keys, %trees, %nodes, %leaves {targets = 3} : tensor<70x3xf64>
  return %sums : tensor<70x3xf64>
}

// -----

func.func @narrow_nodes(%keys: tensor<2x2xui32>, %trees: tensor<1x5xui32>, %nodes: tensor<1x4xui16>, %leaves: tensor<1x1xf32>) -> tensor<2x1xf32> {
  // expected-error @below {{tensor<1x4xui16> is no table of nodes for tensor<2x2xui32>}}
  %sums = core.tree_ensemble %keys, %trees, %nodes, %leaves {targets = 1} : tensor<2x1xf32>
  return %sums : tensor<2x1xf32>
}

// -----

func.func @other_scores(%scores: memref<2x1xf64>, %keys: memref<2x2xui32>, %trees: memref<1x5xui32>, %nodes: memref<1x4xui32>, %leaves: memref<1x1xf32>) {
  // expected-error @below {{needs a destination of f32, not f64}}
  kernel.call tree_ensemble into(%scores) keys(%keys) trees(%trees) nodes(%nodes) leaves(%leaves) {targets = 1}
  return
}
