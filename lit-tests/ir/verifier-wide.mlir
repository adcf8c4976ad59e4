// RUN: opt-tool %s --split-input-file --verify-diagnostics

// Wide regions that their back end could not compile.

func.func @routine(%x: tensor<f32>) attributes {tenon.level = "loop"} {
  // expected-error @below {{cannot be compiled: it calls the runtime for exp of f32}}
  loop.wide {isa = "avx512"} {
    %y = core.exp %x : tensor<f32>
  }
  return
}

// -----

func.func @instruction_of_avx512(%x: tensor<f32>) attributes {tenon.level = "loop"} {
  // expected-error @below {{cannot be compiled: it holds a 'loop.ldexp'}}
  loop.wide {isa = "avx2"} {
    %y = loop.ldexp %x, %x : tensor<f32>
  }
  return
}

// -----

func.func @vector_without_lanes(%x: tensor<f32>) attributes {tenon.level = "loop"} {
  // expected-error @below {{a vector comes from outside its vector loop}}
  loop.wide {isa = "avx2"} {
    %v = loop.splat %x : !loop.vector<f32>
  }
  return
}

// -----

func.func @fma_for_cranelift(%x: tensor<f32>) attributes {tenon.level = "loop"} {
  // expected-error @below {{must be inside a 'loop.wide'}}
  %y = loop.fma %x, %x, %x : tensor<f32>
  return
}

// -----

func.func @mask_for_cranelift() {
  // expected-error @below {{has a masked tail only as a vector loop in a 'loop.wide'}}
  loop.for %i = 0 to 8 {schedule = {masked_tail = 4}, vector = true} { }
  return
}

// -----

func.func @mask_of_two_registers(%x: memref<?xf64>) {
  loop.wide {isa = "avx2"} {
    // expected-error @below {{needs a power of two up to 4 as its masked tail}}
    loop.for %i = 0 to 8 {schedule = {masked_tail = 8}, vector = true} {
      %v = loop.load %x, %i, 1 : !loop.vector<f64>
    }
  }
  return
}

// -----

func.func @masked_stride(%x: memref<?xf32>) {
  loop.wide {isa = "avx512"} {
    // expected-error @below {{has a load or a store that takes no mask}}
    loop.for %i = 0 to 8 {schedule = {masked_tail = 8}, vector = true} {
      %v = loop.load %x, %i, 2 : !loop.vector<f32>
    }
  }
  return
}
