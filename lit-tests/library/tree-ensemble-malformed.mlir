// Whatever the tables hold, the kernel reads nothing beyond them. One row walks, and 20 are swept.
// RUN: tenon run %s --input rows=1 --input 'tree=[[0,3,1,0,0]]' --input 'root=[[0,0,0,1]]' | FileCheck %s --check-prefix=SOUND
// RUN: not tenon run %s --input rows=1 --input 'tree=[[0,3,1,0,0]]' --input 'root=[[1,0,0,1]]' 2>&1 | FileCheck %s
// RUN: not tenon run %s --input rows=20 --input 'tree=[[0,3,1,0,0]]' --input 'root=[[1,0,0,1]]' 2>&1 | FileCheck %s
// RUN: not tenon run %s --input rows=1 --input 'tree=[[0,3,1,0,0]]' --input 'root=[[0,0,0,4294967294]]' 2>&1 | FileCheck %s
// RUN: not tenon run %s --input rows=20 --input 'tree=[[0,3,1,0,0]]' --input 'root=[[0,0,0,4294967294]]' 2>&1 | FileCheck %s
// RUN: not tenon run %s --input rows=1 --input 'tree=[[3,3,1,0,0]]' --input 'root=[[0,0,0,1]]' 2>&1 | FileCheck %s
// RUN: not tenon run %s --input rows=20 --input 'tree=[[0,4,1,0,0]]' --input 'root=[[0,0,0,1]]' 2>&1 | FileCheck %s
// RUN: not tenon run %s --input rows=1 --input 'tree=[[0,3,1,1,0]]' --input 'root=[[0,0,0,1]]' 2>&1 | FileCheck %s
// RUN: not tenon run %s --input rows=20 --input 'tree=[[0,3,1,0,1]]' --input 'root=[[0,0,0,1]]' 2>&1 | FileCheck %s

// SOUND: [2.0]
// CHECK: the tables of a tree ensemble are malformed
func.func @main(%rows: tensor<i64>, %tree: tensor<1x5xui32>, %root: tensor<1x4xui32>) -> tensor<?x1xf32>
    attributes {inputs = ["rows", "tree", "root"], outputs = ["scores"]} {
  %key = core.constant dense<7> : tensor<ui32>
  %keys = core.broadcast %key, %rows, 1 : tensor<?x1xui32>
  %others = core.constant dense<[[0, 0, 4294967295, 1], [0, 1, 4294967295, 2]]> : tensor<2x4xui32>
  %nodes = core.concat %root, %others {axis = 0} : tensor<3x4xui32>
  %leaves = core.constant dense<[[1.0], [2.0]]> : tensor<2x1xf32>
  %scores = core.tree_ensemble %keys, %tree, %nodes, %leaves {targets = 1} : tensor<?x1xf32>
  return %scores : tensor<?x1xf32>
}
