// RUN: opt-tool %s --split-input-file --verify-diagnostics

// Schedules, chunks and assumptions that the code generator could not obey.

func.func @lanes_of_a_serial_loop() {
  // expected-error @below {{has lanes only as a vector loop}}
  loop.for %i = 0 to 8 {schedule = {lanes = [4, 1]}} { }
  return
}

// -----

func.func @stages_that_leave_indices() {
  // expected-error @below {{needs lanes that fall in powers of two to 1}}
  loop.for %i = 0 to 8 {schedule = {lanes = [8, 4]}, vector = true} { }
  return
}

// -----

func.func @stages_that_rise() {
  // expected-error @below {{needs lanes that fall in powers of two to 1}}
  loop.for %i = 0 to 8 {schedule = {lanes = [4, 8, 1]}, vector = true} { }
  return
}

// -----

func.func @three_lanes() {
  // expected-error @below {{needs lanes that fall in powers of two to 1}}
  loop.for %i = 0 to 8 {schedule = {lanes = [3, 1]}, vector = true} { }
  return
}

// -----

func.func @too_many_copies() {
  // expected-error @below {{needs the counts of its schedule to be from 1 to 32}}
  loop.for %i = 0 to 99 {schedule = {unroll = [99]}} { }
  return
}

// -----

func.func @interleaved_vector_loop() {
  // expected-error @below {{is interleaved only as a serial loop}}
  loop.for %i = 0 to 8 {schedule = {interleave = [2]}, vector = true} { }
  return
}

// -----

func.func @three_partial_results() {
  // expected-error @below {{needs powers of two as its interleave counts}}
  loop.for %i = 0 to 8 {schedule = {interleave = [3]}} { }
  return
}

// -----

func.func @count_without_a_stage() {
  // expected-error @below {{has more interleave or unroll counts than its 1 stages}}
  loop.for %i = 0 to 8 {schedule = {unroll = [2, 2]}} { }
  return
}

// -----

func.func @copies_of_a_nest() {
  // expected-error @below {{is interleaved or unrolled only if it holds no region}}
  loop.for %i = 0 to 2 {schedule = {unroll = [2]}} {
    loop.for %j = 0 to 2 { }
  }
  return
}

// -----

func.func @unknown_entry() {
  // expected-error @below {{attribute 'schedule' must be a dictionary}}
  loop.for %i = 0 to 8 {schedule = {width = 4}} { }
  return
}

// -----

func.func @chunk_of_another_type(%x: tensor<f32>) {
  // expected-error @below {{needs tensor<f32> as a result, not tensor<i64>}}
  %y = loop.chunk : tensor<i64> { core.yield %x }
  return
}

// -----

func.func @chunk_without_its_result(%x: tensor<f32>) {
  // expected-error @below {{should have 1 results}}
  loop.chunk { core.yield %x }
  return
}

// -----

func.func @chunk_that_fails() {
  // expected-error @below {{needs a region that ends in a yield}}
  loop.chunk { core.fail {message = "no"} }
  return
}

// -----

func.func @chunk_of_a_vector(%x: tensor<f32>) {
  %v = loop.splat %x : !loop.vector<f32>
  // expected-error @below {{cannot yield a vector}}
  %w = loop.chunk : !loop.vector<f32> { core.yield %v }
  return
}

// -----

func.func @chunk_in_a_vector_loop() {
  loop.for %i = 0 to 8 {vector = true} {
    // expected-error @below {{cannot be inside a vector loop}}
    loop.chunk { }
  }
  return
}

// -----

func.func @assumption_without_a_loop(%x: tensor<f32>) {
  %v = loop.splat %x : !loop.vector<f32>
  // expected-error @below {{must be inside a vector loop}}
  %w = loop.assume_not_nan %v : !loop.vector<f32>
  return
}

// -----

func.func @assumption_on_integers() {
  %v = loop.lanes : !loop.vector<i64>
  // expected-error @below {{takes a vector of floats, not !loop.vector<i64>}}
  %w = loop.assume_not_nan %v : !loop.vector<i64>
  return
}
