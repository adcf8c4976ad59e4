// RUN: opt-tool %s --pass-pipeline='builtin.module(legalize,func.func(fuse,bufferize))' | FileCheck %s
// RUN: opt-tool %s --check-semantics --check-tolerance=0.01 --legalize --fuse --bufferize=frame=false | FileCheck %s --check-prefix=POOL
// RUN: not opt-tool %s --bufferize 2>&1 | FileCheck %s --check-prefix=UNFUSED

// UNFUSED: error: 'assign-buffers' needs the kernel level, but @temporaries_share_the_frame is at the core level; run 'fuse' first

// POOL-NOT: loop.slot
// POOL-NOT: loop.frame

// The third product takes the place of the first. The result outlives the frame.
// CHECK-LABEL: func.func @temporaries_share_the_frame
// CHECK: loop.slot {offset = 0}
// CHECK: loop.slot {offset = 4096}
// CHECK: loop.slot {offset = 0}
// CHECK: loop.alloc
// CHECK-NOT: loop.release
func.func @temporaries_share_the_frame(%x: tensor<32x32xf32>) -> tensor<32x32xf32> {
  %a = core.matmul %x, %x : tensor<32x32xf32>
  %b = core.matmul %a, %x : tensor<32x32xf32>
  %c = core.matmul %b, %x : tensor<32x32xf32>
  %d = core.matmul %c, %x : tensor<32x32xf32>
  return %d : tensor<32x32xf32>
}

// CHECK-LABEL: func.func @dynamic_temporary_is_released
// CHECK: %[[FIRST:[0-9]+]] = loop.alloc
// CHECK-COUNT-2: kernel.call matmul
// CHECK-NEXT: loop.release %[[FIRST]]
func.func @dynamic_temporary_is_released(%x: tensor<?x32xf32>, %w: tensor<32x32xf32>) -> tensor<?x32xf32> {
  %a = core.matmul %x, %w : tensor<?x32xf32>
  %b = core.matmul %a, %w : tensor<?x32xf32>
  return %b : tensor<?x32xf32>
}

// The second scatter follows the last read of its operand, so it takes over that reference. The first must not.
// CHECK-LABEL: func.func @updates_in_place_at_the_last_use
// CHECK: %[[X:[0-9]+]] = loop.alloc
// CHECK: loop.retain %[[X]]
// CHECK-NEXT: loop.unique %[[X]]
// CHECK-NOT: loop.retain
// CHECK: loop.unique %[[X]]
// CHECK-NOT: loop.release
func.func @updates_in_place_at_the_last_use(%x: tensor<?xf32>, %new: tensor<2xf32>, %at: tensor<2xi64>) -> (tensor<?xf32>, tensor<?xf32>) {
  %base = core.neg %x : tensor<?xf32>
  %set = core.scatter %base, %new, %at {follows = [-1]} : tensor<?xf32>
  %added = core.scatter %base, %new, %at {follows = [-1], combine = "add"} : tensor<?xf32>
  return %set, %added : tensor<?xf32>, tensor<?xf32>
}

// CHECK-LABEL: func.func @steps_allocate_nothing
// CHECK: loop.alloc
// CHECK: core.while
// CHECK-NOT: loop.alloc
// CHECK-NOT: loop.release
// CHECK: loop.unique
// CHECK-NOT: loop.alloc
// CHECK-NOT: loop.release
// CHECK: core.yield %{{.*}}, %{{.*}}, %arg
func.func @steps_allocate_nothing(%n: tensor<i64>, %x: tensor<4xf32>) -> tensor<4xf32> {
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %end:2 = core.while %zero, %x : tensor<i64>, tensor<4xf32> (%i: tensor<i64>, %state: tensor<4xf32>) {
    %go = core.lt %i, %n : tensor<i1>
    core.yield %go
  } (%i: tensor<i64>, %state: tensor<4xf32>) {
    %next = core.mul %state, %x : tensor<4xf32>
    %step = core.add %i, %one : tensor<i64>
    core.yield %step, %next
  }
  return %end#1 : tensor<4xf32>
}
