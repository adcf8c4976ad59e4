// Counts its runs: `next` and `shown` are `count` plus one. It never ends if `stall` is true.
func.func @main(%stall: tensor<i1>, %count: tensor<64xi64>) -> (tensor<64xi64>, tensor<64xi64>)
    attributes {inputs = ["stall", "count"], outputs = ["shown", "next"]} {
  %one = core.constant dense<1> : tensor<i64>
  %step = core.while %one : tensor<i64> (%seen: tensor<i64>) {
    core.yield %stall
  } (%seen: tensor<i64>) {
    %more = core.add %seen, %one : tensor<i64>
    core.yield %more
  }
  %next = "onnx.Add"(%count, %step) : (tensor<64xi64>, tensor<i64>) -> tensor<64xi64>
  return %next, %next : tensor<64xi64>, tensor<64xi64>
}
