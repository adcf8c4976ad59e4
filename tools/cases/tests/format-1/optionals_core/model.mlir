module attributes {tenon.format = 1} {
  func.func @main(%arg0: tensor<i1>, %arg1: tensor<3xf32>) -> tensor<3xf32> attributes {inputs = ["keep", "x"], outputs = ["y"]} {
    %0 = core.if %arg0 : !core.optional<tensor<3xf32>> {
      %1 = core.optional_some %arg1 : !core.optional<tensor<3xf32>>
      core.yield %1
    } {
      %2 = core.optional_none {of = tensor<3xf32>} : !core.optional<tensor<3xf32>>
      core.yield %2
    }
    %3 = core.optional_is_some %0 : tensor<i1>
    %4 = core.if %3 : tensor<3xf32> {
      %5 = core.optional_get %0 : tensor<3xf32>
      %6 = core.neg %5 : tensor<3xf32>
      core.yield %6
    } {
      core.yield %arg1
    }
    return %4 : tensor<3xf32>
  }
}
