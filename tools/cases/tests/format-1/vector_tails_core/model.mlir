module attributes {onnx.opset = 18, tenon.format = 1} {
  func.func @main(%arg0: tensor<?xf32, #core.dims<"s0">>, %arg1: tensor<?xi32, #core.dims<"s1">>, %arg2: tensor<?xi32, #core.dims<"s2">>) -> (tensor<?xf32, #core.dims<"s0">>, tensor<f32>, tensor<f32>, tensor<?xi32, #core.dims<"s3">>) attributes {inputs = ["x", "a", "b"], outputs = ["y", "total", "top", "q"]} {
    %0 = core.constant {value = dense<1.0> : tensor<f32>} : tensor<f32>
    %c1_i64 = core.constant {value = dense<1> : tensor<i64>} : tensor<i64>
    %1 = core.dim %arg0 {axis = 0} : tensor<i64>
    %2 = core.dim %arg1 {axis = 0} : tensor<i64>
    %3 = core.dim %arg2 {axis = 0} : tensor<i64>
    %4 = core.exp %arg0 : tensor<?xf32, #core.dims<"s0">> loc("e"("onnx.Exp"))
    %5 = core.reduce %4 {axes = [0], combine = "add"} : tensor<f32> loc("total"("onnx.ReduceSum"))
    %6 = core.sigmoid %arg0 : tensor<?xf32, #core.dims<"s0">> loc("gate"("onnx.Sigmoid"))
    %7 = core.mul %arg0, %6 : tensor<?xf32, #core.dims<"s0">> loc("product"("onnx.Mul"))
    %8 = core.broadcast %0, %1 : tensor<?xf32, #core.dims<"s0">> loc("y"("onnx.Add"))
    %9 = core.add %7, %8 : tensor<?xf32, #core.dims<"s0">> loc("y"("onnx.Add"))
    %10 = core.neg %4 : tensor<?xf32, #core.dims<"s0">> loc("negative"("onnx.Neg"))
    %11 = core.reduce %10 {axes = [0], combine = "max"} : tensor<f32> loc("top"("onnx.ReduceMax"))
    %12 = core.eq %2, %c1_i64 : tensor<i1> loc("q"("onnx.Div"))
    %13 = core.select %12, %3, %2 : tensor<i64> loc("q"("onnx.Div"))
    %14 = core.eq %2, %13 : tensor<i1> loc("q"("onnx.Div"))
    %15 = core.or %12, %14 : tensor<i1> loc("q"("onnx.Div"))
    core.check %15, %2, %13 {message = "cannot broadcast an extent of {} to {}"} loc("q"("onnx.Div"))
    %16 = core.broadcast %arg1, %13 : tensor<?xi32, #core.dims<"s3">> loc("q"("onnx.Div"))
    %17 = core.eq %3, %c1_i64 : tensor<i1> loc("q"("onnx.Div"))
    %18 = core.eq %3, %13 : tensor<i1> loc("q"("onnx.Div"))
    %19 = core.or %17, %18 : tensor<i1> loc("q"("onnx.Div"))
    core.check %19, %3, %13 {message = "cannot broadcast an extent of {} to {}"} loc("q"("onnx.Div"))
    %20 = core.broadcast %arg2, %13 : tensor<?xi32, #core.dims<"s3">> loc("q"("onnx.Div"))
    %21 = core.div %16, %20 : tensor<?xi32, #core.dims<"s3">> loc("q"("onnx.Div"))
    return %9, %5, %11, %21 : tensor<?xf32, #core.dims<"s0">>, tensor<f32>, tensor<f32>, tensor<?xi32, #core.dims<"s3">>
  }
}
