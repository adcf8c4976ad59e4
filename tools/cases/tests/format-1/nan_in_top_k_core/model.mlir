module attributes {tenon.format = 1} {
  func.func @main(%arg0: tensor<?x?xf32, #core.dims<"s0", "s1">>) -> tensor<?x2xi32, #core.dims<"s0", 2>> attributes {inputs = ["x"], outputs = ["y"]} {
    %c1_i64 = core.constant {value = dense<1> : tensor<i64>} : tensor<i64>
    %c2_i64 = core.constant {value = dense<2> : tensor<i64>} : tensor<i64>
    %c0_i64 = core.constant {value = dense<0> : tensor<i64>} : tensor<i64>
    %0 = core.dim %arg0 {axis = 1} : tensor<i64>
    %1 = core.le %c2_i64, %0 : tensor<i1> loc("TopKV2"("tf.TopKV2"))
    core.check %1, %c2_i64, %0 {message = "k is {}, out of range for an extent of {}"} loc("TopKV2"("tf.TopKV2"))
    %2 = core.argsort %arg0 {descending = true} : tensor<?x?xi64, #core.dims<"s0", "s1">> loc("TopKV2"("tf.TopKV2"))
    %3 = core.slice %2, %c0_i64, %c2_i64, %c1_i64 {axis = 1} : tensor<?x2xi64, #core.dims<"s0", 2>> loc("TopKV2"("tf.TopKV2"))
    %4 = core.cast %3 {to = i32} : tensor<?x2xi32, #core.dims<"s0", 2>> loc("TopKV2"("tf.TopKV2"))
    return %4 : tensor<?x2xi32, #core.dims<"s0", 2>>
  }
}
