// Fills row `at` of `rows` with that number, and sums them all. With `stall`, it then never ends.
func.func @main(%at: tensor<i64>, %stall: tensor<i1>, %rows: tensor<256x64xf32>) -> (tensor<f32>, tensor<256x64xf32>)
    attributes {inputs = ["at", "stall", "rows"], outputs = ["sum", "next"]} {
  %number = core.cast %at {to = f32} : tensor<f32>
  %row = core.broadcast %number, 1, 64 : tensor<1x64xf32>
  %indices = core.broadcast %at, 1, 64 : tensor<1x64xi64>
  %next = core.scatter %rows, %row, %indices {follows = [-1, 1]} : tensor<256x64xf32>
  %sum = core.reduce %next {axes = [0, 1], combine = "add"} : tensor<f32>
  core.while () {
    core.yield %stall
  } () {
  }
  return %sum, %next : tensor<f32>, tensor<256x64xf32>
}
