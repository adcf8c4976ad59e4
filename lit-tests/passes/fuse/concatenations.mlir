// RUN: opt-tool %s --check-semantics --form-kernels --bufferize --lower-to-loops
// RUN: opt-tool %s --form-kernels | FileCheck %s

// Library calls write their parts of a concatenation in place.

// CHECK-LABEL: func.func @branches
// CHECK: %[[EMPTY:.*]] = kernel.empty %{{.*}}, 9, 15
// CHECK-NEXT: %[[FIRST:.*]] = kernel.call conv into(%[[EMPTY]]) {{.*}} {columns = [0, 5],
// CHECK: core.abs
// CHECK: %[[SECOND:.*]] = kernel.fused {{.*}}, 9, 3, %[[FIRST]]
// CHECK: %[[THIRD:.*]] = kernel.call conv into(%[[SECOND]]) {{.*}} {columns = [8, 15],
// CHECK-NEXT: return %[[THIRD]]
func.func @branches(%x: tensor<?x9x3xf32>, %v: tensor<1x3x5xf32>, %w: tensor<3x3x7xf32>) -> tensor<?x9x15xf32> {
  %input = core.neg %x : tensor<?x9x3xf32>
  %narrow = core.conv %input, %v, 0, 0 {dilations = [1], groups = 1, strides = [1]} : tensor<?x9x5xf32>
  %active = core.abs %narrow : tensor<?x9x5xf32>
  %wide = core.conv %input, %w, 1, 1 {dilations = [1], groups = 1, strides = [1]} : tensor<?x9x7xf32>
  %y = core.concat %active, %input, %wide {axis = 2} : tensor<?x9x15xf32>
  return %y : tensor<?x9x15xf32>
}

// The call needs its input stored, although the concatenation could compute that as it goes.
// CHECK-LABEL: func.func @beside_its_input
// CHECK: %[[INPUT:.*]] = kernel.fused
// CHECK: kernel.call matmul {{.*}} a(%[[INPUT]]) {{.*}} {columns = [20, 50]}
func.func @beside_its_input(%x: tensor<6x20xf32>, %w: tensor<20x30xf32>) -> tensor<6x50xf32> {
  %input = core.neg %x : tensor<6x20xf32>
  %product = core.matmul %input, %w : tensor<6x30xf32>
  %y = core.concat %input, %product {axis = 1} : tensor<6x50xf32>
  return %y : tensor<6x50xf32>
}

// Only one of two terms can have the memory.
// CHECK-LABEL: func.func @sum_of_products
// CHECK: kernel.call matmul {{.*}} : tensor<6x30xf32>
// CHECK: kernel.call matmul {{.*}} {columns = [20, 50]}
// CHECK: core.add
func.func @sum_of_products(%x: tensor<6x20xf32>, %v: tensor<20x30xf32>, %w: tensor<20x30xf32>) -> tensor<6x50xf32> {
  %first = core.matmul %x, %v : tensor<6x30xf32>
  %second = core.matmul %x, %w : tensor<6x30xf32>
  %sum = core.add %first, %second : tensor<6x30xf32>
  %y = core.concat %x, %sum {axis = 1} : tensor<6x50xf32>
  return %y : tensor<6x50xf32>
}

// CHECK-LABEL: func.func @read_twice
// CHECK-NOT: columns
func.func @read_twice(%x: tensor<6x20xf32>, %w: tensor<20x30xf32>) -> tensor<6x60xf32> {
  %product = core.matmul %x, %w : tensor<6x30xf32>
  %y = core.concat %product, %product {axis = 1} : tensor<6x60xf32>
  return %y : tensor<6x60xf32>
}

// CHECK-LABEL: func.func @along_rows
// CHECK-NOT: columns
func.func @along_rows(%x: tensor<6x20xf32>, %w: tensor<20x20xf32>) -> tensor<12x20xf32> {
  %product = core.matmul %x, %w : tensor<6x20xf32>
  %y = core.concat %x, %product {axis = 0} : tensor<12x20xf32>
  return %y : tensor<12x20xf32>
}

// CHECK-LABEL: func.func @unknown_width
// CHECK-NOT: columns
func.func @unknown_width(%x: tensor<6x20xf32>, %w: tensor<20x30xf32>, %other: tensor<6x?xf32>) -> tensor<6x?xf32> {
  %product = core.matmul %x, %w : tensor<6x30xf32>
  %y = core.concat %product, %other {axis = 1} : tensor<6x?xf32>
  return %y : tensor<6x?xf32>
}
