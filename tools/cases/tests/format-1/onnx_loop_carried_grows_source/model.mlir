module attributes {onnx.opset = 13, tenon.format = 1} {
  func.func @main(%arg0: tensor<1x?xf32>, %arg1: tensor<i64>) -> tensor<?x?xf32> attributes {inputs = ["x", "n"], outputs = ["rows"]} {
    %0 = "onnx.Constant"() {value = dense<0> : tensor<1xi64>} : () -> tensor<1xi64> loc("first")
    %1 = "onnx.Constant"() {value = dense<true> : tensor<i1>} : () -> !core.any loc("start")
    %2 = "onnx.Loop"(%arg1, %1, %arg0) ({
    ^bb0(%arg2: tensor<i64>, %arg3: tensor<i1>, %arg4: tensor<?x?xf32>):
      %3 = "onnx.Identity"(%arg3) : (tensor<i1>) -> tensor<i1> loc("go_on")
      %4 = "onnx.ReduceSum"(%arg4, %0) : (tensor<?x?xf32>, tensor<1xi64>) -> !core.any loc("total")
      %5 = "onnx.Tanh"(%4) : (!core.any) -> !core.any loc("row")
      %6 = "onnx.Concat"(%arg4, %5) {axis = 0} : (tensor<?x?xf32>, !core.any) -> tensor<?x?xf32> loc("longer")
      "onnx.Yield"(%3, %6) : (tensor<i1>, tensor<?x?xf32>) -> () loc("rows")
    }) : (tensor<i64>, !core.any, tensor<1x?xf32>) -> tensor<?x?xf32> loc("rows")
    return %2 : tensor<?x?xf32>
  }
}
