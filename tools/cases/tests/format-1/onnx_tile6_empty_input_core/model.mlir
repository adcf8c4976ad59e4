module attributes {onnx.opset = 6, tenon.format = 1} {
  func.func @main(%arg0: tensor<?x?xi64, #core.dims<"s0", "s1">>) -> tensor<?x?xi64, #core.dims<"s2", "s3">> attributes {inputs = ["x"], outputs = ["y"]} {
    %c2_i64 = core.constant {value = dense<2> : tensor<i64>} : tensor<i64>
    %c3_i64 = core.constant {value = dense<3> : tensor<i64>} : tensor<i64>
    %0 = core.tile %arg0, %c3_i64, %c2_i64 : tensor<?x?xi64, #core.dims<"s2", "s3">> loc("y"("onnx.Tile"))
    return %0 : tensor<?x?xi64, #core.dims<"s2", "s3">>
  }
}
