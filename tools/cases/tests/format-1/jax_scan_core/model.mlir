module attributes {tenon.format = 1} {
  func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<?x3xf32, #core.dims<"s0", 3>>) -> (tensor<3xf32>, tensor<?x3xf32, #core.dims<"s0", 3>>) attributes {inputs = ["state", "x"], outputs = ["last", "states"]} {
    %c3_i64 = core.constant {value = dense<3> : tensor<i64>} : tensor<i64>
    %c1_i32 = core.constant {value = dense<1> : tensor<i32>} : tensor<i32>
    %c2147483647_i64 = core.constant {value = dense<2147483647> : tensor<i64>} : tensor<i64>
    %c0_i32 = core.constant {value = dense<0> : tensor<i32>} : tensor<i32>
    %0 = core.constant {value = dense<[[0.37780687, -0.08751501, 0.26977468], [-0.6400414, 0.12808593, -0.34282345], [0.3911709, -0.46619853, -0.5468432]]> : tensor<3x3xf32>} : tensor<3x3xf32>
    %1 = core.constant {value = dense<0.0> : tensor<f32>} : tensor<f32>
    %c1_i64 = core.constant {value = dense<1> : tensor<i64>} : tensor<i64>
    %c0_i64 = core.constant {value = dense<0> : tensor<i64>} : tensor<i64>
    %2 = core.constant {value = dense<2.0> : tensor<f32>} : tensor<f32>
    %3 = core.broadcast %2, %c3_i64 : tensor<3xf32>
    %4 = core.dim %arg1 {axis = 0} : tensor<i64>
    %5 = core.le %4, %c2147483647_i64 : tensor<i1> loc("dimension_size"("stablehlo.get_dimension_size"))
    core.check %5, %4 {message = "an extent of {} does not fit an i32"} loc("dimension_size"("stablehlo.get_dimension_size"))
    %6 = core.cast %4 {to = i32} : tensor<i32> loc("dimension_size"("stablehlo.get_dimension_size"))
    %7 = core.le %c1_i32, %6 : tensor<i1> loc("ge"("stablehlo.compare"))
    core.check %7, %6, %6 {message = "Input shapes do not match the polymorphic shapes specification. Expected value >= 1 for dimension variable 't'. Using the following polymorphic shapes specifications: args[0].shape = (t, 3). Obtained dimension variables: 't' = {} from specification 't' for dimension args[0].shape[0] (= {}), . Please see https:/\2Fdocs.jax.dev/en/latest/export/shape_poly.html#shape-assertion-errors for more details."} loc("shape_assertion"("stablehlo.custom_call"))
    %8 = core.broadcast %1, %4, %c3_i64 : tensor<?x3xf32, #core.dims<"s0", 3>> loc("jit(scan)/broadcast_in_dim"("stablehlo.dynamic_broadcast_in_dim"))
    %9:3 = core.while %c0_i32, %arg0, %8 : tensor<i32>, tensor<3xf32>, tensor<?x3xf32, #core.dims<"s0", 3>> (%arg2: tensor<i32>, %arg3: tensor<3xf32>, %arg4: tensor<?x3xf32, #core.dims<"s0", 3>>) {
      %10 = core.lt %arg2, %6 : tensor<i1> loc("jit(scan)/while/cond/lt"("stablehlo.compare"))
      core.yield %10 loc("jit(scan)/while"("stablehlo.while"))
    } (%arg5: tensor<i32>, %arg6: tensor<3xf32>, %arg7: tensor<?x3xf32, #core.dims<"s0", 3>>) {
      %11 = core.le %c1_i64, %4 : tensor<i1> loc("dynamic_slice"("stablehlo.dynamic_slice"))
      core.check %11, %c1_i64, %4 {message = "a block of {} does not fit an extent of {}"} loc("dynamic_slice"("stablehlo.dynamic_slice"))
      %12 = core.cast %arg5 {to = i64} : tensor<i64> loc("dynamic_slice"("stablehlo.dynamic_slice"))
      %13 = core.sub %4, %c1_i64 : tensor<i64> loc("dynamic_slice"("stablehlo.dynamic_slice"))
      %14 = core.max %12, %c0_i64 : tensor<i64> loc("dynamic_slice"("stablehlo.dynamic_slice"))
      %15 = core.min %14, %13 : tensor<i64> loc("dynamic_slice"("stablehlo.dynamic_slice"))
      %16 = core.lt %15, %4 : tensor<i1> loc("dynamic_slice"("stablehlo.dynamic_slice"))
      core.check %16, %c1_i64, %15, %4 {message = "a slice of {} from position {} is out of range for an extent of {}"} loc("dynamic_slice"("stablehlo.dynamic_slice"))
      %17 = core.slice %arg1, %15, %c1_i64, %c1_i64 {axis = 0} : tensor<1x3xf32> loc("dynamic_slice"("stablehlo.dynamic_slice"))
      %18 = core.reshape %17, %c3_i64 : tensor<3xf32> loc("squeeze"("stablehlo.reshape"))
      %19 = core.reshape %arg6, %c1_i64, %c3_i64 : tensor<1x3xf32> loc("dot_general"("stablehlo.dot_general"))
      %20 = core.matmul %19, %0 : tensor<1x3xf32> loc("dot_general"("stablehlo.dot_general"))
      %21 = core.reshape %20, %c3_i64 : tensor<3xf32> loc("dot_general"("stablehlo.dot_general"))
      %22 = core.add %21, %18 : tensor<3xf32> loc("add"("stablehlo.add"))
      %23 = core.tanh %22 : tensor<3xf32> loc("tanh"("stablehlo.tanh"))
      %24 = core.mul %23, %3 : tensor<3xf32> loc("mul"("stablehlo.multiply"))
      %25 = core.broadcast %24, %c1_i64, %c3_i64 : tensor<1x3xf32> loc("broadcast_in_dim"("stablehlo.broadcast_in_dim"))
      %26 = core.broadcast %15, %c1_i64, %c3_i64 : tensor<1x3xi64> loc("dynamic_update_slice"("stablehlo.dynamic_update_slice"))
      %27 = core.scatter %arg7, %25, %26 {follows = [-1, 1]} : tensor<?x3xf32, #core.dims<"s0", 3>> loc("dynamic_update_slice"("stablehlo.dynamic_update_slice"))
      %28 = core.add %arg5, %c1_i32 : tensor<i32> loc("jit(scan)/while/body/add"("stablehlo.add"))
      core.yield %28, %23, %27 loc("jit(scan)/while"("stablehlo.while"))
    } loc("jit(scan)/while"("stablehlo.while"))
    return %9#1, %9#2 : tensor<3xf32>, tensor<?x3xf32, #core.dims<"s0", 3>>
  }
}
