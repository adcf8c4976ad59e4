module attributes {tenon.format = 1} {
  func.func @main(%arg0: tensor<?xf32>) -> tensor<*xi1> attributes {inputs = ["x"], outputs = ["flags:0"]} {
    %0 = "tf.Const"() {dtype = i32, value = dense<-1> : tensor<i32>} : () -> tensor<i32> loc("TensorArrayV2/element_shape")
    %1 = "tf.Const"() {dtype = i32, value = dense<0> : tensor<i32>} : () -> tensor<i32> loc("TensorArrayV2/num_elements")
    %2 = "tf.TensorListReserve"(%0, %1) {element_dtype = i1, shape_type = i32} : (tensor<i32>, tensor<i32>) -> tensor<!tf.variant> loc("TensorArrayV2")
    %3 = "tf.Const"() {dtype = i32, value = dense<0> : tensor<i32>} : () -> tensor<i32> loc("Const")
    %4:3 = "tf.StatelessWhile"(%3, %2, %arg0) {T = [i32, i32, i32, tensor<!tf.variant>, f32], body = @while_body_1096, cond = @while_cond_1095, output_shapes = [#tf.shape<>, #tf.shape<>, #tf.shape<>, #tf.shape<>, #tf.shape<?>], parallel_iterations = 10} : (tensor<i32>, tensor<!tf.variant>, tensor<?xf32>) -> (tensor<*xi32>, tensor<!tf.variant>, tensor<*xf32>) loc("while")
    %5 = "tf.Const"() {dtype = i32, value = dense<-1> : tensor<1xi32>} : () -> tensor<1xi32> loc("TensorArrayV2Stack/TensorListStack/element_shape")
    %6 = "tf.TensorListStack"(%4#1, %5) {element_dtype = i1, num_elements = -1} : (tensor<!tf.variant>, tensor<1xi32>) -> tensor<*xi1> loc("TensorArrayV2Stack/TensorListStack")
    %7 = "tf.Identity"(%6) {T = i1} : (tensor<*xi1>) -> tensor<*xi1> loc("flags")
    return %7 : tensor<*xi1>
  }
  func.func private @while_cond_1095(%arg0: tensor<*xi32>, %arg1: tensor<!tf.variant>, %arg2: tensor<*xf32>) -> tensor<*xi1> {
    %0 = "tf.Const"() {dtype = i32, value = dense<3> : tensor<i32>} : () -> tensor<i32> loc("while/Less/y")
    %1 = "tf.Less"(%arg0, %0) {T = i32} : (tensor<*xi32>, tensor<i32>) -> tensor<*xi1> loc("while/Less")
    %2 = "tf.Identity"(%1) {T = i1} : (tensor<*xi1>) -> tensor<*xi1> loc("while/Identity")
    return %2 : tensor<*xi1>
  }
  func.func private @while_body_1096(%arg0: tensor<*xi32>, %arg1: tensor<!tf.variant>, %arg2: tensor<*xf32>) -> (tensor<*xi32>, tensor<!tf.variant>, tensor<*xf32>) {
    %0 = "tf.Const"() {dtype = i32, value = dense<1> : tensor<i32>} : () -> tensor<i32> loc("while/add/y")
    %1 = "tf.AddV2"(%arg0, %0) {T = i32} : (tensor<*xi32>, tensor<i32>) -> tensor<*xi32> loc("while/add")
    %2 = "tf.Cast"(%arg0) {DstT = f32, SrcT = i32, Truncate = false} : (tensor<*xi32>) -> tensor<*xf32> loc("while/Cast")
    %3 = "tf.Greater"(%arg2, %2) {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xi1> loc("while/Greater")
    %4 = "tf.TensorListSetItem"(%arg1, %arg0, %3) {element_dtype = i1, resize_if_index_out_of_bounds = true} : (tensor<!tf.variant>, tensor<*xi32>, tensor<*xi1>) -> tensor<!tf.variant> loc("while/TensorArrayV2Write/TensorListSetItem")
    %5 = "tf.Identity"(%1) {T = i32} : (tensor<*xi32>) -> tensor<*xi32> loc("while/Identity_2")
    %6 = "tf.Identity"(%4) {T = tensor<!tf.variant>} : (tensor<!tf.variant>) -> tensor<!tf.variant> loc("while/Identity_3")
    return %5, %6, %arg2 : tensor<*xi32>, tensor<!tf.variant>, tensor<*xf32>
  }
}
