// RUN: opt-tool %s --check-semantics --fission-loops=target=sse2 | FileCheck %s
// RUN: opt-tool %s --check-semantics --fission-loops=target=sse2 --fission-loops=target=sse2 --widen-loops -o %t
// RUN: opt-tool %s --fission-loops=target=sse2 --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 4 loops-split
// COUNTS: 4 routine-calls
// COUNTS: 1 sum-exp-calls

// 1000 elements are four blocks of 256, and not three of 320 and a short one. The routine writes
// the result itself.
// CHECK-LABEL: func.func @routine_gets_blocks
// CHECK: %[[Y:.*]] = loop.alloc
// CHECK: %[[SLOT:.*]] = loop.slot : memref<256xf32>
// CHECK: loop.for {{.*}} = 0 to 4 {
// CHECK: %[[INDEXED:.*]] = loop.advance %[[SLOT]]
// CHECK: loop.for {{.*}} {vectorize = true}
// CHECK-NEXT: loop.load
// CHECK-NEXT: %[[NEGATED:.*]] = core.neg {{.*}} : tensor<f32>
// CHECK-NEXT: loop.store %[[NEGATED]], %[[INDEXED]]
// CHECK: %[[TO:.*]] = loop.advance %[[Y]]
// CHECK: loop.apply %[[TO]], %[[SLOT]], {{.*}}{function = "exp"}
// CHECK-NOT: loop.for
// CHECK: return
func.func @routine_gets_blocks(%x: memref<1000xf32>) -> memref<1000xf32> {
  %y = loop.alloc 1000 : memref<1000xf32>
  loop.for %i = 0 to 1000 {vectorize = true} {
    %a = loop.load %x, %i : tensor<f32>
    %b = core.neg %a : tensor<f32>
    %c = core.exp %b : tensor<f32>
    loop.store %c, %y, %i
  }
  return %y : memref<1000xf32>
}

// The square is needed on both sides of the call, so it is spilled. The load is made again.
// CHECK-LABEL: func.func @value_lives_across_a_call
// CHECK: core.mul {{.*}} : tensor<f32>
// CHECK: loop.apply {{.*}}{function = "tanh"}
// CHECK-NOT: core.mul {{.*}} : tensor<f32>
// CHECK: loop.load %arg0
// CHECK-NOT: core.mul {{.*}} : tensor<f32>
// CHECK: return
func.func @value_lives_across_a_call(%x: memref<?xf32>) -> tensor<f32> {
  %n = core.dim %x {axis = 0} : tensor<i64>
  %most = loop.for %i = 0 to %n {combine = ["max"], vectorize = true} : tensor<f32> {
    %a = loop.load %x, %i : tensor<f32>
    %square = core.mul %a, %a : tensor<f32>
    %b = core.tanh %square : tensor<f32>
    %c = core.add %b, %square : tensor<f32>
    %d = core.add %c, %a : tensor<f32>
    core.yield %d
  }
  return %most : tensor<f32>
}

// CHECK-LABEL: func.func @calls_in_a_row_need_no_loop
// CHECK: %[[Y:.*]] = loop.alloc
// CHECK-NEXT: %[[SLOT:.*]] = loop.slot : memref<48xf32>
// CHECK-NEXT: loop.apply %[[SLOT]], %arg0, 40 {function = "sin"}
// CHECK-NEXT: loop.apply %[[Y]], %[[SLOT]], 40 {function = "cos"}
// CHECK-NEXT: return
func.func @calls_in_a_row_need_no_loop(%x: memref<40xf32>) -> memref<40xf32> {
  %y = loop.alloc 40 : memref<40xf32>
  loop.for %i = 0 to 40 {vectorize = true} {
    %a = loop.load %x, %i : tensor<f32>
    %b = core.sin %a : tensor<f32>
    %c = core.cos %b : tensor<f32>
    loop.store %c, %y, %i
  }
  return %y : memref<40xf32>
}

// CHECK-LABEL: func.func @middle_of_a_softmax
// CHECK: %[[Y:.*]] = loop.alloc
// CHECK-NEXT: %[[SUM:.*]] = loop.sum_exp %[[Y]], %arg0, 100, %arg1
// CHECK-NEXT: return %[[Y]], %[[SUM]]
func.func @middle_of_a_softmax(%x: memref<100xf32>, %most: tensor<f32>) -> (memref<100xf32>, tensor<f32>) {
  %y = loop.alloc 100 : memref<100xf32>
  %sum = loop.for %i = 0 to 100 {combine = ["add"], vectorize = true} : tensor<f32> {
    %a = loop.load %x, %i : tensor<f32>
    %shifted = core.sub %a, %most : tensor<f32>
    %e = core.exp %shifted : tensor<f32>
    loop.store %e, %y, %i
    core.yield %e
  }
  return %y, %sum : memref<100xf32>, tensor<f32>
}

// The call would run before the store that gives it its argument.
// CHECK-LABEL: func.func @load_sees_a_store
// CHECK-NOT: loop.apply
// CHECK: core.tanh
func.func @load_sees_a_store(%x: memref<64xf32>) -> (memref<64xf32>, memref<64xf32>) {
  %y = loop.alloc 64 : memref<64xf32>
  %z = loop.alloc 64 : memref<64xf32>
  loop.for %i = 0 to 64 {vectorize = true} {
    %a = loop.load %x, %i : tensor<f32>
    loop.store %a, %y, %i
    %b = loop.load %y, %i : tensor<f32>
    %c = core.tanh %b : tensor<f32>
    loop.store %c, %z, %i
  }
  return %y, %z : memref<64xf32>, memref<64xf32>
}

// CHECK-LABEL: func.func @not_marked
// CHECK-NOT: loop.apply
// CHECK: core.tanh
func.func @not_marked(%x: memref<64xf32>) -> tensor<f32> {
  %most = loop.for %i = 0 to 64 {combine = ["max"]} : tensor<f32> {
    %a = loop.load %x, %i : tensor<f32>
    %b = core.tanh %a : tensor<f32>
    core.yield %b
  }
  return %most : tensor<f32>
}
