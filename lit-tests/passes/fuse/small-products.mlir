// RUN: opt-tool %s --check-semantics --fuse=target=avx2 | FileCheck %s
// RUN: opt-tool %s --fuse=target=neon | FileCheck %s --check-prefix=NEON --implicit-check-not=kernel.fold

// NEON-COUNT-4: kernel.call matmul

// CHECK-LABEL: func.func @small
// CHECK-NOT: kernel.call
// CHECK: kernel.fold
func.func @small(%start: tensor<1x40xf32>, %w: tensor<40x40xf32>) -> tensor<1x40xf32> {
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %end:2 = core.while %zero, %start : tensor<i64>, tensor<1x40xf32> (%i: tensor<i64>, %state: tensor<1x40xf32>) {
    %go = core.lt %i, %one : tensor<i1>
    core.yield %go
  } (%i: tensor<i64>, %state: tensor<1x40xf32>) {
    %next = core.matmul %state, %w : tensor<1x40xf32>
    %later = core.add %i, %one : tensor<i64>
    core.yield %later, %next
  }
  return %end#1 : tensor<1x40xf32>
}

// CHECK-LABEL: func.func @many_rows
// CHECK: kernel.call matmul
func.func @many_rows(%start: tensor<8x24xf32>, %w: tensor<24x24xf32>) -> tensor<8x24xf32> {
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %end:2 = core.while %zero, %start : tensor<i64>, tensor<8x24xf32> (%i: tensor<i64>, %state: tensor<8x24xf32>) {
    %go = core.lt %i, %one : tensor<i1>
    core.yield %go
  } (%i: tensor<i64>, %state: tensor<8x24xf32>) {
    %next = core.matmul %state, %w : tensor<8x24xf32>
    %later = core.add %i, %one : tensor<i64>
    core.yield %later, %next
  }
  return %end#1 : tensor<8x24xf32>
}

// CHECK-LABEL: func.func @large
// CHECK: kernel.call matmul
func.func @large(%start: tensor<1x128xf32>, %w: tensor<128x128xf32>) -> tensor<1x128xf32> {
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %end:2 = core.while %zero, %start : tensor<i64>, tensor<1x128xf32> (%i: tensor<i64>, %state: tensor<1x128xf32>) {
    %go = core.lt %i, %one : tensor<i1>
    core.yield %go
  } (%i: tensor<i64>, %state: tensor<1x128xf32>) {
    %next = core.matmul %state, %w : tensor<1x128xf32>
    %later = core.add %i, %one : tensor<i64>
    core.yield %later, %next
  }
  return %end#1 : tensor<1x128xf32>
}

// One panel, as `pack-panels` leaves it.
// CHECK-LABEL: func.func @panel
// CHECK-NOT: kernel.call
// CHECK: kernel.fold 32
func.func @panel(%start: tensor<1x1x32xf32>) -> tensor<1x1x32xf32> {
  %positions = core.iota 1024 : tensor<1024xi64>
  %numbers = core.cast %positions {to = f32} : tensor<1024xf32>
  %w = core.reshape %numbers, 1, 32, 32 : tensor<1x32x32xf32>
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %end:2 = core.while %zero, %start : tensor<i64>, tensor<1x1x32xf32> (%i: tensor<i64>, %state: tensor<1x1x32xf32>) {
    %go = core.lt %i, %one : tensor<i1>
    core.yield %go
  } (%i: tensor<i64>, %state: tensor<1x1x32xf32>) {
    %next = core.matmul %state, %w : tensor<1x1x32xf32>
    %later = core.add %i, %one : tensor<i64>
    core.yield %later, %next
  }
  return %end#1 : tensor<1x1x32xf32>
}
