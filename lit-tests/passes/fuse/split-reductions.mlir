// RUN: opt-tool %s --check-semantics --split-reductions | FileCheck %s
// RUN: opt-tool %s --split-reductions --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 2 reductions-split

// Sixteen rows at a time become one, and the eight that are left over join the second stage.
// CHECK-LABEL: func.func @tall_columns
// CHECK: core.reshape {{.*}}tensor<42x16x200xi32>
// CHECK-NEXT: core.reduce {{.*}}axes = [1]{{.*}}tensor<42x200xi32>
// CHECK: core.reduce {{.*}}axes = [0]
// CHECK-NEXT: core.slice %arg0, 672, 8, 1
// CHECK-NEXT: core.reduce
// CHECK-NEXT: core.max
func.func @tall_columns(%x: tensor<680x200xi32>) -> tensor<200xi32> {
  %y = core.reduce %x {combine = "max", axes = [0]} : tensor<200xi32>
  return %y : tensor<200xi32>
}

// CHECK-LABEL: func.func @everything
// CHECK-NEXT: core.reshape %arg0, 32, 4096
// CHECK-NOT: core.slice
func.func @everything(%x: tensor<131072xi32>) -> tensor<i32> {
  %y = core.reduce %x {combine = "add", axes = [0]} : tensor<i32>
  return %y : tensor<i32>
}

// CHECK-LABEL: func.func @small_columns
// CHECK-NEXT: core.reduce %arg0
func.func @small_columns(%x: tensor<100x200xi32>) -> tensor<200xi32> {
  %y = core.reduce %x {combine = "add", axes = [0]} : tensor<200xi32>
  return %y : tensor<200xi32>
}

// Rows are read in order already, and threads can share them.
// CHECK-LABEL: func.func private @rows
// CHECK-NEXT: core.reduce %arg0
func.func private @rows(%x: tensor<4x200000xi32>) -> tensor<4xi32> {
  %y = core.reduce %x {combine = "add", axes = [1]} : tensor<4xi32>
  return %y : tensor<4xi32>
}
