module attributes {tenon.format = 1} {
  func.func @main(%arg0: tensor<i32>, %arg1: tensor<?xui32, #core.dims<"s0">>) -> tensor<?xui32, #core.dims<"s0">> attributes {inputs = ["n", "operand"], outputs = ["result"]} {
    %c2147483647_i64 = core.constant {value = dense<2147483647> : tensor<i64>} : tensor<i64>
    %true = core.constant {value = dense<true> : tensor<i1>} : tensor<i1>
    %c0_i32 = core.constant {value = dense<0> : tensor<i32>} : tensor<i32>
    %c1_i32 = core.constant {value = dense<1> : tensor<i32>} : tensor<i32>
    %c3_i32 = core.constant {value = dense<3> : tensor<i32>} : tensor<i32>
    %c2_ui32 = core.constant {value = dense<2> : tensor<ui32>} : tensor<ui32>
    %c7_ui32 = core.constant {value = dense<7> : tensor<ui32>} : tensor<ui32>
    %0 = core.dim %arg1 {axis = 0} : tensor<i64>
    %1 = core.le %0, %c2147483647_i64 : tensor<i1> loc("jax2tf__lambda__/Shape"("tf.Shape"))
    core.check %1, %0 {message = "the size {} is too large for an int32"} loc("jax2tf__lambda__/Shape"("tf.Shape"))
    %2 = core.cast %0 {to = i32} : tensor<i32> loc("jax2tf__lambda__/Shape"("tf.Shape"))
    %3 = core.le %c1_i32, %2 : tensor<i1> loc("jax2tf__lambda__/GreaterEqual"("tf.GreaterEqual"))
    %4 = core.eq %3, %true : tensor<i1> loc("jax2tf__lambda__/assert_equal_1/Equal"("tf.Equal"))
    core.if %4 {
      core.yield loc("jax2tf__lambda__/assert_equal_1/Assert/AssertGuard"("tf.If"))
    } {
      core.fail {message = "assertion failed: Input shapes do not match the polymorphic shapes specification. Expected value >= 1 for dimension variable 'b'. Using the following polymorphic shapes specifications: args[1].shape = (b,). Obtained dimension variables: 'b' = Tensor(\22jax2tf__lambda__/strided_slice:0\22, shape=(), dtype=int32) from specification 'b' for dimension args[1].shape[0] (= Tensor(\22jax2tf__lambda__/strided_slice:0\22, shape=(), dtype=int32)), . Please see https:/\2Fgithub.com/google/jax/blob/main/jax/experimental/jax2tf/README.md#shape-assertion-errors for more details. Condition x == y did not hold element-wise: x (jax2tf__lambda__/GreaterEqual:0) = ? y (jax2tf__lambda__/assert_equal_1/y:0) = 1"} loc("jax2tf__lambda__/assert_equal_1/Assert/AssertGuard/Assert"("tf.Assert"))
    } loc("jax2tf__lambda__/assert_equal_1/Assert/AssertGuard"("tf.If"))
    %5 = core.min %arg0, %c3_i32 : tensor<i32> loc("jax2tf__lambda__/clip_by_value/Minimum"("tf.Minimum"))
    %6 = core.max %5, %c0_i32 : tensor<i32> loc("jax2tf__lambda__/clip_by_value"("tf.Maximum"))
    %7 = core.cast %6 {to = i64} : tensor<i64> loc("jax2tf__lambda__/switch_case/indexed_case"("tf.StatelessCase"))
    %8 = core.switch %7 : tensor<?xui32, #core.dims<"s0">> {
      %9 = core.broadcast %c2_ui32, %0 : tensor<?xui32, #core.dims<"s0">> loc("jax2tf__lambda__/cond/branch_0_fun/AddV2"("tf.AddV2"))
      %10 = core.add %arg1, %9 : tensor<?xui32, #core.dims<"s0">> loc("jax2tf__lambda__/cond/branch_0_fun/AddV2"("tf.AddV2"))
      core.yield %10 loc("jax2tf__lambda__/switch_case/indexed_case"("tf.StatelessCase"))
    } {
      %11 = core.broadcast %c2_ui32, %0 : tensor<?xui32, #core.dims<"s0">> loc("jax2tf__lambda__/cond/branch_1_fun/Mul"("tf.Mul"))
      %12 = core.mul %arg1, %11 : tensor<?xui32, #core.dims<"s0">> loc("jax2tf__lambda__/cond/branch_1_fun/Mul"("tf.Mul"))
      core.yield %12 loc("jax2tf__lambda__/switch_case/indexed_case"("tf.StatelessCase"))
    } {
      %13 = core.broadcast %c7_ui32, %0 : tensor<?xui32, #core.dims<"s0">> loc("jax2tf__lambda__/cond/branch_2_fun/Sub"("tf.Sub"))
      %14 = core.sub %arg1, %13 : tensor<?xui32, #core.dims<"s0">> loc("jax2tf__lambda__/cond/branch_2_fun/Sub"("tf.Sub"))
      core.yield %14 loc("jax2tf__lambda__/switch_case/indexed_case"("tf.StatelessCase"))
    } {
      %15 = core.mul %arg1, %arg1 : tensor<?xui32, #core.dims<"s0">> loc("jax2tf__lambda__/cond/branch_3_fun/Mul"("tf.Mul"))
      core.yield %15 loc("jax2tf__lambda__/switch_case/indexed_case"("tf.StatelessCase"))
    } loc("jax2tf__lambda__/switch_case/indexed_case"("tf.StatelessCase"))
    return %8 : tensor<?xui32, #core.dims<"s0">>
  }
}
