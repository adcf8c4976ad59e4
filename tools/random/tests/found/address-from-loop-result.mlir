// A position is computed from the result of a loop, whose scope has closed.
module attributes {tenon.format = 1} {
  func.func @main(%arg0: tensor<?x?xi1>, %arg1: tensor<i64>, %arg2: tensor<8x1xi1>, %arg3: tensor<8x1xi1>) -> tensor<?x?xi1> attributes {inputs = ["x0", "x1", "x2", "x3"], outputs = ["y0"], patterns = [dense<[true, true, false, false, true, true, true, false]> : tensor<8xi1>, dense<1> : tensor<1xi64>, dense<true> : tensor<8xi1>, dense<true> : tensor<8xi1>], shapes = [[8, 1], [], [8, 1], [8, 1]]} {
    %c0_i64 = core.constant dense<0> : tensor<i64>
    %0:3 = core.while %c0_i64, %arg3, %arg0 : tensor<i64>, tensor<?x?xi1>, tensor<?x?xi1> (%arg4: tensor<i64>, %arg5: tensor<?x?xi1>, %arg6: tensor<?x?xi1>) {
      %1 = core.lt %arg4, %arg1 : tensor<i1>
      core.yield %1
    } (%arg7: tensor<i64>, %arg8: tensor<?x?xi1>, %arg9: tensor<?x?xi1>) {
      %c1_i64 = core.constant dense<1> : tensor<i64>
      %2 = core.add %arg7, %c1_i64 : tensor<i64>
      core.yield %2, %arg8, %arg8
    }
    %3 = core.and %arg2, %0#2 : tensor<?x?xi1>
    return %3 : tensor<?x?xi1>
  }
}
