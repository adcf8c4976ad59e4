module attributes {onnx.opset = 18, tenon.format = 1} {
  func.func @main(%arg0: tensor<?x?xi32, #core.dims<"s0", "s1">>, %arg1: tensor<?xi32, #core.dims<"s2">>, %arg2: tensor<?xi32, #core.dims<"s3">>, %arg3: tensor<?x?xi32, #core.dims<"s4", "s5">>, %arg4: tensor<?x?xi64, #core.dims<"s6", "s7">>, %arg5: tensor<?xi64, #core.dims<"s8">>, %arg6: tensor<?xi64, #core.dims<"s9">>, %arg7: tensor<?x?xi64, #core.dims<"s10", "s11">>) -> (tensor<?xi32, #core.dims<"s0">>, tensor<?xi32, #core.dims<"s1">>, tensor<?xi32, #core.dims<"s12">>, tensor<?xi32, #core.dims<"s12">>, tensor<1x?xi32, #core.dims<1, "s5">>, tensor<?xi64, #core.dims<"s6">>, tensor<?xi64, #core.dims<"s7">>, tensor<?xi64, #core.dims<"s13">>, tensor<?xi64, #core.dims<"s13">>, tensor<1x?xi64, #core.dims<1, "s11">>) attributes {inputs = ["x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7"], outputs = ["ReduceSum0_0", "ReduceProd1_0", "Div2_0", "Pow4_0", "ReduceProd5_0", "ReduceSum6_0", "ReduceProd7_0", "Div8_0", "Pow10_0", "ReduceProd11_0"]} {
    %c1_i64 = core.constant {value = dense<1> : tensor<i64>} : tensor<i64>
    %0 = core.dim %arg1 {axis = 0} : tensor<i64>
    %1 = core.dim %arg2 {axis = 0} : tensor<i64>
    %2 = core.dim %arg3 {axis = 1} : tensor<i64>
    %3 = core.dim %arg5 {axis = 0} : tensor<i64>
    %4 = core.dim %arg6 {axis = 0} : tensor<i64>
    %5 = core.dim %arg7 {axis = 1} : tensor<i64>
    %6 = core.reduce %arg0 {axes = [1], combine = "add"} : tensor<?xi32, #core.dims<"s0">> loc("ReduceSum0_0"("onnx.ReduceSum"))
    %7 = core.reduce %arg0 {axes = [0], combine = "mul"} : tensor<?xi32, #core.dims<"s1">> loc("ReduceProd1_0"("onnx.ReduceProd"))
    %8 = core.eq %0, %c1_i64 : tensor<i1> loc("Div2_0"("onnx.Div"))
    %9 = core.select %8, %1, %0 : tensor<i64> loc("Div2_0"("onnx.Div"))
    %10 = core.eq %0, %9 : tensor<i1> loc("Div2_0"("onnx.Div"))
    %11 = core.or %8, %10 : tensor<i1> loc("Div2_0"("onnx.Div"))
    core.check %11, %0, %9 {message = "cannot broadcast an extent of {} to {}"} loc("Div2_0"("onnx.Div"))
    %12 = core.broadcast %arg1, %9 : tensor<?xi32, #core.dims<"s12">> loc("Div2_0"("onnx.Div"))
    %13 = core.eq %1, %c1_i64 : tensor<i1> loc("Div2_0"("onnx.Div"))
    %14 = core.eq %1, %9 : tensor<i1> loc("Div2_0"("onnx.Div"))
    %15 = core.or %13, %14 : tensor<i1> loc("Div2_0"("onnx.Div"))
    core.check %15, %1, %9 {message = "cannot broadcast an extent of {} to {}"} loc("Div2_0"("onnx.Div"))
    %16 = core.broadcast %arg2, %9 : tensor<?xi32, #core.dims<"s12">> loc("Div2_0"("onnx.Div"))
    %17 = core.div %12, %16 : tensor<?xi32, #core.dims<"s12">> loc("Div2_0"("onnx.Div"))
    %18 = core.abs %arg2 : tensor<?xi32, #core.dims<"s3">> loc("Abs3_0"("onnx.Abs"))
    %19 = core.broadcast %18, %9 : tensor<?xi32, #core.dims<"s12">> loc("Pow4_0"("onnx.Pow"))
    %20 = core.pow %12, %19 : tensor<?xi32, #core.dims<"s12">> loc("Pow4_0"("onnx.Pow"))
    %21 = core.reduce %arg3 {axes = [0], combine = "mul"} : tensor<?xi32, #core.dims<"s5">> loc("ReduceProd5_0"("onnx.ReduceProd"))
    %22 = core.reshape %21, %c1_i64, %2 : tensor<1x?xi32, #core.dims<1, "s5">> loc("ReduceProd5_0"("onnx.ReduceProd"))
    %23 = core.reduce %arg4 {axes = [1], combine = "add"} : tensor<?xi64, #core.dims<"s6">> loc("ReduceSum6_0"("onnx.ReduceSum"))
    %24 = core.reduce %arg4 {axes = [0], combine = "mul"} : tensor<?xi64, #core.dims<"s7">> loc("ReduceProd7_0"("onnx.ReduceProd"))
    %25 = core.eq %3, %c1_i64 : tensor<i1> loc("Div8_0"("onnx.Div"))
    %26 = core.select %25, %4, %3 : tensor<i64> loc("Div8_0"("onnx.Div"))
    %27 = core.eq %3, %26 : tensor<i1> loc("Div8_0"("onnx.Div"))
    %28 = core.or %25, %27 : tensor<i1> loc("Div8_0"("onnx.Div"))
    core.check %28, %3, %26 {message = "cannot broadcast an extent of {} to {}"} loc("Div8_0"("onnx.Div"))
    %29 = core.broadcast %arg5, %26 : tensor<?xi64, #core.dims<"s13">> loc("Div8_0"("onnx.Div"))
    %30 = core.eq %4, %c1_i64 : tensor<i1> loc("Div8_0"("onnx.Div"))
    %31 = core.eq %4, %26 : tensor<i1> loc("Div8_0"("onnx.Div"))
    %32 = core.or %30, %31 : tensor<i1> loc("Div8_0"("onnx.Div"))
    core.check %32, %4, %26 {message = "cannot broadcast an extent of {} to {}"} loc("Div8_0"("onnx.Div"))
    %33 = core.broadcast %arg6, %26 : tensor<?xi64, #core.dims<"s13">> loc("Div8_0"("onnx.Div"))
    %34 = core.div %29, %33 : tensor<?xi64, #core.dims<"s13">> loc("Div8_0"("onnx.Div"))
    %35 = core.abs %arg6 : tensor<?xi64, #core.dims<"s9">> loc("Abs9_0"("onnx.Abs"))
    %36 = core.broadcast %35, %26 : tensor<?xi64, #core.dims<"s13">> loc("Pow10_0"("onnx.Pow"))
    %37 = core.pow %29, %36 : tensor<?xi64, #core.dims<"s13">> loc("Pow10_0"("onnx.Pow"))
    %38 = core.reduce %arg7 {axes = [0], combine = "mul"} : tensor<?xi64, #core.dims<"s11">> loc("ReduceProd11_0"("onnx.ReduceProd"))
    %39 = core.reshape %38, %c1_i64, %5 : tensor<1x?xi64, #core.dims<1, "s11">> loc("ReduceProd11_0"("onnx.ReduceProd"))
    return %6, %7, %17, %20, %22, %23, %24, %34, %37, %39 : tensor<?xi32, #core.dims<"s0">>, tensor<?xi32, #core.dims<"s1">>, tensor<?xi32, #core.dims<"s12">>, tensor<?xi32, #core.dims<"s12">>, tensor<1x?xi32, #core.dims<1, "s5">>, tensor<?xi64, #core.dims<"s6">>, tensor<?xi64, #core.dims<"s7">>, tensor<?xi64, #core.dims<"s13">>, tensor<?xi64, #core.dims<"s13">>, tensor<1x?xi64, #core.dims<1, "s11">>
  }
}
