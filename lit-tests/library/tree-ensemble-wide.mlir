// A table of no leaves takes no memory, however wide it is.
// RUN: not tenon run %s --input rows=40 --input width=5 2>&1 | FileCheck %s
// RUN: not tenon run %s --input rows=40 --input width=72057594037927935 2>&1 | FileCheck %s --check-prefix=HUGE

// CHECK: the tables of a tree ensemble are malformed
// HUGE: too large
func.func @main(%rows: tensor<i64>, %width: tensor<i64>) -> tensor<?x1xf32>
    attributes {inputs = ["rows", "width"], outputs = ["scores"]} {
  %key = core.constant dense<7> : tensor<ui8>
  %keys = core.broadcast %key, %rows, 1 : tensor<?x1xui8>
  %tree = core.constant dense<[[0, 1, 0, 0, 0]]> : tensor<1x5xui32>
  %nodes = core.constant dense<[[0, 0, 255, 0]]> : tensor<1x4xui16>
  %w = core.constant dense<1.0> : tensor<f32>
  %leaves = core.broadcast %w, 0, %width : tensor<0x?xf32>
  %scores = core.tree_ensemble %keys, %tree, %nodes, %leaves {targets = 1} : tensor<?x1xf32>
  return %scores : tensor<?x1xf32>
}
