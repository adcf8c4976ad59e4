// MLIR checks func.call and func.return more strictly than Tenon. Where it would refuse one, a stand-in prints.
// RUN: opt-tool %s --mlir-print-op-generic | FileCheck %s
// RUN: opt-tool %s --mlir-print-op-generic | opt-tool | FileCheck %s --check-prefix=BACK --implicit-check-not=core.call \
// RUN:   --implicit-check-not=core.return

// CHECK: "builtin.module"() ({
// CHECK: "func.func"() <{function_type = (tensor<?xf32>) -> tensor<?xf32>, sym_name = "exact"}> ({
// CHECK-NEXT: ^bb0(%arg0: tensor<?xf32>):
// CHECK-NEXT: %0 = "core.neg"(%arg0) : (tensor<?xf32>) -> tensor<?xf32>
// CHECK-NEXT: "func.return"(%0)
// BACK: %0 = core.neg %arg0 : tensor<?xf32>
func.func @exact(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = core.neg %x : tensor<?xf32>
  return %y : tensor<?xf32>
}

// CHECK-LABEL: sym_name = "knows_more"
// CHECK: "core.call"(%arg0) {callee = @exact}
// CHECK-NEXT: "func.call"(%0) {callee = @exact}
// CHECK-NEXT: "core.return"(%arg0)
// BACK-COUNT-2: func.call @exact
func.func @knows_more(%x: tensor<4xf32>) -> tensor<?xf32> {
  %y = func.call @exact(%x) : (tensor<4xf32>) -> tensor<?xf32>
  %z = func.call @exact(%y) : (tensor<?xf32>) -> tensor<?xf32>
  return %x : tensor<4xf32>
}

// CHECK-LABEL: sym_name = "dispatches"
// CHECK: "core.dispatch"(%arg0) ({
// CHECK-NEXT: ^bb0(%arg1: tensor<*xf32>):
// CHECK-NEXT: "core.return"(%arg1)
// CHECK-NEXT: }) {keys = ["rank"]}
// BACK: core.dispatch %arg0 {keys = ["rank"]} : tensor<*xf32> (%arg1: tensor<*xf32>) {
func.func @dispatches(%x: tensor<*xf32>) -> tensor<*xf32> {
  %y = core.dispatch %x {keys = ["rank"]} : tensor<*xf32> (%inner: tensor<*xf32>) {
    return %inner : tensor<*xf32>
  }
  return %y : tensor<*xf32>
}
