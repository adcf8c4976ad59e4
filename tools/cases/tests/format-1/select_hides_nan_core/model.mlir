module attributes {tenon.format = 1} {
  func.func @main(%arg0: tensor<?xf32, #core.dims<"s0">>) -> (tensor<?xf32, #core.dims<"s0">>, tensor<?xf32, #core.dims<"s0">>, tensor<?xf32, #core.dims<"s0">>) attributes {inputs = ["x"], outputs = ["roots:0", "finite:0", "inverse:0"]} {
    %0 = core.constant {value = dense<0.0> : tensor<f32>} : tensor<f32>
    %1 = core.constant {value = dense<0x7F800000> : tensor<f32>} : tensor<f32>
    %2 = core.constant {value = dense<-1.0> : tensor<f32>} : tensor<f32>
    %3 = core.constant {value = dense<1.0> : tensor<f32>} : tensor<f32>
    %4 = core.dim %arg0 {axis = 0} : tensor<i64>
    %5 = core.sqrt %arg0 : tensor<?xf32, #core.dims<"s0">> loc("Sqrt"("tf.Sqrt"))
    %6 = core.ne %5, %5 : tensor<?xi1, #core.dims<"s0">> loc("IsNan"("tf.IsNan"))
    %7 = core.broadcast %0, %4 : tensor<?xf32, #core.dims<"s0">> loc("SelectV2"("tf.SelectV2"))
    %8 = core.select %6, %7, %5 : tensor<?xf32, #core.dims<"s0">> loc("SelectV2"("tf.SelectV2"))
    %9 = core.abs %arg0 : tensor<?xf32, #core.dims<"s0">> loc("IsInf"("tf.IsInf"))
    %10 = core.broadcast %1, %4 : tensor<?xf32, #core.dims<"s0">> loc("IsInf"("tf.IsInf"))
    %11 = core.eq %9, %10 : tensor<?xi1, #core.dims<"s0">> loc("IsInf"("tf.IsInf"))
    %12 = core.broadcast %2, %4 : tensor<?xf32, #core.dims<"s0">> loc("SelectV2_1"("tf.SelectV2"))
    %13 = core.select %11, %12, %arg0 : tensor<?xf32, #core.dims<"s0">> loc("SelectV2_1"("tf.SelectV2"))
    %14 = core.eq %arg0, %7 : tensor<?xi1, #core.dims<"s0">> loc("Equal"("tf.Equal"))
    %15 = core.broadcast %3, %4 : tensor<?xf32, #core.dims<"s0">> loc("ones_like"("tf.OnesLike"))
    %16 = core.div %15, %arg0 : tensor<?xf32, #core.dims<"s0">> loc("truediv"("tf.RealDiv"))
    %17 = core.select %14, %15, %16 : tensor<?xf32, #core.dims<"s0">> loc("Select"("tf.Select"))
    return %8, %13, %17 : tensor<?xf32, #core.dims<"s0">>, tensor<?xf32, #core.dims<"s0">>, tensor<?xf32, #core.dims<"s0">>
  }
}
