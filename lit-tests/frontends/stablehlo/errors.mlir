// RUN: opt-tool %s --split-input-file --legalize --verify-diagnostics

func.func @no_implicit_broadcast(%x: tensor<1xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{the operands must have the same shape, but have extents 1 and 4}}
  %z = "stablehlo.add"(%x, %y) : (tensor<1xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %z : tensor<4xf32>
}

// -----

func.func @repeated_axis(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  // expected-error @+1 {{must hold distinct axes below 2}}
  %y = "stablehlo.reverse"(%x) {dimensions = dense<0> : tensor<2xi64>} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}

// -----

func.func @foreign_code(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @+1 {{the custom call "my_kernel" is not supported}}
  %y = "stablehlo.custom_call"(%x) {call_target_name = "my_kernel"} : (tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}
