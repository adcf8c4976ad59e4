module attributes {onnx.opset = 11, tenon.format = 1} {
  func.func @main(%arg0: tensor<?x?x?xf32, #core.dims<"s0", "s1", "s2">>) -> (tensor<?x?x?xf32, #core.dims<"s0", "s1", "s2">>, tensor<?x?x?xf32, #core.dims<"s0", "s1", "s2">>) attributes {inputs = ["x"], outputs = ["p", "logp"]} {
    %c1_i64 = core.constant {value = dense<1> : tensor<i64>} : tensor<i64>
    %0 = core.constant {value = dense<1.0> : tensor<f32>} : tensor<f32>
    %1 = core.constant {value = dense<0.0> : tensor<f32>} : tensor<f32>
    %2 = core.broadcast %0, %c1_i64, %c1_i64 : tensor<1x1xf32>
    %3 = core.dim %arg0 {axis = 0} : tensor<i64>
    %4 = core.dim %arg0 {axis = 1} : tensor<i64>
    %5 = core.dim %arg0 {axis = 2} : tensor<i64>
    %6 = core.mul %4, %5 : tensor<i64> loc("p"("onnx.Softmax"))
    %7 = core.mul %3, %4 : tensor<i64> loc("p"("onnx.Softmax"))
    %8 = core.mul %7, %5 : tensor<i64> loc("p"("onnx.Softmax"))
    %9 = core.reshape %arg0, %3, %6 : tensor<?x?xf32, #core.dims<"s0", "s3">> loc("p"("onnx.Softmax"))
    %10 = core.reduce %9 {axes = [1], combine = "max"} : tensor<?xf32, #core.dims<"s0">> loc("p"("onnx.Softmax"))
    %11 = core.reshape %10, %3, %c1_i64 : tensor<?x1xf32, #core.dims<"s0", 1>> loc("p"("onnx.Softmax"))
    %12 = core.broadcast %11, %3, %6 : tensor<?x?xf32, #core.dims<"s0", "s3">> loc("p"("onnx.Softmax"))
    %13 = core.sub %9, %12 : tensor<?x?xf32, #core.dims<"s0", "s3">> loc("p"("onnx.Softmax"))
    %14 = core.exp %13 : tensor<?x?xf32, #core.dims<"s0", "s3">> loc("p"("onnx.Softmax"))
    %15 = core.reduce %14 {axes = [1], combine = "add"} : tensor<?xf32, #core.dims<"s0">> loc("p"("onnx.Softmax"))
    %16 = core.reshape %15, %3, %c1_i64 : tensor<?x1xf32, #core.dims<"s0", 1>> loc("p"("onnx.Softmax"))
    %17 = core.broadcast %0, %3, %c1_i64 : tensor<?x1xf32, #core.dims<"s0", 1>> loc("p"("onnx.Softmax"))
    %18 = core.div %17, %16 : tensor<?x1xf32, #core.dims<"s0", 1>> loc("p"("onnx.Softmax"))
    %19 = core.broadcast %18, %3, %6 : tensor<?x?xf32, #core.dims<"s0", "s3">> loc("p"("onnx.Softmax"))
    %20 = core.mul %14, %19 : tensor<?x?xf32, #core.dims<"s0", "s3">> loc("p"("onnx.Softmax"))
    %21 = core.reshape %20, %3, %4, %5 : tensor<?x?x?xf32, #core.dims<"s0", "s1", "s2">> loc("p"("onnx.Softmax"))
    %22 = core.reshape %arg0, %c1_i64, %8 : tensor<1x?xf32, #core.dims<1, "s4">> loc("logp"("onnx.LogSoftmax"))
    %23 = core.reduce %22 {axes = [1], combine = "max"} : tensor<1xf32> loc("logp"("onnx.LogSoftmax"))
    %24 = core.reshape %23, %c1_i64, %c1_i64 : tensor<1x1xf32> loc("logp"("onnx.LogSoftmax"))
    %25 = core.broadcast %24, %c1_i64, %8 : tensor<1x?xf32, #core.dims<1, "s4">> loc("logp"("onnx.LogSoftmax"))
    %26 = core.sub %22, %25 : tensor<1x?xf32, #core.dims<1, "s4">> loc("logp"("onnx.LogSoftmax"))
    %27 = core.broadcast %1, %c1_i64, %8 : tensor<1x?xf32, #core.dims<1, "s4">> loc("logp"("onnx.LogSoftmax"))
    %28 = core.eq %26, %27 : tensor<1x?xi1, #core.dims<1, "s4">> loc("logp"("onnx.LogSoftmax"))
    %29 = core.exp %26 : tensor<1x?xf32, #core.dims<1, "s4">> loc("logp"("onnx.LogSoftmax"))
    %30 = core.select %28, %27, %29 : tensor<1x?xf32, #core.dims<1, "s4">> loc("logp"("onnx.LogSoftmax"))
    %31 = core.reduce %30 {axes = [1], combine = "add"} : tensor<1xf32> loc("logp"("onnx.LogSoftmax"))
    %32 = core.reshape %31, %c1_i64, %c1_i64 : tensor<1x1xf32> loc("logp"("onnx.LogSoftmax"))
    %33 = core.broadcast %0, %c1_i64, %8 : tensor<1x?xf32, #core.dims<1, "s4">> loc("logp"("onnx.LogSoftmax"))
    %34 = core.select %28, %33, %27 : tensor<1x?xf32, #core.dims<1, "s4">> loc("logp"("onnx.LogSoftmax"))
    %35 = core.reduce %34 {axes = [1], combine = "add"} : tensor<1xf32> loc("logp"("onnx.LogSoftmax"))
    %36 = core.reshape %35, %c1_i64, %c1_i64 : tensor<1x1xf32> loc("logp"("onnx.LogSoftmax"))
    %37 = core.sub %36, %2 : tensor<1x1xf32> loc("logp"("onnx.LogSoftmax"))
    %38 = core.add %32, %37 : tensor<1x1xf32> loc("logp"("onnx.LogSoftmax"))
    %39 = core.log1p %38 : tensor<1x1xf32> loc("logp"("onnx.LogSoftmax"))
    %40 = core.broadcast %39, %c1_i64, %8 : tensor<1x?xf32, #core.dims<1, "s4">> loc("logp"("onnx.LogSoftmax"))
    %41 = core.sub %26, %40 : tensor<1x?xf32, #core.dims<1, "s4">> loc("logp"("onnx.LogSoftmax"))
    %42 = core.reshape %41, %3, %4, %5 : tensor<?x?x?xf32, #core.dims<"s0", "s1", "s2">> loc("logp"("onnx.LogSoftmax"))
    return %21, %42 : tensor<?x?x?xf32, #core.dims<"s0", "s1", "s2">>, tensor<?x?x?xf32, #core.dims<"s0", "s1", "s2">>
  }
}
