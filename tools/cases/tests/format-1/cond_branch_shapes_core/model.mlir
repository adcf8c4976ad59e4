module attributes {tenon.format = 1} {
  func.func @main(%arg0: tensor<2x3xf32>, %arg1: tensor<i1>) -> (tensor<?x?xf32, #core.dims<"s0", "s1">>, tensor<2xi32>, tensor<*xf32>, tensor<*xi32>) attributes {inputs = ["x", "flag"], outputs = ["sized:0", "sized_dims:0", "ranked:0", "ranked_dims:0"]} {
    %c1_i64 = core.constant {value = dense<1> : tensor<i64>} : tensor<i64>
    %c0_i64 = core.constant {value = dense<0> : tensor<i64>} : tensor<i64>
    %0 = core.constant {value = dense<1.0> : tensor<f32>} : tensor<f32>
    %c2147483647_i64 = core.constant {value = dense<2147483647> : tensor<i64>} : tensor<i64>
    %1 = core.if %arg1 : tensor<?x?xf32, #core.dims<"s0", "s1">> {
      %2 = core.slice %arg0, %c0_i64, %c1_i64, %c1_i64 {axis = 0} : tensor<1x3xf32> loc("cond/strided_slice"("tf.StridedSlice"))
      core.yield %2 loc("cond"("tf.StatelessIf"))
    } {
      %3 = core.concat %arg0, %arg0 {axis = 1} : tensor<2x6xf32> loc("cond/concat"("tf.ConcatV2"))
      core.yield %3 loc("cond"("tf.StatelessIf"))
    } loc("cond"("tf.StatelessIf"))
    %4 = core.dim %1 {axis = 0} : tensor<i64> loc("cond"("tf.StatelessIf"))
    %5 = core.dim %1 {axis = 1} : tensor<i64> loc("cond"("tf.StatelessIf"))
    %6 = core.if %arg1 : tensor<*xf32> {
      %7 = core.reduce %arg0 {axes = [0], combine = "add"} : tensor<3xf32> loc("cond_1/Sum"("tf.Sum"))
      %8 = core.widen %7 {to = tensor<*xf32>} : tensor<*xf32> loc("cond_1"("tf.StatelessIf"))
      core.yield %8 loc("cond_1"("tf.StatelessIf"))
    } {
      %9 = core.widen %arg0 {to = tensor<*xf32>} : tensor<*xf32> loc("cond_1"("tf.StatelessIf"))
      core.yield %9 loc("cond_1"("tf.StatelessIf"))
    } loc("cond_1"("tf.StatelessIf"))
    %10 = core.broadcast %0, %4, %5 : tensor<?x?xf32, #core.dims<"s0", "s1">> loc("add"("tf.AddV2"))
    %11 = core.add %1, %10 : tensor<?x?xf32, #core.dims<"s0", "s1">> loc("add"("tf.AddV2"))
    %12 = core.le %4, %c2147483647_i64 : tensor<i1> loc("Shape"("tf.Shape"))
    core.check %12, %4 {message = "the size {} is too large for an int32"} loc("Shape"("tf.Shape"))
    %13 = core.cast %4 {to = i32} : tensor<i32> loc("Shape"("tf.Shape"))
    %14 = core.le %5, %c2147483647_i64 : tensor<i1> loc("Shape"("tf.Shape"))
    core.check %14, %5 {message = "the size {} is too large for an int32"} loc("Shape"("tf.Shape"))
    %15 = core.cast %5 {to = i32} : tensor<i32> loc("Shape"("tf.Shape"))
    %16 = core.pack %13, %15 : tensor<2xi32> loc("Shape"("tf.Shape"))
    %17:2 = core.dispatch %6 {keys = ["rank"]} : tensor<*xf32>, tensor<*xi32> (%arg2: tensor<*xf32>) {
      %18 = core.constant {value = dense<2.0> : tensor<f32>} : tensor<f32>
      %19 = "tf.Mul"(%arg2, %18) {T = f32} : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32> loc("mul")
      %20 = "tf.Shape"(%arg2) {T = f32, out_type = i32} : (tensor<*xf32>) -> tensor<*xi32> loc("Shape_1")
      %21 = "tf.Identity"(%19) {T = f32} : (tensor<*xf32>) -> tensor<*xf32> loc("ranked")
      %22 = "tf.Identity"(%20) {T = i32} : (tensor<*xi32>) -> tensor<*xi32> loc("ranked_dims")
      %23 = core.narrow %21 {to = tensor<*xf32>} : tensor<*xf32> loc("ranked")
      %24 = core.narrow %22 {to = tensor<*xi32>} : tensor<*xi32> loc("ranked_dims")
      return %23, %24 : tensor<*xf32>, tensor<*xi32>
    } loc("mul")
    return %11, %16, %17#0, %17#1 : tensor<?x?xf32, #core.dims<"s0", "s1">>, tensor<2xi32>, tensor<*xf32>, tensor<*xi32>
  }
}
