module attributes {tenon.format = 1} {
  func.func @main(%arg0: tensor<f32>, %arg1: tensor<4xf32>) -> (tensor<*xi32>, tensor<*xf32>) attributes {inputs = ["limit", "x"], outputs = ["trips", "y"]} {
    %0:2 = "tf.StatefulPartitionedCall"(%arg0, %arg1) {Tin = [f32, f32], Tout = [i32, f32], config_proto = "\0A\07\0A\03CPU\10\01\0A\07\0A\03GPU\10\002\02J\008\01\EF\BF\BD\01\00\EF\BF\BD\01\02J\00", f = @__inference_signature_wrapper_converted_fun_tf_316} : (tensor<f32>, tensor<4xf32>) -> (tensor<*xi32>, tensor<*xf32>) loc("StatefulPartitionedCall")
    return %0#0, %0#1 : tensor<*xi32>, tensor<*xf32>
  }
  func.func private @__inference_signature_wrapper_converted_fun_tf_316(%arg0: tensor<*xf32>, %arg1: tensor<*xf32>) -> (tensor<*xi32>, tensor<*xf32>) {
    %0:2 = "tf.StatefulPartitionedCall"(%arg1, %arg0) {Tin = [f32, f32], Tout = [i32, f32], config_proto = "\0A\07\0A\03CPU\10\01\0A\07\0A\03GPU\10\002\02J\008\01\EF\BF\BD\01\00\EF\BF\BD\01\02J\00", f = @__inference_converted_fun_tf_307} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xi32>, tensor<*xf32>) loc("StatefulPartitionedCall")
    %1 = "tf.Identity"(%0#0) {T = i32} : (tensor<*xi32>) -> tensor<*xi32> loc("Identity")
    %2 = "tf.Identity"(%0#1) {T = f32} : (tensor<*xf32>) -> tensor<*xf32> loc("Identity_1")
    return %1, %2 : tensor<*xi32>, tensor<*xf32>
  }
  func.func private @__inference_converted_fun_tf_307(%arg0: tensor<*xf32>, %arg1: tensor<*xf32>) -> (tensor<*xi32>, tensor<*xf32>) {
    %0 = "tf.Identity"(%arg0) {T = f32} : (tensor<*xf32>) -> tensor<*xf32> loc("jax2tf_arg_0")
    %1 = "tf.Identity"(%arg1) {T = f32} : (tensor<*xf32>) -> tensor<*xf32> loc("jax2tf_arg_1")
    %2:2 = "tf.XlaCallModule"(%0, %1) {Sout = [#tf.shape<>, #tf.shape<4>], Tfirst = f32, Tin = [f32, f32], Tout = [i32, f32], module = @main_3, platforms = ["CPU"], use_shardy_partitioner = true, version = 10} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xi32>, tensor<*xf32>) loc("XlaCallModule")
    %3 = "tf.PreventGradient"(%2#0) {T = i32, message = "The jax2tf-converted function does not support gradients. Use `with_gradient` parameter to enable gradients"} : (tensor<*xi32>) -> tensor<*xi32> loc("PreventGradient")
    %4 = "tf.PreventGradient"(%2#1) {T = f32, message = "The jax2tf-converted function does not support gradients. Use `with_gradient` parameter to enable gradients"} : (tensor<*xf32>) -> tensor<*xf32> loc("PreventGradient_1")
    %5 = "tf.Identity"(%3) {T = i32} : (tensor<*xi32>) -> tensor<*xi32> loc("jax2tf_out")
    %6 = "tf.Identity"(%4) {T = f32} : (tensor<*xf32>) -> tensor<*xf32> loc("jax2tf_out_1")
    %7 = "tf.Identity"(%5) {T = i32} : (tensor<*xi32>) -> tensor<*xi32> loc("Identity")
    %8 = "tf.Identity"(%6) {T = f32} : (tensor<*xf32>) -> tensor<*xf32> loc("Identity_1")
    return %7, %8 : tensor<*xi32>, tensor<*xf32>
  }
  func.func private @main_3(%arg0: tensor<4xf32>, %arg1: tensor<f32>) -> (tensor<i32>, tensor<4xf32>) {
    %0 = core.narrow %arg1 {to = tensor<f32>} : tensor<f32> loc("main_3")
    %1 = core.narrow %arg0 {to = tensor<4xf32>} : tensor<4xf32> loc("main_3")
    %2 = "stablehlo.constant"() {value = dense<0.5> : tensor<f32>} : () -> tensor<f32>
    %3 = "stablehlo.constant"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
    %4 = "stablehlo.constant"() {value = dense<0xFF800000> : tensor<f32>} : () -> tensor<f32>
    %5 = "stablehlo.constant"() {value = dense<0> : tensor<i32>} : () -> tensor<i32> loc("jit(shrink)")
    %6:3 = "stablehlo.while"(%0, %5, %1) ({
    ^bb0(%arg2: tensor<f32>, %arg3: tensor<i32>, %arg4: tensor<4xf32>):
      %7 = "stablehlo.abs"(%arg4) : (tensor<4xf32>) -> tensor<4xf32> loc("jit(shrink)/while/cond/abs")
      %8 = "stablehlo.reduce"(%7, %4) ({
      ^bb0(%arg5: tensor<f32>, %arg6: tensor<f32>):
        %9 = "stablehlo.maximum"(%arg5, %arg6) : (tensor<f32>, tensor<f32>) -> tensor<f32> loc("jit(shrink)/while/cond/reduce_max")
        "stablehlo.Yield"(%9) : (tensor<f32>) -> () loc("jit(shrink)/while/cond/reduce_max")
      }) {dimensions = dense<0> : tensor<1xi64>} : (tensor<4xf32>, tensor<f32>) -> tensor<f32> loc("jit(shrink)/while/cond/reduce_max")
      %10 = "stablehlo.compare"(%8, %arg2) {compare_type = "FLOAT", comparison_direction = "GT"} : (tensor<f32>, tensor<f32>) -> tensor<i1> loc("jit(shrink)/while/cond/gt")
      "stablehlo.Yield"(%10) : (tensor<i1>) -> () loc("jit(shrink)/while")
    }, {
    ^bb0(%arg7: tensor<f32>, %arg8: tensor<i32>, %arg9: tensor<4xf32>):
      %11 = "stablehlo.add"(%arg8, %3) : (tensor<i32>, tensor<i32>) -> tensor<i32> loc("jit(shrink)/while/body/add")
      %12 = "stablehlo.broadcast_in_dim"(%2) {broadcast_dimensions = dense<> : tensor<0xi64>} : (tensor<f32>) -> tensor<4xf32> loc("jit(shrink)/while/body/mul")
      %13 = "stablehlo.multiply"(%arg9, %12) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32> loc("jit(shrink)/while/body/mul")
      "stablehlo.Yield"(%arg7, %11, %13) : (tensor<f32>, tensor<i32>, tensor<4xf32>) -> () loc("jit(shrink)/while")
    }) : (tensor<f32>, tensor<i32>, tensor<4xf32>) -> (tensor<f32>, tensor<i32>, tensor<4xf32>) loc("jit(shrink)/while")
    return %6#1, %6#2 : tensor<i32>, tensor<4xf32> loc("jit(shrink)")
  }
}
