module attributes {onnx.opset = 17, tenon.format = 1} {
  func.func @main(%arg0: tensor<?xf32, #core.dims<"s0">>) -> tensor<?xf32, #core.dims<"s0">> attributes {inputs = ["x"], outputs = ["y"]} {
    %0 = core.sin %arg0 : tensor<?xf32, #core.dims<"s0">> loc("wave"("onnx.Sin"))
    %1 = core.mul %0, %0 : tensor<?xf32, #core.dims<"s0">> loc("squared"("onnx.Mul"))
    %2 = core.sub %1, %0 : tensor<?xf32, #core.dims<"s0">> loc("y"("onnx.Sub"))
    return %2 : tensor<?xf32, #core.dims<"s0">>
  }
}
