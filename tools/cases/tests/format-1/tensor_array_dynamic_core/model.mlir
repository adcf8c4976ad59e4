module attributes {tenon.format = 1} {
  func.func @main(%arg0: tensor<i64>) -> (tensor<i32>, tensor<?xi64, #core.dims<"s0">>) attributes {inputs = ["start"], outputs = ["length", "sequence"]} {
    %c1_i64 = core.constant {value = dense<1> : tensor<i64>} : tensor<i64>
    %c0_i64 = core.constant {value = dense<0> : tensor<i64>} : tensor<i64>
    %0 = core.constant {value = dense<> : tensor<0xi64>} : tensor<0xi64>
    %c2_i64 = core.constant {value = dense<2> : tensor<i64>} : tensor<i64>
    %false = core.constant {value = dense<false> : tensor<i1>} : tensor<i1>
    %c3_i64 = core.constant {value = dense<3> : tensor<i64>} : tensor<i64>
    %1 = core.list_new %c0_i64, %0 {element = i64} : !core.list<tensor<i64>> loc("TensorArrayV2"("tf.TensorListReserve"))
    %2:2 = core.while %1, %arg0 : !core.list<tensor<i64>>, tensor<i64> (%arg1: !core.list<tensor<i64>>, %arg2: tensor<i64>) {
      %3 = core.lt %c1_i64, %arg2 : tensor<i1> loc("while/Greater"("tf.Greater"))
      core.yield %3 loc("while"("tf.StatelessWhile"))
    } (%arg3: !core.list<tensor<i64>>, %arg4: tensor<i64>) {
      %4 = core.list_length %arg3 : tensor<i64> loc("while/TensorListLength"("tf.TensorListLength"))
      %5 = core.cast %4 {to = i32} : tensor<i32> loc("while/TensorListLength"("tf.TensorListLength"))
      %6 = core.cast %5 {to = i64} : tensor<i64> loc("while/TensorArrayV2Write/TensorListSetItem"("tf.TensorListSetItem"))
      %7 = core.add %6, %c1_i64 : tensor<i64> loc("while/TensorArrayV2Write/TensorListSetItem"("tf.TensorListSetItem"))
      %8 = core.max %4, %7 : tensor<i64> loc("while/TensorArrayV2Write/TensorListSetItem"("tf.TensorListSetItem"))
      %9 = core.list_resize %arg3, %8 : !core.list<tensor<i64>> loc("while/TensorArrayV2Write/TensorListSetItem"("tf.TensorListSetItem"))
      %10 = core.list_set %9, %6, %arg4 : !core.list<tensor<i64>> loc("while/TensorArrayV2Write/TensorListSetItem"("tf.TensorListSetItem"))
      %11 = core.rem %arg4, %c2_i64 : tensor<i64> loc("while/mod"("tf.FloorMod"))
      %12 = core.ne %11, %c0_i64 : tensor<i1> loc("while/mod"("tf.FloorMod"))
      %13 = core.lt %11, %c0_i64 : tensor<i1> loc("while/mod"("tf.FloorMod"))
      %14 = core.and %12, %13 : tensor<i1> loc("while/mod"("tf.FloorMod"))
      %15 = core.add %11, %c2_i64 : tensor<i64> loc("while/mod"("tf.FloorMod"))
      %16 = core.select %14, %15, %11 : tensor<i64> loc("while/mod"("tf.FloorMod"))
      %17 = core.eq %16, %c0_i64 : tensor<i1> loc("while/Equal"("tf.Equal"))
      %18 = core.if %17 : tensor<i64> {
        %19 = core.div %arg4, %c2_i64 : tensor<i64> loc("while/cond/floordiv"("tf.FloorDiv"))
        %20 = core.lt %arg4, %c0_i64 : tensor<i1> loc("while/cond/floordiv"("tf.FloorDiv"))
        %21 = core.ne %20, %false : tensor<i1> loc("while/cond/floordiv"("tf.FloorDiv"))
        %22 = core.and %21, %12 : tensor<i1> loc("while/cond/floordiv"("tf.FloorDiv"))
        %23 = core.sub %19, %c1_i64 : tensor<i64> loc("while/cond/floordiv"("tf.FloorDiv"))
        %24 = core.select %22, %23, %19 : tensor<i64> loc("while/cond/floordiv"("tf.FloorDiv"))
        core.yield %24 loc("while/cond"("tf.StatelessIf"))
      } {
        %25 = core.mul %c3_i64, %arg4 : tensor<i64> loc("while/cond/mul"("tf.Mul"))
        %26 = core.add %25, %c1_i64 : tensor<i64> loc("while/cond/add"("tf.AddV2"))
        core.yield %26 loc("while/cond"("tf.StatelessIf"))
      } loc("while/cond"("tf.StatelessIf"))
      core.yield %10, %18 loc("while"("tf.StatelessWhile"))
    } loc("while"("tf.StatelessWhile"))
    %27 = core.list_stack %2#0, %0 {element = i64} : tensor<?xi64, #core.dims<"s0">> loc("TensorArrayV2Stack/TensorListStack"("tf.TensorListStack"))
    %28 = core.list_length %2#0 : tensor<i64> loc("TensorListLength"("tf.TensorListLength"))
    %29 = core.cast %28 {to = i32} : tensor<i32> loc("TensorListLength"("tf.TensorListLength"))
    return %29, %27 : tensor<i32>, tensor<?xi64, #core.dims<"s0">>
  }
}
