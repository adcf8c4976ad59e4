module attributes {tenon.format = 1} {
  func.func @main(%arg0: tensor<?x16x1xf32, #core.dims<"s0", 16, 1>>, %arg1: tensor<i32>) -> (tensor<?x16x1xf32, #core.dims<"s1", 16, 1>>, tensor<?x16x1xf32, #core.dims<"s0", 16, 1>>, tensor<i32>, tensor<i32>) attributes {inputs = ["x", "n"], outputs = ["blank:0", "items:0", "length:0", "steps:0"]} {
    %c16_i64 = core.constant {value = dense<16> : tensor<i64>} : tensor<i64>
    %c1_i64 = core.constant {value = dense<1> : tensor<i64>} : tensor<i64>
    %c1_i32 = core.constant {value = dense<1> : tensor<i32>} : tensor<i32>
    %0 = core.constant {value = dense<[16, 1]> : tensor<2xi64>} : tensor<2xi64>
    %c0_i64 = core.constant {value = dense<0> : tensor<i64>} : tensor<i64>
    %c0_i32 = core.constant {value = dense<0> : tensor<i32>} : tensor<i32>
    %1 = core.constant {value = dense<0.0> : tensor<f32>} : tensor<f32>
    %2 = core.broadcast %1, %c16_i64, %c1_i64 : tensor<16x1xf32>
    %3 = core.dim %arg0 {axis = 0} : tensor<i64>
    %4 = core.list_from_tensor %arg0, %0 : !core.list<tensor<16x1xf32>> loc("TensorListFromTensor"("tf.TensorListFromTensor"))
    %5 = core.while %c0_i32 : tensor<i32> (%arg2: tensor<i32>) {
      %6 = core.lt %arg2, %arg1 : tensor<i1> loc("while/Less"("tf.Less"))
      core.yield %6 loc("while"("tf.StatelessWhile"))
    } (%arg3: tensor<i32>) {
      %7 = core.add %arg3, %c1_i32 : tensor<i32> loc("while/add"("tf.AddV2"))
      core.yield %7 loc("while"("tf.StatelessWhile"))
    } loc("while"("tf.StatelessWhile"))
    %8:2 = core.while %c0_i64, %4 : tensor<i64>, !core.list<tensor<16x1xf32>> (%arg4: tensor<i64>, %arg5: !core.list<tensor<16x1xf32>>) {
      %9 = core.lt %arg4, %3 : tensor<i1> loc("ZerosLike"("tf.ZerosLike"))
      core.yield %9 loc("ZerosLike"("tf.ZerosLike"))
    } (%arg6: tensor<i64>, %arg7: !core.list<tensor<16x1xf32>>) {
      %10 = core.add %arg6, %c1_i64 : tensor<i64> loc("ZerosLike"("tf.ZerosLike"))
      %11 = core.list_is_written %4, %arg6 : tensor<i1> loc("ZerosLike"("tf.ZerosLike"))
      %12 = core.if %11 : !core.list<tensor<16x1xf32>> {
        %13 = core.le %c0_i64, %arg6 : tensor<i1> loc("ZerosLike"("tf.ZerosLike"))
        %14 = core.lt %arg6, %3 : tensor<i1> loc("ZerosLike"("tf.ZerosLike"))
        %15 = core.and %13, %14 : tensor<i1> loc("ZerosLike"("tf.ZerosLike"))
        core.check %15, %arg6, %3 {message = "index {} is out of range for an extent of {}"} loc("ZerosLike"("tf.ZerosLike"))
        %16 = core.list_set %arg7, %arg6, %2 : !core.list<tensor<16x1xf32>> loc("ZerosLike"("tf.ZerosLike"))
        core.yield %16 loc("ZerosLike"("tf.ZerosLike"))
      } {
        core.yield %arg7 loc("ZerosLike"("tf.ZerosLike"))
      } loc("ZerosLike"("tf.ZerosLike"))
      core.yield %10, %12 loc("ZerosLike"("tf.ZerosLike"))
    } loc("ZerosLike"("tf.ZerosLike"))
    %17 = core.list_stack %8#1, %0 {element = f32} : tensor<?x16x1xf32, #core.dims<"s1", 16, 1>> loc("TensorListStack"("tf.TensorListStack"))
    %18 = core.list_length %8#1 : tensor<i64> loc("TensorListLength"("tf.TensorListLength"))
    %19 = core.cast %18 {to = i32} : tensor<i32> loc("TensorListLength"("tf.TensorListLength"))
    return %17, %arg0, %19, %5 : tensor<?x16x1xf32, #core.dims<"s1", 16, 1>>, tensor<?x16x1xf32, #core.dims<"s0", 16, 1>>, tensor<i32>, tensor<i32>
  }
}
