// RUN: opt-tool %s --split-input-file --verify-diagnostics

// Ops of the `loop` dialect whose types do not fit.

func.func @load_of_another_type(%m: memref<4xf32>) {
  // expected-error @below {{'loop.load' op needs tensor<f32> as its result, not tensor<i64>}}
  %x = loop.load %m, 0 : tensor<i64>
  return
}

// -----

func.func @store_of_another_type(%m: memref<4xf32>, %i: tensor<i64>) {
  // expected-error @below {{'loop.store' op needs tensor<f32> as its value, not tensor<i64>}}
  loop.store %i, %m, 0
  return
}

// -----

func.func @scalar_load_with_a_stride(%m: memref<4xf32>) {
  // expected-error @below {{needs !loop.vector<f32> as its result, not tensor<f32>}}
  %x = loop.load %m, 0, 1 : tensor<f32>
  return
}

// -----

func.func @splat_to_a_scalar(%x: tensor<f32>) {
  // expected-error @below {{'loop.splat' op needs !loop.vector<f32> as its result}}
  %v = loop.splat %x : tensor<f32>
  return
}

// -----

func.func @vector_meets_scalar(%x: tensor<f32>) {
  %v = loop.splat %x : !loop.vector<f32>
  // expected-error @below {{works only on scalars, or only on vectors, at the loop level}}
  %y = core.add %v, %x : !loop.vector<f32>
  return
}

// -----

func.func @arithmetic_on_buffers(%m: memref<4xf32>) {
  // expected-error @below {{works only on scalars, or only on vectors, at the buffer level}}
  %y = core.add %m, %m : memref<4xf32>
  return
}

// -----

func.func @copy_between_types(%m: memref<4xf32>, %n: memref<4xi32>) {
  // expected-error @below {{needs memory of f32 as its source, not memref<4xi32>}}
  loop.copy %m, %n, 4
  return
}

// -----

func.func @routine_that_does_not_exist(%m: memref<4xf32>) {
  // expected-error @below {{has no routine for sqrt of f32}}
  loop.apply %m, %m, 4 {function = "sqrt"}
  return
}

// -----

func.func @allocation_of_another_size() {
  // expected-error @below {{has the size 3 for an extent of 4}}
  %m = loop.alloc 3 : memref<4xf32>
  return
}

// -----

func.func @slot_of_dynamic_size() {
  // expected-error @below {{'loop.slot' op needs a static shape}}
  %m = loop.slot {offset = 0} : memref<?xf32>
  return
}

// -----

func.func @slot_past_its_frame() {
  loop.frame {bytes = 64}
  // expected-error @below {{'loop.slot' op ends at byte 80 of a frame of 64}}
  %m = loop.slot {offset = 64} : memref<4xf32>
  return
}

// -----

func.func @slot_in_the_frame_of_another_thread() {
  loop.frame {bytes = 64}
  loop.parallel 8, 8 (%begin, %end) {
    // expected-error @below {{'loop.slot' op ends at byte 16 of a frame of 0}}
    %m = loop.slot {offset = 0} : memref<4xf32>
  }
  return
}

// -----

func.func @frame_of_a_loop() {
  loop.for %i = 0 to 8 {
    // expected-error @below {{must stand directly in a function or an outlined region}}
    loop.frame {bytes = 64}
  }
  return
}

// -----

func.func @vector_loop_with_a_mark() {
  // expected-error @below {{cannot ask to be vectorized once it is a vector loop}}
  loop.for %i = 0 to 8 {vector = true, vectorize = true} {
  }
  return
}

// -----

func.func @two_frames() {
  loop.frame {bytes = 64}
  // expected-error @below {{'loop.frame' op is the second of its region}}
  loop.frame {bytes = 128}
  return
}

// -----

func.func @count_before_counting(%x: memref<4xf32>) attributes {tenon.level = "uncounted"} {
  // expected-error @below {{'loop.release' op does not exist at the uncounted level}}
  loop.release %x
  return
}

// -----

func.func @release_of_a_scalar(%x: tensor<f32>) {
  // expected-error @below {{cannot count references to tensor<f32>}}
  loop.release %x
  return
}

// -----

func.func @sum_of_another_type() {
  // expected-error @below {{yields i64 for a result of f32}}
  %sum = loop.for %i = 0 to 4 {combine = ["add"]} : tensor<f32> {
    core.yield %i
  }
  return
}

// -----

func.func @nested_vector_loops() {
  loop.for %i = 0 to 4 {vector = true} {
    // expected-error @below {{cannot be a vector loop inside another}}
    loop.for %j = 0 to 4 {vector = true} {
    }
  }
  return
}
