// RUN: opt-tool %s --split-input-file --legalize --introduce-caches --hide-locations | FileCheck %s
// RUN: opt-tool %s --split-input-file --legalize --introduce-caches --remarks -o %t 2>&1 \
// RUN:   | FileCheck %s --check-prefix=REMARKS
// RUN: opt-tool %s --split-input-file --default-pipeline -o %t
// RUN: opt-tool %s --split-input-file --to-core --introduce-caches --fuse --hide-locations \
// RUN:   | FileCheck %s --check-prefix=FUSED

// CHECK-LABEL: func.func @appended(%arg0: tensor<2x1x64xf32>) ->
// CHECK-SAME: caches = [{axis = 1, result = 1}], inputs = ["x"], outputs = ["y"]
// CHECK: %[[LENGTH:.*]] = cache.length {cache = 0}
// CHECK: %[[TOTAL:.*]] = core.add
// CHECK: cache.resize %[[TOTAL]] {appends = true, cache = 0}
// CHECK: %[[ORIGIN:.*]] = core.pack {{.*}}, %[[LENGTH]],
// CHECK: cache.write %arg0, %[[ORIGIN]] {appends = true, cache = 0}
// CHECK: %[[MEMORY:.*]] = cache.read {cache = 0}
// CHECK: core.slice %[[MEMORY]], 0, %[[TOTAL]], 1 {axis = 1}
// CHECK-NOT: core.concat

// The product reads the cache where it lies.
// FUSED-LABEL: func.func @appended
// FUSED: cache.write
// FUSED: %[[MEMORY:.*]] = cache.read
// FUSED-NOT: kernel.fused
// FUSED: %[[KEYS:.*]] = kernel.view %[[MEMORY]]
// FUSED: kernel.call matmul {{.*}} b(%[[KEYS]]) b_strides(%{{.*}}, 1, 64)
func.func @appended(%x: tensor<2x1x64xf32>, %past: tensor<2x?x64xf32>) -> (tensor<2x1x?xf32>, tensor<2x?x64xf32>)
    attributes {inputs = ["x", "past"], outputs = ["y", "present"], state = [[1, 1]]} {
  %present = core.concat %past, %x {axis = 1} : tensor<2x?x64xf32>
  %keys = core.transpose %present {perm = [0, 2, 1]} : tensor<2x64x?xf32>
  %y = core.matmul %x, %keys : tensor<2x1x?xf32>
  return %y, %present : tensor<2x1x?xf32>, tensor<2x?x64xf32>
}

// -----

// Each row is one block, and the shape stays.
// CHECK-LABEL: func.func @scattered(%arg0: tensor<3xi64>, %arg1: tensor<3x64xf32>) attributes
// CHECK-SAME: caches = [{result = 0}]
// CHECK-NOT: cache.resize
// CHECK: %[[BLOCKS:.*]] = core.reshape %arg1, 3, 1, 64
// CHECK: %[[ORIGINS:.*]] = core.concat {{.*}} : tensor<3x2xi64>
// CHECK: cache.write %[[BLOCKS]], %[[ORIGINS]] {cache = 0, wrap = true}
// CHECK-NOT: core.scatter
func.func @scattered(%rows: tensor<3xi64>, %x: tensor<3x64xf32>, %old: tensor<512x64xf32>) -> tensor<512x64xf32>
    attributes {state = [[2, 0]]} {
  %column = core.reshape %rows, 3, 1 : tensor<3x1xi64>
  %indices = core.broadcast %column, 3, 64 : tensor<3x64xi64>
  %new = core.scatter %old, %x, %indices {follows = [-1, 1], wrap = true} : tensor<512x64xf32>
  return %new : tensor<512x64xf32>
}

// -----

