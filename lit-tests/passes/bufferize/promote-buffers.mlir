// RUN: opt-tool %s --check-semantics --promote-buffers --promote-buffers | FileCheck %s
// RUN: opt-tool %s --promote-buffers=frame=false | FileCheck %s --check-prefix=POOL
// POOL-NOT: loop.slot
// RUN: opt-tool %s --promote-buffers --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 1 buffers-promoted

// CHECK-LABEL: func.func @only_borrowed
// CHECK: loop.slot : memref<4xf32>
func.func @only_borrowed(%x: tensor<f32>) -> tensor<f32> attributes {tenon.level = "uncounted"} {
  %temporary = loop.alloc 4 : memref<4xf32>
  kernel.fused 4 {rank = 1} (%i) {
    kernel.write %x, %temporary, %i
  }
  %y = kernel.read %temporary, 3 : tensor<f32>
  return %y : tensor<f32>
}

// CHECK-LABEL: func.func @escapes_through_a_view
// CHECK: loop.alloc 4
func.func @escapes_through_a_view(%x: tensor<f32>) -> memref<2xf32> attributes {tenon.level = "uncounted"} {
  %whole = loop.alloc 4 : memref<4xf32>
  kernel.fused 4 {rank = 1} (%i) {
    kernel.write %x, %whole, %i
  }
  %half = kernel.view %whole, 2, 2 : memref<2xf32>
  return %half : memref<2xf32>
}

// CHECK-LABEL: func.func private @dynamic_or_huge
// CHECK: loop.alloc %arg0
// CHECK: loop.alloc 100000000
func.func private @dynamic_or_huge(%n: tensor<i64>) attributes {tenon.level = "uncounted"} {
  %dynamic = loop.alloc %n : memref<?xf32>
  %huge = loop.alloc 100000000 : memref<100000000xf32>
  return
}
