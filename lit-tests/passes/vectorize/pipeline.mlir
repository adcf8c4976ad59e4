// RUN: opt-tool %s --pass-pipeline='builtin.module(legalize,func.func(fuse{target=sse2},bufferize,lower-to-loops,vectorize{target=sse2}))' | FileCheck %s
// RUN: opt-tool %s --legalize --fuse=target=neon --bufferize --lower-to-loops --vectorize=target=neon | opt-tool | FileCheck %s

// The routine writes the result itself, a block at a time.
// CHECK-LABEL: func.func @routine_gets_blocks
// CHECK: loop.slot {{.*}}memref<256xf32>
// CHECK: loop.for {{%arg[0-9]+}} = 0 to 4
// CHECK: {vector = true}
// CHECK: core.neg {{.*}}!loop.vector<f32>
// CHECK: loop.apply {{.*}}{function = "exp"}
// CHECK-NOT: loop.store
func.func @routine_gets_blocks(%x: tensor<1024xf32>) -> tensor<1024xf32> {
  %negated = core.neg %x : tensor<1024xf32>
  %y = core.exp %negated : tensor<1024xf32>
  return %y : tensor<1024xf32>
}

// Each lane sums a column of its own.
// CHECK-LABEL: func.func @columns_take_the_outer_loop
// CHECK: {vector = true}
// CHECK: loop.for {{.*}}{combine = ["add"]} : !loop.vector<f32>
func.func @columns_take_the_outer_loop(%x: tensor<50x32xf32>) -> tensor<32xf32> {
  %y = core.reduce %x {combine = "add", axes = [0]} : tensor<32xf32>
  return %y : tensor<32xf32>
}

// CHECK-LABEL: func.func @rows_take_the_inner_loop
// CHECK: {combine = ["add"], vector = true} : tensor<f32>
func.func @rows_take_the_inner_loop(%x: tensor<50x32xf32>) -> tensor<50xf32> {
  %y = core.reduce %x {combine = "add", axes = [1]} : tensor<50xf32>
  return %y : tensor<50xf32>
}

// Each element depends on the one before.
// CHECK-LABEL: func.func @scan_stays_scalar
// CHECK-NOT: vector
// CHECK: return
func.func @scan_stays_scalar(%x: tensor<64xf32>) -> tensor<64xf32> {
  %y = core.scan %x {combine = "add", axis = 0} : tensor<64xf32>
  return %y : tensor<64xf32>
}

// Any divisor may be zero.
// CHECK-LABEL: func.func @integer_division_stays_scalar
// CHECK-NOT: vector
// CHECK: return
func.func @integer_division_stays_scalar(%x: tensor<64xi32>, %y: tensor<64xi32>) -> tensor<64xi32> {
  %z = core.div %x, %y : tensor<64xi32>
  return %z : tensor<64xi32>
}

// The condition is one per row, so each row reads only the operand that it selects.
// CHECK-LABEL: func.func @invariant_select_becomes_a_branch
// CHECK: core.if
// CHECK-NOT: core.select
// CHECK: return
func.func @invariant_select_becomes_a_branch(%pick: tensor<8x1xi1>, %x: tensor<8x64xf32>, %y: tensor<8x64xf32>) -> tensor<*xf32> {
  %z = "onnx.Where"(%pick, %x, %y) : (tensor<8x1xi1>, tensor<8x64xf32>, tensor<8x64xf32>) -> tensor<*xf32>
  return %z : tensor<*xf32>
}

// Of three loops that could be chosen, the middle one has its neighbours side by side.
// CHECK-LABEL: func.func @batched_columns
// CHECK: loop.for {{%arg[0-9]+}} = 0 to 6 {{[{]$}}
// CHECK: loop.for {{%arg[0-9]+}} = 0 to 32 {vector = true}
func.func @batched_columns(%x: tensor<6x20x32xf32>) -> tensor<6x32xf32> {
  %y = core.reduce %x {combine = "add", axes = [1]} : tensor<6x32xf32>
  return %y : tensor<6x32xf32>
}

// The routine subtracts the maximum and sums its own results.
// CHECK-LABEL: func.func @softmax_has_two_vector_loops
// CHECK: %[[MOST:.*]] = loop.for {{.*}}{combine = ["max"], vector = true}
// CHECK-NOT: loop.for
// CHECK: loop.sum_exp {{.*}}, %[[MOST]] :
// CHECK: {vector = true}
// CHECK-NOT: loop.for
func.func @softmax_has_two_vector_loops(%x: tensor<3x100xf32>) -> tensor<*xf32> {
  %y = "onnx.Softmax"(%x) : (tensor<3x100xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// The sum of rows has checks, but need not run again after the routine for their sake.
// CHECK-LABEL: func.func @checked_sum_runs_once
// CHECK: core.check
// CHECK: loop.apply
// CHECK-NOT: core.check
// CHECK: return
func.func @checked_sum_runs_once(%table: tensor<99x64xf32>, %rows: tensor<5x7xi64>) -> tensor<5x64xf32> {
  %taken = "onnx.Gather"(%table, %rows) : (tensor<99x64xf32>, tensor<5x7xi64>) -> tensor<5x7x64xf32>
  %sum = core.reduce %taken {combine = "add", axes = [1]} : tensor<5x64xf32>
  %y = core.tanh %sum : tensor<5x64xf32>
  return %y : tensor<5x64xf32>
}

// CHECK-LABEL: func.func @arm_without_the_row_runs_once
// CHECK: %[[SUM:.*]] = loop.for {{.*}}{combine = ["add"], vector = true}
// CHECK: loop.for {{%arg[0-9]+}} = 0 to 8
// CHECK: core.if
// CHECK: core.yield %[[SUM]]
func.func @arm_without_the_row_runs_once(%pick: tensor<8x1xi1>, %x: tensor<8x64xf32>, %y: tensor<64xf32>) -> tensor<8xf32> {
  %z = "onnx.Where"(%pick, %x, %y) : (tensor<8x1xi1>, tensor<8x64xf32>, tensor<64xf32>) -> tensor<8x64xf32>
  %sum = core.reduce %z {combine = "add", axes = [1]} : tensor<8xf32>
  return %sum : tensor<8xf32>
}
