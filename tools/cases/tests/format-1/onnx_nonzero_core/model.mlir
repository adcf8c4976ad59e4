module attributes {onnx.opset = 13, tenon.format = 1} {
  func.func @main(%arg0: tensor<?x?xf32, #core.dims<"s0", "s1">>) -> (tensor<2x?xi64, #core.dims<2, "s2">>, tensor<?xf32, #core.dims<"s2">>) attributes {inputs = ["x"], outputs = ["at", "found"]} {
    %c1_i64 = core.constant {value = dense<1> : tensor<i64>} : tensor<i64>
    %c0_i64 = core.constant {value = dense<0> : tensor<i64>} : tensor<i64>
    %0 = core.cast %arg0 {to = i1} : tensor<?x?xi1, #core.dims<"s0", "s1">> loc("at"("onnx.NonZero"))
    %1 = core.nonzero %0 : tensor<?x2xi64, #core.dims<"s2", 2>> loc("at"("onnx.NonZero"))
    %2 = core.dim %1 {axis = 0} : tensor<i64> loc("at"("onnx.NonZero"))
    %3 = core.transpose %1 {perm = [1, 0]} : tensor<2x?xi64, #core.dims<2, "s2">> loc("at"("onnx.NonZero"))
    %4 = core.slice %1, %c0_i64, %c1_i64, %c1_i64 {axis = 1} : tensor<?x1xi64, #core.dims<"s2", 1>> loc("found"("onnx.GatherND"))
    %5 = core.reshape %4, %2 : tensor<?xi64, #core.dims<"s2">> loc("found"("onnx.GatherND"))
    %6 = core.slice %1, %c1_i64, %c1_i64, %c1_i64 {axis = 1} : tensor<?x1xi64, #core.dims<"s2", 1>> loc("found"("onnx.GatherND"))
    %7 = core.reshape %6, %2 : tensor<?xi64, #core.dims<"s2">> loc("found"("onnx.GatherND"))
    %8 = core.gather %arg0, %5, %7 {follows = [-1, -1], wrap = true} : tensor<?xf32, #core.dims<"s2">> loc("found"("onnx.GatherND"))
    return %3, %8 : tensor<2x?xi64, #core.dims<2, "s2">>, tensor<?xf32, #core.dims<"s2">>
  }
}
