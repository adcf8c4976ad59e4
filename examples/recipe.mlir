// Applies a recipe to a vector, one step per entry of `steps`: 0 adds one, 1 squares, and anything else normalises.
// It is a `tf.while_loop` around a `tf.switch_case`, in the dialect that TensorFlow models are imported into.
module attributes {tenon.format = 1} {
  func.func @main(%steps: tensor<?xi32>, %x: tensor<?xf32>) -> tensor<*xf32> attributes {inputs = ["steps", "x"], outputs = ["y"]} {
    %zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
    %end:3 = "tf.While"(%zero, %steps, %x) {body = @step, cond = @unfinished} : (tensor<i32>, tensor<?xi32>, tensor<?xf32>) -> (tensor<*xi32>, tensor<*xi32>, tensor<*xf32>) loc("loop")
    return %end#2 : tensor<*xf32>
  }
  func.func private @unfinished(%i: tensor<*xi32>, %steps: tensor<*xi32>, %x: tensor<*xf32>) -> tensor<*xi1> {
    %count = "tf.Size"(%steps) : (tensor<*xi32>) -> tensor<*xi32>
    %more = "tf.Less"(%i, %count) : (tensor<*xi32>, tensor<*xi32>) -> tensor<*xi1>
    return %more : tensor<*xi1>
  }
  func.func private @step(%i: tensor<*xi32>, %steps: tensor<*xi32>, %x: tensor<*xf32>) -> (tensor<*xi32>, tensor<*xi32>, tensor<*xf32>) {
    %zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
    %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
    %choice = "tf.GatherV2"(%steps, %i, %zero) : (tensor<*xi32>, tensor<*xi32>, tensor<i32>) -> tensor<*xi32> loc("choice")
    %y = "tf.Case"(%choice, %x) {branches = [@add_one, @square, @normalise]} : (tensor<*xi32>, tensor<*xf32>) -> tensor<*xf32> loc("switch")
    %next = "tf.AddV2"(%i, %one) : (tensor<*xi32>, tensor<i32>) -> tensor<*xi32>
    return %next, %steps, %y : tensor<*xi32>, tensor<*xi32>, tensor<*xf32>
  }
  func.func private @add_one(%x: tensor<*xf32>) -> tensor<*xf32> {
    %one = "tf.Const"() {value = dense<1.0> : tensor<f32>} : () -> tensor<f32>
    %y = "tf.AddV2"(%x, %one) : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
    return %y : tensor<*xf32>
  }
  func.func private @square(%x: tensor<*xf32>) -> tensor<*xf32> {
    %y = "tf.Mul"(%x, %x) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    return %y : tensor<*xf32>
  }
  func.func private @normalise(%x: tensor<*xf32>) -> tensor<*xf32> {
    %axis = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
    %total = "tf.Sum"(%x, %axis) : (tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
    %y = "tf.RealDiv"(%x, %total) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32> loc("share")
    return %y : tensor<*xf32>
  }
}