// CHECK-LABEL: func.func @cut_and_padded
// CHECK: cache.resize %arg0 {cache = 0}
// CHECK: cache.resize %{{.*}} {appends = true, cache = 0}
// CHECK-NOT: core.pad
func.func @cut_and_padded(%kept: tensor<i64>, %old: tensor<?xf32>) -> tensor<?xf32> attributes {state = [[1, 0]]} {
  %zero = core.constant dense<0.0> : tensor<f32>
  %cut = core.slice %old, 0, %kept, 1 {axis = 0} : tensor<?xf32>
  %new = core.pad %cut, %zero, 0, 4 : tensor<?xf32>
  return %new : tensor<?xf32>
}

// -----

// CHECK-LABEL: func.func @stacked
// CHECK-SAME: caches = [{axis = 1, result = 0}]
// CHECK-COUNT-2: cache.write {{.*}} {appends = true, cache = 0}
// CHECK-NOT: core.concat
func.func @stacked(%k: tensor<8x1xf32>, %v: tensor<1x1x8xf32>, %past: tensor<2x?x8xf32>) -> tensor<2x?x8xf32>
    attributes {state = [[2, 0]]} {
  %steps = core.dim %past {axis = 1} : tensor<i64>
  %first = core.slice %past, 0, 1, 1 {axis = 0} : tensor<1x?x8xf32>
  %rows = core.reshape %first, %steps, 8 : tensor<?x8xf32>
  %columns = core.transpose %rows {perm = [1, 0]} : tensor<8x?xf32>
  %longer = core.concat %columns, %k {axis = 1} : tensor<8x?xf32>
  %total = core.dim %longer {axis = 1} : tensor<i64>
  %back = core.transpose %longer {perm = [1, 0]} : tensor<?x8xf32>
  %keys = core.reshape %back, 1, %total, 8 : tensor<1x?x8xf32>
  %second = core.slice %past, 1, 1, 1 {axis = 0} : tensor<1x?x8xf32>
  %values = core.concat %second, %v {axis = 1} : tensor<1x?x8xf32>
  %present = core.concat %keys, %values {axis = 0} : tensor<2x?x8xf32>
  return %present : tensor<2x?x8xf32>
}

// -----

// CHECK-LABEL: func.func @unchanged() -> tensor<4xf32>
// CHECK-NEXT: %[[MEMORY:.*]] = cache.read {cache = 0}
// CHECK-NEXT: core.neg %[[MEMORY]]
func.func @unchanged(%state: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) attributes {state = [[0, 1]]} {
  %y = core.neg %state : tensor<4xf32>
  return %y, %state : tensor<4xf32>, tensor<4xf32>
}

// -----

// Every element of the first three moves, and the last is quicker to copy than to write in blocks.
// CHECK-LABEL: func.func @replaced
// CHECK-NOT: cache
// REMARKS: result 0 is not argument 0 changed in place
// REMARKS: result 1 is not argument 1 changed in place
// REMARKS: result 2 is not argument 2 changed in place
// REMARKS: result 3 is not argument 3 changed in place
func.func @replaced(%a: tensor<?xi64>, %b: tensor<4xi64>, %c: tensor<4x4xi64>, %d: tensor<8xi64>, %x: tensor<2xi64>)
    -> (tensor<?xi64>, tensor<4xi64>, tensor<4x4xi64>, tensor<8xi64>)
    attributes {state = [[0, 0], [1, 1], [2, 2], [3, 3]]} {
  %prepended = core.concat %x, %a {axis = 0} : tensor<?xi64>
  %longer = core.concat %b, %x {axis = 0} : tensor<6xi64>
  %slid = core.slice %longer, 2, 4, 1 {axis = 0} : tensor<4xi64>
  %turned = core.transpose %c {perm = [1, 0]} : tensor<4x4xi64>
  %scattered = core.scatter %d, %x, %x {follows = [-1]} : tensor<8xi64>
  return %prepended, %slid, %turned, %scattered : tensor<?xi64>, tensor<4xi64>, tensor<4x4xi64>, tensor<8xi64>
}
