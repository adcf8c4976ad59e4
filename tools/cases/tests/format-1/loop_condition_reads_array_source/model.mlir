module attributes {tenon.format = 1} {
  func.func @main(%arg0: tensor<?xf32>) -> (tensor<*xi32>, tensor<*xf32>) attributes {inputs = ["x"], outputs = ["count:0", "total:0"]} {
    %0 = "tf.Size"(%arg0) {T = f32, out_type = i32} : (tensor<?xf32>) -> tensor<*xi32> loc("Size")
    %1 = "tf.Const"() {dtype = i32, value = dense<1> : tensor<i32>} : () -> tensor<i32> loc("add/y")
    %2 = "tf.AddV2"(%0, %1) {T = i32} : (tensor<*xi32>, tensor<i32>) -> tensor<*xi32> loc("add")
    %3:2 = "tf.TensorArrayV3"(%2) {clear_after_read = false, dtype = f32, dynamic_size = false, element_shape = #tf.shape<*>, identical_element_shapes = true, tensor_array_name = ""} : (tensor<*xi32>) -> (tensor<!tf.resource>, tensor<!tf.variant>) loc("TensorArray")
    %4 = "tf.Const"() {dtype = f32, value = dense<-1.0> : tensor<1xf32>} : () -> tensor<1xf32> loc("concat/values_1")
    %5 = "tf.Const"() {dtype = i32, value = dense<0> : tensor<i32>} : () -> tensor<i32> loc("concat/axis")
    %6 = "tf.ConcatV2"(%arg0, %4, %5) {N = 2, T = f32, Tidx = i32} : (tensor<?xf32>, tensor<1xf32>, tensor<i32>) -> tensor<*xf32> loc("concat")
    %7 = "tf.Shape"(%6) {T = f32, out_type = i32} : (tensor<*xf32>) -> tensor<*xi32> loc("TensorArrayUnstack/Shape")
    %8 = "tf.Const"() {dtype = i32, value = dense<0> : tensor<1xi32>} : () -> tensor<1xi32> loc("TensorArrayUnstack/strided_slice/stack")
    %9 = "tf.Const"() {dtype = i32, value = dense<1> : tensor<1xi32>} : () -> tensor<1xi32> loc("TensorArrayUnstack/strided_slice/stack_1")
    %10 = "tf.Const"() {dtype = i32, value = dense<1> : tensor<1xi32>} : () -> tensor<1xi32> loc("TensorArrayUnstack/strided_slice/stack_2")
    %11 = "tf.StridedSlice"(%7, %8, %9, %10) {Index = i32, T = i32, begin_mask = 0, ellipsis_mask = 0, end_mask = 0, new_axis_mask = 0, shrink_axis_mask = 1} : (tensor<*xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<*xi32> loc("TensorArrayUnstack/strided_slice")
    %12 = "tf.Const"() {dtype = i32, value = dense<0> : tensor<i32>} : () -> tensor<i32> loc("TensorArrayUnstack/range/start")
    %13 = "tf.Const"() {dtype = i32, value = dense<1> : tensor<i32>} : () -> tensor<i32> loc("TensorArrayUnstack/range/delta")
    %14 = "tf.Range"(%12, %11, %13) {Tidx = i32} : (tensor<i32>, tensor<*xi32>, tensor<i32>) -> tensor<*xi32> loc("TensorArrayUnstack/range")
    %15 = "tf.TensorArrayScatterV3"(%3#0, %14, %6, %3#1) {T = f32} : (tensor<!tf.resource>, tensor<*xi32>, tensor<*xf32>, tensor<!tf.variant>) -> tensor<!tf.variant> loc("TensorArrayUnstack/TensorArrayScatter/TensorArrayScatterV3")
    %16 = "tf.Const"() {dtype = i32, value = dense<0> : tensor<i32>} : () -> tensor<i32> loc("while/Const")
    %17 = "tf.Const"() {dtype = f32, value = dense<0.0> : tensor<f32>} : () -> tensor<f32> loc("while/Const_1")
    %18:4 = "tf.While"(%16, %17, %3#0, %15) {body = @"while/LoopCond/body", cond = @"while/LoopCond/cond"} : (tensor<i32>, tensor<f32>, tensor<!tf.resource>, tensor<!tf.variant>) -> (tensor<*xi32>, tensor<*xf32>, tensor<!tf.resource>, tensor<!tf.variant>) loc("while/LoopCond")
    %19 = "tf.Identity"(%18#0) {T = i32} : (tensor<*xi32>) -> tensor<*xi32> loc("count")
    %20 = "tf.Identity"(%18#1) {T = f32} : (tensor<*xf32>) -> tensor<*xf32> loc("total")
    return %19, %20 : tensor<*xi32>, tensor<*xf32>
  }
  func.func private @"while/LoopCond/cond"(%arg0: tensor<*xi32>, %arg1: tensor<*xf32>, %arg2: tensor<!tf.resource>, %arg3: tensor<!tf.variant>) -> tensor<*xi1> {
    %0 = "tf.TensorArrayReadV3"(%arg2, %arg0, %arg3) {dtype = f32} : (tensor<!tf.resource>, tensor<*xi32>, tensor<!tf.variant>) -> tensor<*xf32> loc("while/TensorArrayReadV3")
    %1 = "tf.Const"() {dtype = f32, value = dense<0.0> : tensor<f32>} : () -> tensor<f32> loc("while/GreaterEqual/y")
    %2 = "tf.GreaterEqual"(%0, %1) {T = f32} : (tensor<*xf32>, tensor<f32>) -> tensor<*xi1> loc("while/GreaterEqual")
    return %2 : tensor<*xi1>
  }
  func.func private @"while/LoopCond/body"(%arg0: tensor<*xi32>, %arg1: tensor<*xf32>, %arg2: tensor<!tf.resource>, %arg3: tensor<!tf.variant>) -> (tensor<*xi32>, tensor<*xf32>, tensor<!tf.resource>, tensor<!tf.variant>) {
    %0 = "tf.Identity"(%arg0) {T = i32} : (tensor<*xi32>) -> tensor<*xi32> loc("while/Identity")
    %1 = "tf.Identity"(%arg1) {T = f32} : (tensor<*xf32>) -> tensor<*xf32> loc("while/Identity_1")
    %2 = "tf.Const"() {dtype = i32, value = dense<1> : tensor<i32>} : () -> tensor<i32> loc("while/add/y")
    %3 = "tf.AddV2"(%0, %2) {T = i32} : (tensor<*xi32>, tensor<i32>) -> tensor<*xi32> loc("while/add")
    %4 = "tf.TensorArrayReadV3"(%arg2, %0, %arg3) {dtype = f32} : (tensor<!tf.resource>, tensor<*xi32>, tensor<!tf.variant>) -> tensor<*xf32> loc("while/TensorArrayReadV3_1")
    %5 = "tf.AddV2"(%1, %4) {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32> loc("while/add_1")
    return %3, %5, %arg2, %arg3 : tensor<*xi32>, tensor<*xf32>, tensor<!tf.resource>, tensor<!tf.variant>
  }
}
