// RUN: opt-tool %s --protect-cache-reads | FileCheck %s

// CHECK-LABEL: func.func @read_after_a_write
// CHECK: %[[MEMORY:.*]] = cache.read
// CHECK-NEXT: %[[COPY:.*]] = loop.unique %[[MEMORY]]
// CHECK-NEXT: kernel.view %[[COPY]]
func.func @read_after_a_write(%x: memref<1xf32>, %at: memref<1xi64>) -> tensor<f32>
    attributes {tenon.level = "uncounted"} {
  %old = cache.read {cache = 0} : memref<8xf32>
  %half = kernel.view %old, 4, 4 : memref<4xf32>
  cache.write %x, %at {cache = 0}
  %y = kernel.read %half, 0 : tensor<f32>
  return %y : tensor<f32>
}

// CHECK-LABEL: func.func @no_element_is_lost
// CHECK-NOT: loop.unique
func.func @no_element_is_lost(%x: memref<1xf32>, %at: memref<1xi64>) -> (tensor<f32>, tensor<i64>)
    attributes {tenon.level = "uncounted"} {
  %old = cache.read {cache = 0} : memref<?xf32>
  cache.write %x, %at {appends = true, cache = 0}
  cache.write %x, %at {cache = 1}
  %y = kernel.read %old, 0 : tensor<f32>
  cache.resize 0 {cache = 0}
  %capacity = core.dim %old {axis = 0} : tensor<i64>
  return %y, %capacity : tensor<f32>, tensor<i64>
}
