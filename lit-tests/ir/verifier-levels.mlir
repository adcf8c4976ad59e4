// RUN: opt-tool %s --split-input-file --verify-diagnostics

// A function holds only the ops and types of its level.

func.func @tensor_op_below_core(%x: tensor<2x2xf32>) attributes {tenon.level = "kernel"} {
  // expected-error @below {{'core.matmul' op does not exist at the kernel level}}
  %y = core.matmul %x, %x : tensor<2x2xf32>
  return
}

// -----

func.func @tensor_among_buffers() attributes {tenon.level = "buffer"} {
  // expected-error @below {{has tensor<2xf32>, which is no type of the buffer level}}
  %y = core.constant dense<1.0> : tensor<2xf32>
  return
}

// -----

func.func @loop_too_early() attributes {tenon.level = "buffer"} {
  // expected-error @below {{'loop.for' op does not exist at the buffer level}}
  loop.for %i = 0 to 4 {
  }
  return
}

// -----

func.func @source_op_in_core() attributes {tenon.level = "core"} {
  // expected-error @below {{'onnx.Constant' op does not exist at the core level}}
  %y = "onnx.Constant"() : () -> tensor<f32>
  return
}

// -----

// expected-error @below {{a level is one of source, core, kernel, uncounted, buffer, loop}}
func.func @unknown_level() attributes {tenon.level = "llvm"} {
  return
}
