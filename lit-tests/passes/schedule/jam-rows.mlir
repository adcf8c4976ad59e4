// RUN: opt-tool %s --check-semantics --to-loops
// RUN: opt-tool %s --to-loops=target=avx512 | opt-tool | FileCheck %s
// RUN: opt-tool %s --to-loops=target=neon | FileCheck %s --check-prefix=NEON --implicit-check-not=jam

// NEON: vector = true

// CHECK-LABEL: func.func @short_rows
// CHECK: jam = 4
func.func @short_rows(%x: tensor<100x24xf32>) -> tensor<100xf32> {
  %y = core.reduce %x {combine = "add", axes = [1]} : tensor<100xf32>
  return %y : tensor<100xf32>
}

// A long row overlaps its own steps.
// CHECK-LABEL: func.func @long_rows
// CHECK-NOT: jam
func.func @long_rows(%x: tensor<10x1000xf32>) -> tensor<10xf32> {
  %y = core.reduce %x {combine = "add", axes = [1]} : tensor<10xf32>
  return %y : tensor<10xf32>
}

// Rows that are shorter still are the lanes.
// CHECK-LABEL: func.func @rows_as_lanes
// CHECK-NOT: jam
// CHECK: loop.load {{.*}}, 6 : !loop.vector<f32>
func.func @rows_as_lanes(%x: tensor<100x6xf32>) -> tensor<100xf32> {
  %y = core.reduce %x {combine = "add", axes = [1]} : tensor<100xf32>
  return %y : tensor<100xf32>
}
