// RUN: opt-tool %s --pass-pipeline='builtin.module(legalize,func.func(fuse,bufferize,lower-to-loops))' | FileCheck %s
// RUN: not opt-tool %s --legalize --fuse --lower-to-loops 2>&1 | FileCheck %s --check-prefix=TENSORS

// TENSORS: error: 'collapse-axes' needs the buffer level, but @axes_collapse is at the kernel level; run 'bufferize' first

// CHECK-LABEL: func.func @axes_collapse
// CHECK: loop.for {{%arg[0-9]+}} = 0 to 24
// CHECK-NOT: loop.for
func.func @axes_collapse(%x: tensor<2x3x4xf32>) -> tensor<2x3x4xf32> {
  %y = core.neg %x : tensor<2x3x4xf32>
  return %y : tensor<2x3x4xf32>
}

// The column is read once per row, which also keeps the two axes apart.
// CHECK-LABEL: func.func @invariant_load_leaves_the_loop
// CHECK: loop.for
// CHECK: loop.load
// CHECK: loop.for
// CHECK-NEXT: loop.load
// CHECK-NEXT: core.add
// CHECK-NEXT: loop.store
func.func @invariant_load_leaves_the_loop(%x: tensor<8x16xf32>, %column: tensor<8x1xf32>) -> tensor<*xf32> {
  %rows = core.dim %x {axis = 0} : tensor<i64>
  %columns = core.dim %x {axis = 1} : tensor<i64>
  %wide = core.broadcast %column, %rows, %columns : tensor<8x16xf32>
  %y = core.add %x, %wide : tensor<8x16xf32>
  return %y : tensor<8x16xf32>
}

// CHECK-LABEL: func.func @unknown_work_may_be_shared
// CHECK: core.if
// CHECK: loop.parallel
func.func @unknown_work_may_be_shared(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = core.neg %x : tensor<?xf32>
  return %y : tensor<?xf32>
}

// CHECK-LABEL: func.func @long_sum_goes_in_blocks
// CHECK: loop.for {{%arg[0-9]+}} = 0 to 16 {combine = ["add"]}
// CHECK: loop.for {{.*}}{combine = ["add"]}
func.func @long_sum_goes_in_blocks(%x: tensor<65536xf32>) -> tensor<f32> {
  %y = core.reduce %x {combine = "add", axes = [0]} : tensor<f32>
  return %y : tensor<f32>
}

// Two loops count the repeats and the period, so the inner one reads neighbours.
// CHECK-LABEL: func.func @tiled_row_needs_no_remainder
// CHECK: loop.for {{%arg[0-9]+}} = 0 to 7
// CHECK-NOT: core.rem
// CHECK: loop.for {{%arg[0-9]+}} = 0 to 37
// CHECK-NOT: core.rem
// CHECK: return
func.func @tiled_row_needs_no_remainder(%x: tensor<37xf32>, %y: tensor<259xf32>) -> tensor<259xf32> {
  %seven = core.constant dense<7> : tensor<i64>
  %tiled = core.tile %x, %seven : tensor<259xf32>
  %z = core.mul %tiled, %y : tensor<259xf32>
  return %z : tensor<259xf32>
}

// CHECK-LABEL: func.func @two_sums_share_their_loads
// CHECK: {combine = ["add", "add"]}
// CHECK: loop.load
// CHECK-NOT: loop.load
// CHECK: return
func.func @two_sums_share_their_loads(%x: tensor<8x64xf32>) -> tensor<8xf32> {
  %squares = core.mul %x, %x : tensor<8x64xf32>
  %first = core.reduce %x {combine = "add", axes = [1]} : tensor<8xf32>
  %second = core.reduce %squares {combine = "add", axes = [1]} : tensor<8xf32>
  %y = core.sub %second, %first : tensor<8xf32>
  return %y : tensor<8xf32>
}
