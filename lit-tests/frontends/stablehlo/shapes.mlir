// RUN: opt-tool %s --legalize | FileCheck %s

// An extent that goes through i32 and a shape tensor is still the same extent.
// CHECK-LABEL: func.func @symbolic_batch(
// CHECK-NOT: core.pack
// CHECK: core.broadcast {{.*}}#core.dims<"s0", 4>
// CHECK-NEXT: core.add {{.*}}#core.dims<"s0", 4>
func.func @symbolic_batch(%x: tensor<?x4xf32>, %bias: tensor<4xf32>) -> tensor<?x4xf32> {
  %n = "stablehlo.get_dimension_size"(%x) {dimension = 0} : (tensor<?x4xf32>) -> tensor<i32>
  %rows = "stablehlo.reshape"(%n) : (tensor<i32>) -> tensor<1xi32>
  %columns = "stablehlo.constant"() {value = dense<4> : tensor<1xi32>} : () -> tensor<1xi32>
  %shape = "stablehlo.concatenate"(%rows, %columns) {dimension = 0} : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %all = "stablehlo.dynamic_broadcast_in_dim"(%bias, %shape) {broadcast_dimensions = dense<1> : tensor<1xi64>}
    : (tensor<4xf32>, tensor<2xi32>) -> tensor<?x4xf32>
  %y = "stablehlo.add"(%x, %all) : (tensor<?x4xf32>, tensor<?x4xf32>) -> tensor<?x4xf32>
  return %y : tensor<?x4xf32>
}
