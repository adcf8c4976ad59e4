// RUN: tenon run %s --input 'input0=[3, -1, -3, 2, 1]' | FileCheck %s
// RUN: tenon run %s --input 'input0=[7, -1, 0, 9, -7, 3, 1, -8, 2, 7, -3]' | FileCheck %s --check-prefix=LONGER
// RUN: opt-tool %s --legalize | FileCheck %s --check-prefix=NETWORK

// It is a loop of exchanges on vectors: no tensor has an element for each pair.
// NETWORK-NOT: tensor<?x?x
// NETWORK: core.while
// NETWORK-NOT: tensor<?x?x
// LONGER: [0, -1, 1, 2, 3, -3, 7, -7, 7, -8, 9]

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
