// RUN: opt-tool %s --check-semantics --default-pipeline
// RUN: opt-tool %s --default-pipeline=target=avx2 | FileCheck %s
// RUN: opt-tool %s --default-pipeline=target=avx512 --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=AVX512

// It has registers enough for the whole chain.
// AVX512-NOT: {{[1-9]}} chains-split

// Five tiles of 16 rows, and one of 3.
// CHECK-LABEL: func.func @short_rows
// CHECK: %[[SLOT:.*]] = loop.slot {{.*}} : memref<688xf32>
// CHECK: loop.for %{{.*}} = 0 to 43 {{.*}}vector = true
// CHECK-NOT: core.div
// CHECK: loop.store %{{.*}}, %[[SLOT]],
// CHECK: loop.for %{{.*}} = 0 to 43 {{.*}}vector = true
// CHECK: loop.load %[[SLOT]],
// CHECK: core.div
func.func @short_rows(%x: tensor<83x43xf32>, %bias: tensor<43xf32>) -> tensor<83x43xf32> {
  %biases = core.broadcast %bias, 83, 43 : tensor<83x43xf32>
  %sum = core.add %x, %biases : tensor<83x43xf32>
  %gate = core.sigmoid %sum : tensor<83x43xf32>
  %y = core.mul %gate, %x : tensor<83x43xf32>
  return %y : tensor<83x43xf32>
}

// Threads share the elements, and each cuts its range into blocks.
// CHECK-LABEL: func.func @long_row
// CHECK: loop.parallel
// CHECK: loop.slot {{.*}} : memref<512xf32>
// CHECK-COUNT-2: vector = true
func.func @long_row(%x: tensor<9001xf32>) -> tensor<9001xf32> {
  %gate = core.sigmoid %x : tensor<9001xf32>
  %y = core.mul %gate, %x : tensor<9001xf32>
  return %y : tensor<9001xf32>
}

// Only the second half sums.
// CHECK-LABEL: func.func @sums_of_rows
// CHECK: %[[SLOT:.*]] = loop.slot {{.*}} : memref<400xf32>
// CHECK: loop.for %{{.*}} = 0 to 50 {schedule
// CHECK: loop.store %{{.*}}, %[[SLOT]],
// CHECK: loop.for %{{.*}} = 0 to 50 {combine = ["add"]
func.func @sums_of_rows(%x: tensor<8x50xf32>) -> tensor<8xf32> {
  %terms = core.exp %x : tensor<8x50xf32>
  %y = core.reduce %terms {axes = [1], combine = "add"} : tensor<8xf32>
  return %y : tensor<8xf32>
}

// CHECK-LABEL: func.func @short_chain
// CHECK-NOT: loop.slot
func.func @short_chain(%x: tensor<9001xf32>) -> tensor<9001xf32> {
  %y = core.tanh %x : tensor<9001xf32>
  return %y : tensor<9001xf32>
}

// CHECK-LABEL: func.func @one_short_row
// CHECK-NOT: loop.slot
func.func @one_short_row(%x: tensor<200xf32>) -> tensor<200xf32> {
  %gate = core.sigmoid %x : tensor<200xf32>
  %y = core.mul %gate, %x : tensor<200xf32>
  return %y : tensor<200xf32>
}
