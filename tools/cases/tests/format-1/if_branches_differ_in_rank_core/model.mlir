module attributes {onnx.opset = 17, tenon.format = 1} {
  func.func @main(%arg0: tensor<?x?xf32, #core.dims<"s0", "s1">>) -> (tensor<*xi64>, tensor<*xf32>) attributes {inputs = ["x"], outputs = ["shape", "flat"]} {
    %c1_i64 = core.constant {value = dense<1> : tensor<i64>} : tensor<i64>
    %0 = core.dim %arg0 {axis = 0} : tensor<i64>
    %1 = core.dim %arg0 {axis = 1} : tensor<i64>
    %2 = core.eq %1, %c1_i64 : tensor<i1> loc("single"("onnx.Equal"))
    %3 = core.if %2 : tensor<*xf32> {
      %4 = core.mul %0, %1 : tensor<i64> loc("a"("onnx.Squeeze"))
      %5 = core.eq %4, %0 : tensor<i1> loc("a"("onnx.Squeeze"))
      core.check %5, %4, %0 {message = "cannot reshape {} elements to [{}]: the number of elements differs"} loc("a"("onnx.Squeeze"))
      %6 = core.reshape %arg0, %0 : tensor<?xf32, #core.dims<"s0">> loc("a"("onnx.Squeeze"))
      %7 = core.widen %6 {to = tensor<*xf32>} : tensor<*xf32> loc("v"("onnx.If"))
      core.yield %7 loc("v"("onnx.If"))
    } {
      %8 = core.widen %arg0 {to = tensor<*xf32>} : tensor<*xf32> loc("v"("onnx.If"))
      core.yield %8 loc("v"("onnx.If"))
    } loc("v"("onnx.If"))
    %9:2 = core.dispatch %3, %arg0 {keys = ["rank", "rank"]} : tensor<*xi64>, tensor<*xf32> (%arg1: tensor<*xf32>, %arg2: tensor<?x?xf32>) {
      %10 = core.constant {value = dense<-1> : tensor<1xi64>} : tensor<1xi64>
      %11 = "onnx.Relu"(%arg1) : (tensor<*xf32>) -> !core.any loc("positive")
      %12 = "onnx.Add"(%11, %arg2) : (!core.any, tensor<?x?xf32>) -> !core.any loc("mixed")
      %13 = "onnx.Shape"(%arg1) : (tensor<*xf32>) -> tensor<?xi64> loc("shape")
      %14 = "onnx.Reshape"(%12, %10) : (!core.any, tensor<1xi64>) -> tensor<?xf32> loc("flat")
      %15 = core.narrow %13 {to = tensor<*xi64>} : tensor<*xi64> loc("shape")
      %16 = core.narrow %14 {to = tensor<*xf32>} : tensor<*xf32> loc("flat")
      return %15, %16 : tensor<*xi64>, tensor<*xf32>
    } loc("positive")
    return %9#0, %9#1 : tensor<*xi64>, tensor<*xf32>
  }
}
