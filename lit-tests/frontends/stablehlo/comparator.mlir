// RUN: tenon run %s --input 'input0=[3, -1, -3, 2, 1]' | FileCheck %s

// A comparator that JAX never writes, by magnitude. Ties keep their order.
// CHECK: [-1, 1, 2, 3, -3]
func.func @main(%x: tensor<?xi32>) -> tensor<?xi32> {
  %y = "stablehlo.sort"(%x) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %m = "stablehlo.abs"(%a) : (tensor<i32>) -> tensor<i32>
    %n = "stablehlo.abs"(%b) : (tensor<i32>) -> tensor<i32>
    %less = "stablehlo.compare"(%m, %n) {comparison_direction = "LT"} : (tensor<i32>, tensor<i32>) -> tensor<i1>
    "stablehlo.Yield"(%less) : (tensor<i1>) -> ()
  }) {dimension = 0} : (tensor<?xi32>) -> tensor<?xi32>
  return %y : tensor<?xi32>
}
