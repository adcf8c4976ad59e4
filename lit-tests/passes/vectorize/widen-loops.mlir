// RUN: opt-tool %s --check-semantics --widen-loops | FileCheck %s
// RUN: opt-tool %s --widen-loops --vectorize=target=sse2 -o %t
// RUN: opt-tool %s --widen-loops --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 5 loops-vectorized

// The position stays a scalar, and so does the load that all lanes share. It is splatted once.
// CHECK-LABEL: func.func @strides_and_splats
// CHECK: loop.for %[[I:.*]] = 0 to 19 {vector = true}
// CHECK-NEXT: %[[POSITION:.*]] = core.mul {{.*}} : tensor<i64>
// CHECK-NEXT: loop.load %arg0, %[[POSITION]], 2 : !loop.vector<f32>
// CHECK-NEXT: %[[FIRST:.*]] = loop.load %arg0, 0 : tensor<f32>
// CHECK-NEXT: %[[SPLAT:.*]] = loop.splat %[[FIRST]] : !loop.vector<f32>
// CHECK-NEXT: core.mul %{{.*}}, %[[SPLAT]] : !loop.vector<f32>
// CHECK-NEXT: core.max %{{.*}}, %[[SPLAT]] : !loop.vector<f32>
// CHECK-NEXT: loop.store %{{.*}}, %[[I]], 1
func.func @strides_and_splats(%x: memref<38xf32>) -> memref<19xf32> {
  %two = core.constant dense<2> : tensor<i64>
  %y = loop.alloc 19 : memref<19xf32>
  loop.for %i = 0 to 19 {vectorize = true} {
    %position = core.mul %i, %two : tensor<i64>
    %a = loop.load %x, %position : tensor<f32>
    %first = loop.load %x, 0 : tensor<f32>
    %b = core.mul %a, %first : tensor<f32>
    %c = core.max %b, %first : tensor<f32>
    loop.store %c, %y, %i
  }
  return %y : memref<19xf32>
}

// An index that is cast is counted in the narrow type. One that is clamped makes a gather.
// CHECK-LABEL: func.func @indices_as_values
// CHECK: loop.lanes : !loop.vector<i32>
// CHECK: core.add {{.*}} : !loop.vector<i32>
// CHECK: loop.lanes : !loop.vector<i64>
// CHECK: %[[CLAMPED:.*]] = core.min {{.*}} : !loop.vector<i64>
// CHECK-NEXT: loop.load %arg0, %[[CLAMPED]] : !loop.vector<i32>
func.func @indices_as_values(%x: memref<8xi32>) -> memref<21xi32> {
  %last = core.constant dense<7> : tensor<i64>
  %y = loop.alloc 21 : memref<21xi32>
  loop.for %i = 0 to 21 {vectorize = true} {
    %narrow = core.cast %i {to = i32} : tensor<i32>
    %clamped = core.min %i, %last : tensor<i64>
    %a = loop.load %x, %clamped : tensor<i32>
    %b = core.add %a, %narrow : tensor<i32>
    loop.store %b, %y, %i
  }
  return %y : memref<21xi32>
}

// Each lane has a sum of its own. The vector loop then combines its lanes.
// CHECK-LABEL: func.func @inner_loop
// CHECK: loop.for {{.*}}{combine = ["max"], vector = true} : tensor<f32>
// CHECK-NEXT: loop.advance
// CHECK-NEXT: loop.for {{.*}}{combine = ["add"]} : !loop.vector<f32>
func.func @inner_loop(%x: memref<5x32xf32>) -> tensor<f32> {
  %width = core.constant dense<32> : tensor<i64>
  %most = loop.for %column = 0 to 32 {combine = ["max"], vectorize = true} : tensor<f32> {
    %elements = loop.advance %x, %column : memref<?xf32>
    %sum = loop.for %row = 0 to 5 {combine = ["add"]} : tensor<f32> {
      %position = core.mul %row, %width : tensor<i64>
      %term = loop.load %elements, %position : tensor<f32>
      core.yield %term
    }
    core.yield %sum
  }
  return %most : tensor<f32>
}

// The stride is 1 unless the operand is broadcast, in which case the loop runs one lane at a time.
// CHECK-LABEL: func.func @stride_by_a_flag
// CHECK: loop.for {{.*}}%arg0 {combine = ["add"], vector = true}
// CHECK: loop.load %arg1, %{{.*}}, 1 : !loop.vector<f32>
func.func @stride_by_a_flag(%is_whole: tensor<i1>, %x: memref<32xf32>) -> tensor<f32> {
  %stride = core.cast %is_whole {to = i64} : tensor<i64>
  %sum = loop.for %i = 0 to 32 {combine = ["add"], vectorize = true} : tensor<f32> {
    %position = core.mul %i, %stride : tensor<i64>
    %a = loop.load %x, %position : tensor<f32>
    core.yield %a
  }
  return %sum : tensor<f32>
}

// Without fission, a routine is called for each lane.
// CHECK-LABEL: func.func @routine_in_lanes
// CHECK: core.tanh {{.*}} : !loop.vector<f32>
func.func @routine_in_lanes(%x: memref<9xf32>) -> tensor<f32> {
  %most = loop.for %i = 0 to 9 {combine = ["max"], vectorize = true} : tensor<f32> {
    %a = loop.load %x, %i : tensor<f32>
    %b = core.tanh %a : tensor<f32>
    core.yield %b
  }
  return %most : tensor<f32>
}

// All lanes would write one element, so the mark is not obeyed. The second loop has none.
// CHECK-LABEL: func.func @stays_serial
// CHECK-NOT: !loop.vector
func.func @stays_serial(%x: memref<16xf32>) -> (memref<1xf32>, tensor<f32>) {
  %y = loop.alloc 1 : memref<1xf32>
  loop.for %i = 0 to 16 {vectorize = true} {
    %a = loop.load %x, %i : tensor<f32>
    loop.store %a, %y, 0
  }
  %most = loop.for %i = 0 to 16 {combine = ["max"]} : tensor<f32> {
    %a = loop.load %x, %i : tensor<f32>
    core.yield %a
  }
  return %y, %most : memref<1xf32>, tensor<f32>
}
