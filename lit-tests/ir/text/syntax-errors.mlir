// RUN: opt-tool %s --split-input-file --verify-diagnostics

func.func @undefined() {
  return %x : tensor<f32> // expected-error {{use of undefined value %x}}
}

// -----

func.func @twice(%x: tensor<f32>) {
  %x = core.neg %x : tensor<f32> // expected-error {{redefinition of value %x}}
  return
}

// -----

func.func @out_of_scope(%c: tensor<i1>) {
  core.if %c {
    %inner = core.not %c : tensor<i1>
    core.yield
  } {
    core.yield %inner // expected-error {{use of undefined value %inner}}
  }
  return
}

// -----

func.func @dispatch_captures_nothing(%x: tensor<f32>) {
  core.dispatch {keys = []} {
    return %x : tensor<f32> // expected-error {{use of undefined value %x}}
  }
  return
}

// -----

func.func @no_such_result(%x: tensor<f32>) {
  return %x#1 : tensor<f32> // expected-error {{%x has no result #1}}
}

// -----

func.func @wrong_operand_type(%x: tensor<f32>) {
  // expected-error @+1 {{'tf.Neg' op operand #0 has type tensor<f32>, not tensor<i32>}}
  %y = "tf.Neg"(%x) : (tensor<i32>) -> tensor<i32>
  return
}

// -----

func.func @too_many_names(%x: tensor<f32>) {
  %y:2 = core.neg %x : tensor<f32> // expected-error {{has 1 results, but names for 2}}
  return
}

// -----

func.func @unknown_op(%x: tensor<f32>) {
  %y = core.frobnicate %x : tensor<f32> // expected-error {{'core.frobnicate' op is not an op of its dialect}}
  return
}

// -----

func.func @short_source_op(%x: tensor<f32>) {
  %y = tf.Neg %x : tensor<f32> // expected-error {{'tf.Neg' has no short form}}
  return
}

// -----

func.func @missing_attribute(%x: tensor<2xf32>) {
  %y = core.dim %x : tensor<i64> // expected-error {{attribute 'axis' must be a non-negative integer}}
  return
}

// -----

func.func @two_blocks() {
  "tf.Yield"() : () -> ()
^bb1: // expected-error {{a region has only one block}}
  return
}

// -----

func.func @same() { return }
func.func @same() { return } // expected-error {{redefinition of function @same}}

// -----

func.func @scalar(%x: f32) { return } // expected-error {{a scalar's type is spelled tensor<f32>}}

// -----

func.func @huge(%x: tensor<99999999999999999999xf32>) { return } // expected-error {{an extent is too large}}

// -----

func.func @symbols(%x: tensor<?x4xf32, #core.dims<"s0", 5>>) { return } // expected-error {{do not match the shape}}

// -----

#ragged = dense<[[1, 2], [3]]> : tensor<2x2xi32> // expected-error {{this list has 1 items, but the type says 2}}

// -----

#wide = dense<300> : tensor<i8> // expected-error {{300 is out of range for i8}}

// -----

#short = dense<"0x0000803F0000"> : tensor<2xf32> // expected-error {{8 bytes, but has 6}}

// -----

#dynamic = dense<1.0> : tensor<?xf32> // expected-error {{a constant needs a tensor type of static shape}}

// -----

#elided = dense_resource<__elided__> : tensor<9xf32> // expected-error {{the contents of this constant were left out}}

// -----

#twice = {a = 1, a = 2} // expected-error {{attribute 'a' is given twice}}

// -----

// expected-error @below {{this text has format 3, and needs a newer Tenon}}
module attributes {tenon.format = 3} {
  whatever it may hold
}

// -----

func.func @misspelt(%x: tensor<f32>) {
  %y = core.sqrtf %x : tensor<f32> // expected-error {{did you mean 'core.sqrt'?}}
  return
}

// -----

func.func @mirrored(%x: tensor<f32>) {
  %y = core.gt %x, %x : tensor<i1> // expected-error {{use 'core.lt' with the operands swapped}}
  return
}
