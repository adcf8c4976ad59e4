// RUN: opt-tool %s --check-semantics --layout-frames | FileCheck %s
// RUN: opt-tool %s --layout-frames --layout-frames | FileCheck %s
// RUN: opt-tool %s --layout-frames --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 13 slots-placed

// CHECK-LABEL: func.func @dead_slot_is_reused
// CHECK: loop.frame {bytes = 80}
// CHECK: loop.slot {offset = 0}
// CHECK: loop.slot {offset = 64}
// CHECK: loop.slot {offset = 0}
func.func @dead_slot_is_reused(%x: memref<4xf32>) -> tensor<f32> {
  %a = loop.slot : memref<4xf32>
  loop.copy %a, %x, 4
  %b = loop.slot : memref<4xf32>
  loop.copy %b, %a, 4
  %c = loop.slot : memref<4xf32>
  loop.copy %c, %b, 4
  %y = loop.load %c, 3 : tensor<f32>
  return %y : tensor<f32>
}

// The next iteration reads the outer slot again, here through an address into it.
// CHECK-LABEL: func.func @use_in_a_loop_lasts_to_its_end
// CHECK: loop.slot {offset = 0}
// CHECK: loop.slot {offset = 64}
func.func @use_in_a_loop_lasts_to_its_end(%x: memref<4xf32>) -> tensor<f32> {
  %outer = loop.slot : memref<4xf32>
  loop.copy %outer, %x, 4
  %rest = loop.advance %outer, 1 : memref<?xf32>
  %sum = loop.for %i = 0 to 3 {combine = ["add"]} : tensor<f32> {
    %term = loop.load %rest, %i : tensor<f32>
    %inner = loop.slot : memref<4xf32>
    loop.store %term, %inner, 2
    core.yield %term
  }
  return %sum : tensor<f32>
}

// CHECK-LABEL: func.func @outlined_region_has_its_own_frame
// CHECK: loop.frame {bytes = 16}
// CHECK: loop.slot {offset = 0}
// CHECK: loop.parallel
// CHECK-NEXT: loop.frame {bytes = 32}
// CHECK-NEXT: loop.slot {offset = 0}
func.func @outlined_region_has_its_own_frame(%x: memref<4xf32>) {
  %shared = loop.slot : memref<4xf32>
  loop.copy %shared, %x, 4
  loop.parallel 8, 100000 (%begin, %end) {
    %private = loop.slot : memref<8xf32>
    loop.copy %private, %shared, 4
  }
  return
}

// A new slot goes around those that have their place, even if they come later. The frame is
// measured again.
// CHECK-LABEL: func.func @placed_slots_stay
// CHECK: loop.frame {bytes = 272}
// CHECK: loop.slot {offset = 64}
// CHECK: loop.slot {offset = 0}
// CHECK: loop.slot {offset = 256}
func.func @placed_slots_stay(%x: memref<4xf32>) {
  loop.frame {bytes = 4096}
  %new = loop.slot : memref<4xf32>
  %low = loop.slot {offset = 0} : memref<4xf32>
  %high = loop.slot {offset = 256} : memref<4xf32>
  loop.copy %new, %x, 4
  loop.copy %low, %new, 4
  loop.copy %high, %low, 4
  return
}

// What a branch yields lives on under another name, so its memory is never shared.
// CHECK-LABEL: func.func @yielded_slot_is_not_reused
// CHECK: loop.slot {offset = 0}
// CHECK: loop.slot {offset = 64}
// CHECK: loop.slot {offset = 128}
func.func @yielded_slot_is_not_reused(%c: tensor<i1>, %x: memref<4xf32>, %y: memref<4xf32>) -> tensor<f32> {
  %chosen = core.if %c : memref<4xf32> {
    %a = loop.slot : memref<4xf32>
    loop.copy %a, %x, 4
    core.yield %a
  } {
    %b = loop.slot : memref<4xf32>
    loop.copy %b, %x, 4
    core.yield %b
  }
  %later = loop.slot : memref<4xf32>
  loop.copy %later, %y, 4
  %first = loop.load %chosen, 0 : tensor<f32>
  return %first : tensor<f32>
}

// CHECK-LABEL: func.func @sizes_round_up_to_cache_lines
// CHECK: loop.slot {offset = 0}
// CHECK: loop.slot {offset = 128}
func.func @sizes_round_up_to_cache_lines(%x: memref<17xf32>) {
  %a = loop.slot : memref<17xf32>
  %b = loop.slot : memref<17xf32>
  loop.copy %a, %x, 17
  loop.copy %b, %a, 17
  return
}

// CHECK-LABEL: func.func @no_slot_no_frame
// CHECK-NOT: loop.frame
func.func @no_slot_no_frame() {
  loop.frame {bytes = 64}
  return
}
