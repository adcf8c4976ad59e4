// RUN: opt-tool %s --split-input-file --verify-diagnostics --legalize | FileCheck %s

// Shape, Gather and Concat become scalars, and the reshape is seen to need no check.
// CHECK-LABEL: func.func @shape_arithmetic
// CHECK-SAME: -> tensor<?x2x3xf32, #core.dims<"s0", 2, 3>>
// CHECK: %[[ROWS:[0-9]+]] = core.dim %arg0 {axis = 0}
// CHECK-NEXT: core.reshape %arg0, %[[ROWS]], 2, 3
// CHECK-NEXT: return
func.func @shape_arithmetic(%x: tensor<?x6xf32>) -> tensor<*xf32> {
  %first = "onnx.Constant"() {value = dense<[0]> : tensor<1xi64>} : () -> tensor<1xi64>
  %rest = "onnx.Constant"() {value = dense<[2, -1]> : tensor<2xi64>} : () -> tensor<2xi64>
  %shape = "onnx.Shape"(%x) : (tensor<?x6xf32>) -> !core.any
  %rows = "onnx.Gather"(%shape, %first) : (!core.any, tensor<1xi64>) -> !core.any
  %sizes = "onnx.Concat"(%rows, %rest) {axis = 0} : (!core.any, tensor<2xi64>) -> !core.any
  %y = "onnx.Reshape"(%x, %sizes) : (tensor<?x6xf32>, !core.any) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// -----

// Text proves no equality, even of core ops: the guard is put back.
// CHECK-LABEL: func.func @guards_are_explicit
// CHECK: core.eq
// CHECK-NEXT: core.check
// CHECK-NEXT: core.add
func.func @guards_are_explicit(%x: tensor<?xf32, #core.dims<"s0">>, %y: tensor<?xf32, #core.dims<"s0">>) -> tensor<?xf32> {
  %z = core.add %x, %y : tensor<?xf32>
  return %z : tensor<?xf32>
}

// -----

// What depends on the axes waits for them. The other op does not.
// CHECK-LABEL: func.func @axes_are_an_input
// CHECK: core.abs
// CHECK: core.dispatch {{.*}}{keys = ["rank", "value"]}
// CHECK: "onnx.Unsqueeze"
// CHECK: "onnx.Neg"
func.func @axes_are_an_input(%x: tensor<4xf32>, %axes: tensor<1xi64>) -> (tensor<*xf32>, tensor<*xf32>) {
  %wider = "onnx.Unsqueeze"(%x, %axes) : (tensor<4xf32>, tensor<1xi64>) -> tensor<*xf32>
  %y = "onnx.Neg"(%wider) : (tensor<*xf32>) -> tensor<*xf32>
  %z = "onnx.Abs"(%x) : (tensor<4xf32>) -> tensor<*xf32>
  return %y, %z : tensor<*xf32>, tensor<*xf32>
}

// -----

// CHECK-LABEL: func.func @invalid_only_if_it_runs
// CHECK: core.if
// CHECK-NEXT: core.fail {message = "cannot broadcast an extent of 3 to 4"}
func.func @invalid_only_if_it_runs(%c: tensor<i1>, %x: tensor<4xf32>, %y: tensor<3xf32>) -> tensor<*xf32> {
  %z = "onnx.If"(%c) ({
    %sum = "onnx.Add"(%x, %y) : (tensor<4xf32>, tensor<3xf32>) -> tensor<*xf32>
    "onnx.Yield"(%sum) : (tensor<*xf32>) -> ()
  }, {
    "onnx.Yield"(%x) : (tensor<4xf32>) -> ()
  }) : (tensor<i1>) -> tensor<*xf32>
  return %z : tensor<*xf32>
}

// -----

func.func @invalid(%x: tensor<4xf32>, %y: tensor<3xf32>) -> tensor<*xf32> {
  // expected-error @+1 {{cannot broadcast an extent of 3 to 4}}
  %z = "onnx.Add"(%x, %y) : (tensor<4xf32>, tensor<3xf32>) -> tensor<*xf32>
  return %z : tensor<*xf32>
}

// -----

func.func @unknown(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{the operator onnx.Fancy is not supported}}
  %y = "onnx.Fancy"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @endless(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{@endless calls itself}}
  %y = func.call @endless(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

// A core op waits for a rank as a source op does.
// CHECK-LABEL: func.func @core_op_waits
// CHECK: core.dispatch
// CHECK: core.neg
func.func @core_op_waits(%x: tensor<*xf32>) -> tensor<*xf32> {
  %same = "onnx.Identity"(%x) : (tensor<*xf32>) -> tensor<*xf32>
  %y = core.neg %same : tensor<*xf32>
  return %y : tensor<*xf32>
}

// -----

// expected-error @+1 {{has a result of type tensor<2x!onnx.string>, which is not supported}}
func.func @strings_pass_through(%x: tensor<2x!onnx.string>) -> tensor<2x!onnx.string> {
  %y = "onnx.Identity"(%x) : (tensor<2x!onnx.string>) -> tensor<2x!onnx.string>
  return %y : tensor<2x!onnx.string>
}
