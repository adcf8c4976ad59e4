// A little of all that a run can hold: packed weights, a loop, a list, and a dispatch on `axes`.
// Step i reads column i of `ids`, going round as often as `steps` asks.
func.func @main(%ids: tensor<?x?xi64>, %state: tensor<?x32xf32>, %steps: tensor<i64>, %axes: tensor<?xi64>)
    -> (!core.any, !core.any, !core.any)
    attributes {inputs = ["ids", "state", "steps", "axes"], outputs = ["scores", "peaks", "history"]} {
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %cells = core.constant dense<1024> : tensor<i64>
  %square = core.constant dense<[32, 32]> : tensor<2xi64>
  %gain = core.constant dense<0.125> : tensor<f32>
  %counted = "onnx.Range"(%zero, %cells, %one) : (tensor<i64>, tensor<i64>, tensor<i64>) -> tensor<1024xi64>
  %squared = "onnx.Mul"(%counted, %counted) : (tensor<1024xi64>, tensor<1024xi64>) -> tensor<1024xi64>
  %angles = "onnx.Cast"(%squared) {to = 1} : (tensor<1024xi64>) -> tensor<1024xf32>
  %noise = "onnx.Sin"(%angles) : (tensor<1024xf32>) -> tensor<1024xf32>
  %table = "onnx.Reshape"(%noise, %square) : (tensor<1024xf32>, tensor<2xi64>) -> tensor<32x32xf32>
  %weights = "onnx.Mul"(%table, %gain) : (tensor<32x32xf32>, tensor<f32>) -> tensor<32x32xf32>
  %extents = "onnx.Shape"(%ids) : (tensor<?x?xi64>) -> tensor<2xi64>
  %length = "onnx.Gather"(%extents, %one) : (tensor<2xi64>, tensor<i64>) -> tensor<i64>
  %empty = "onnx.SequenceEmpty"() : () -> !core.list<tensor<?x32xf32>>
  %last:3 = core.while %zero, %state, %empty : tensor<i64>, tensor<?x32xf32>, !core.list<tensor<?x32xf32>>
      (%i: tensor<i64>, %h: tensor<?x32xf32>, %seen: !core.list<tensor<?x32xf32>>) {
    %more = core.lt %i, %steps : tensor<i1>
    core.yield %more
  } (%i: tensor<i64>, %h: tensor<?x32xf32>, %seen: !core.list<tensor<?x32xf32>>) {
    %column = "onnx.Mod"(%i, %length) : (tensor<i64>, tensor<i64>) -> tensor<i64> loc("wrap")
    %tokens = "onnx.Gather"(%ids, %column) {axis = 1} : (tensor<?x?xi64>, tensor<i64>) -> tensor<?xi64>
    %x = "onnx.Gather"(%table, %tokens) : (tensor<32x32xf32>, tensor<?xi64>) -> tensor<?x32xf32> loc("embed")
    %mixed = "onnx.MatMul"(%h, %weights) : (tensor<?x32xf32>, tensor<32x32xf32>) -> tensor<?x32xf32>
    %sum = "onnx.Add"(%mixed, %x) : (tensor<?x32xf32>, tensor<?x32xf32>) -> tensor<?x32xf32> loc("join")
    %next = "onnx.Tanh"(%sum) : (tensor<?x32xf32>) -> tensor<?x32xf32>
    %longer = "onnx.SequenceInsert"(%seen, %next)
      : (!core.list<tensor<?x32xf32>>, tensor<?x32xf32>) -> !core.list<tensor<?x32xf32>>
    %after = core.add %i, %one : tensor<i64>
    core.yield %after, %next, %longer
  }
  %scores = "onnx.Softmax"(%last#1) : (tensor<?x32xf32>) -> !core.any
  %peaks = "onnx.ReduceMax"(%scores, %axes) {keepdims = 0} : (!core.any, tensor<?xi64>) -> !core.any loc("peak")
  %history = "onnx.ConcatFromSequence"(%last#2) {axis = 0} : (!core.list<tensor<?x32xf32>>) -> !core.any
  return %scores, %peaks, %history : !core.any, !core.any, !core.any
}
