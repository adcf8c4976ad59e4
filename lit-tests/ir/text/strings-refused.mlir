// RUN: opt-tool %s --split-input-file --verify-diagnostics

// No number stands for a string, so no handle can be made up or looked at.
func.func @forged(%x: tensor<2xi64>) -> tensor<2x!core.string> {
  // expected-error @+1 {{cannot convert i64 to !core.string}}
  %y = core.bitcast %x {to = !core.string} : tensor<2x!core.string>
  return %y : tensor<2x!core.string>
}

// -----

func.func @by_handle(%x: tensor<2x!core.string>) -> tensor<2xi1> {
  // expected-error @+1 {{eq is not defined for !core.string}}
  %y = core.eq %x, %x : tensor<2xi1>
  return %y : tensor<2xi1>
}

// -----

func.func @number() -> tensor<!core.string> {
  // expected-error @+1 {{expected a string}}
  %y = core.constant dense<7> : tensor<!core.string>
  return %y : tensor<!core.string>
}
