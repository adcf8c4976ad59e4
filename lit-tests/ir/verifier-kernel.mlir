// RUN: opt-tool %s --split-input-file --verify-diagnostics

// Loop nests and accesses of the `kernel` dialect that are malformed.

func.func @read_at_a_position(%x: tensor<2x3xf32>) {
  // expected-error @below {{'kernel.read' op needs one index per axis of tensor<2x3xf32>, but has 1}}
  %e = kernel.read %x, 5 : tensor<f32>
  return
}

// -----

func.func @index_of_another_type(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error @below {{needs tensor<i64> as an index, not tensor<i32>}}
  %e = kernel.read %x, %i : tensor<f32>
  return
}

// -----

func.func @write_with_too_many_indices(%y: memref<4xf32>, %e: tensor<f32>) {
  kernel.fused 4 {rank = 1} (%i) {
    // expected-error @below {{'kernel.write' op needs one index per axis of memref<4xf32>, but has 2}}
    kernel.write %e, %y, %i, %i
  }
  return
}

// -----

func.func @copy_from_a_position(%y: memref<4x6xf32>, %x: memref<2x3xf32>) {
  kernel.fused 4 {rank = 1} (%i) {
    // expected-error @below {{'kernel.copy' op needs one index per axis of memref<2x3xf32>, but has 1}}
    kernel.copy %y, %i, 0, %x, 0, 6
  }
  return
}

// -----

func.func @copy_with_no_source(%y: memref<4x6xf32>) {
  kernel.fused 4 {rank = 1} (%i) {
    // expected-error @below {{'kernel.copy' op does not take 3 operands}}
    kernel.copy %y, %i, 0
  }
  return
}

// -----

func.func @fold_as_a_plain_loop(%y: memref<4xf32>, %e: tensor<f32>) {
  // expected-error @below {{'kernel.fold' op needs a function to combine with}}
  kernel.fold 4 (%i) {
    kernel.write %e, %y, %i
  }
  return
}

// -----

func.func @inner_loop_by_itself(%y: memref<4xf32>, %e: tensor<f32>) {
  // expected-error @below {{'kernel.for_each' op must be inside a kernel}}
  kernel.for_each 4 (%i) {
    kernel.write %e, %y, %i
  }
  return
}

// -----

func.func @inner_loop_with_a_term() {
  kernel.fused 2 {rank = 1} (%i) {
    // expected-error @below {{'kernel.for_each' op has a region that should yield nothing}}
    kernel.for_each 4 (%j) {
      core.yield %j
    }
  }
  return
}

// -----

func.func @ordered_and_parallel() {
  // expected-error @below {{'kernel.fused' op cannot be both ordered and parallel}}
  kernel.fused 4 {ordered = true, parallel = 1, rank = 1} (%i) {
  }
  return
}

// -----

func.func @more_shared_axes_than_it_has() {
  // expected-error @below {{cannot share 2 of its 1 axes among threads}}
  kernel.fused 4 {parallel = 2, rank = 1} (%i) {
  }
  return
}

// -----

func.func @scratch_in_an_inner_loop() {
  kernel.fused 2 {rank = 1} (%i) {
    kernel.for_each 4 (%j) {
      // expected-error @below {{'kernel.scratch' op must stand directly in a kernel.fused}}
      %row = kernel.scratch 4 : tensor<4xf32>
    }
  }
  return
}

// -----

func.func @scratch_that_grows() {
  kernel.fused 2 {rank = 1} (%i) {
    // expected-error @below {{'kernel.scratch' op needs sizes from outside its kernel}}
    %row = kernel.scratch %i : tensor<?xf32>
  }
  return
}
