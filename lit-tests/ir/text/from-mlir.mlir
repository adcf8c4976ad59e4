// What mlir-opt prints reads back: properties, aliases on both sides, typed integers, packed booleans.
// RUN: opt-tool %s | FileCheck %s
// RUN: opt-tool %s --mlir-print-op-generic | opt-tool | FileCheck %s

// CHECK: module attributes {onnx.opset = 17, tenon.format = 2} {
// CHECK-NEXT: func.func @main(%arg0: tensor<!tf.variant>) -> tensor<!tf.variant> attributes {inputs = ["x"]} {
// CHECK-NEXT: "tf.Sample"() {
// CHECK-SAME: flags = dense<[true, false, true, true, true, true, true, true, true]> : tensor<9xi1>,
// CHECK-SAME: floats = [1.0 : f32, 0.1 : f32, 0.1 : f64, 0x7FF8000000000001 : f64],
// CHECK-SAME: nibbles = dense<[-1, 2]> : tensor<2xi4>,
// CHECK-SAME: ones = dense<1.0> : tensor<3xf32>,
// CHECK-SAME: sizes = [1, 2],
// CHECK-SAME: words = dense<["a>", "b"]> : tensor<2x!tf.string>} : () -> () loc("é"("tf.Add"))
// CHECK-NEXT: %0 = func.call @same(%arg0) : (tensor<!tf.variant>) -> tensor<!tf.variant>{{$}}
// CHECK: func.func private @same
!list = tensor<*x!tf.variant>
#ones = dense<"0x0000803F"> : tensor<3xf32>
#loc = loc("old.mlir":3:14)
"builtin.module"() ({
  "func.func"() <{arg_attrs = [{a.b}], function_type = (!list) -> !list, sym_name = "main"}> ({
  ^bb0(%arg0: !list loc("old.mlir":3:14)):
    "tf.Sample"() <{sizes = array<i64: 1, 2>}> {
      flags = dense<"0xFD01"> : tensor<9xi1>,
      floats = [1.000000e+00, 1.000000e-01 : f32, 1.000000e-01, 0x7FF8000000000001 : f64],
      nibbles = dense<"0x0F02"> : tensor<2xi4>,
      ones = #ones,
      words = dense<["a>", "b"]> : tensor<2x!tf.string>
    } : () -> () loc(#loc2)
    %0 = "func.call"(%arg0) <{callee = @same}> : (!list) -> !list loc(callsite(#loc at fused[#loc, unknown]))
    "func.return"(%0) : (!list) -> () loc(unknown)
  }) {inputs = ["x"]} : () -> () loc(#loc)
  func.func private @same(%arg0: !list {a.b}) -> (!list {a.b}) {
    return %arg0 : !list
  }
}) {onnx.opset = 17 : i64} : () -> () loc(#loc)
#loc1 = loc("tf.Add")
#loc2 = loc("\C3\A9"(#loc1))
