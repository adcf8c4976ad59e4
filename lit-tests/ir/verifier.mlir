// RUN: opt-tool %s --split-input-file --verify-diagnostics

// expected-error @below {{has a region with no terminator}}
func.func @no_terminator(%x: tensor<f32>) {
  %y = core.neg %x : tensor<f32>
}

// -----

func.func @early_return() {
  // expected-error @below {{must end its region}}
  return
  return
}

// -----

func.func @yield_in_a_function() {
  // expected-error @below {{cannot end a function}}
  core.yield
}

// -----

func.func @return_in_a_branch(%c: tensor<i1>) {
  core.if %c {
    // expected-error @below {{cannot end core.if}}
    return
  } {
    core.yield
  }
  return
}

// -----

func.func @wrong_return(%x: tensor<f32>) -> tensor<i32> {
  // expected-error @below {{has tensor<f32> where the function's results have tensor<i32>}}
  return %x : tensor<f32>
}

// -----

func.func @operand_count(%x: tensor<f32>) {
  // expected-error @below {{does not take 1 operands}}
  %y = core.add %x : tensor<f32>
  return
}

// -----

func.func @element_types(%x: tensor<f32>, %n: tensor<i32>) {
  // expected-error @below {{element types of tensor<f32> and tensor<i32> differ}}
  %y = core.add %x, %n : tensor<f32>
  return
}

// -----

func.func @no_implicit_broadcast(%x: tensor<4xf32>, %y: tensor<1xf32>) {
  // expected-error @below {{differ in an extent: 4 and 1}}
  %z = core.add %x, %y : tensor<4xf32>
  return
}

// -----

func.func @outside_its_domain(%n: tensor<i32>) {
  // expected-error @below {{exp is not defined for i32}}
  %y = core.exp %n : tensor<i32>
  return
}

// -----

func.func @result_type(%x: tensor<2x3xf32>) {
  // expected-error @below {{have tensor<3x2xf32>}}
  %y = core.transpose %x {perm = [1, 0]} : tensor<2x3xf32>
  return
}

// -----

func.func @permutation(%x: tensor<2x3xf32>) {
  // expected-error @below {{is not a permutation}}
  %y = core.transpose %x {perm = [1, 1]} : tensor<3x3xf32>
  return
}

// -----

func.func @unranked(%x: tensor<*xf32>) {
  // expected-error @below {{needs an operand of known rank}}
  %y = core.neg %x : tensor<*xf32>
  return
}

// -----

func.func @condition(%n: tensor<i64>) {
  // expected-error @below {{takes one boolean scalar}}
  core.if %n {
    core.yield
  } {
    core.yield
  }
  return
}

// -----

func.func @one_branch(%c: tensor<i1>) {
  // expected-error @below {{needs two regions}}
  "core.if"(%c) ({
    core.yield
  }) : (tensor<i1>) -> ()
  return
}

// -----

func.func @branches_disagree(%c: tensor<i1>, %x: tensor<f32>) {
  // expected-error @below {{has tensor<i1> where its results have tensor<f32>}}
  %y = core.if %c : tensor<f32> {
    core.yield %x
  } {
    core.yield %c
  }
  return
}

// -----

func.func @carried_values(%c: tensor<i1>) {
  // expected-error @below {{has 0 values for the carried values}}
  %y = core.while %c : tensor<i1> (%go: tensor<i1>) {
    core.yield %go
  } {
    core.yield %c
  }
  return
}

// -----

func.func @unknown_callee() {
  // expected-error @below {{calls @nobody, which is not defined}}
  func.call @nobody() : () -> ()
  return
}

// -----

func.func @dispatch_keys(%x: tensor<*xf32>) {
  // expected-error @below {{needs one key per operand}}
  core.dispatch %x {keys = []} (%y: tensor<*xf32>) {
    return
  }
  return
}

// -----

func.func @low_level(%m: memref<4xf32>) {
  // expected-error @below {{'loop.load' op}}
  %x = loop.load %m : tensor<f32>
  return
}
