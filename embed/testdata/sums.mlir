// `items`, with the sum of `x` appended until there are `length` of them. Each step is a dispatch that takes the list.
func.func @main(%items: !core.list<tensor<?xi32>>, %x: tensor<?x?xi32>, %axes: tensor<?xi64>, %length: tensor<i64>)
    -> !core.list<tensor<?xi32>> attributes {inputs = ["items", "x", "axes", "length"], outputs = ["longer"]} {
  %longer = core.while %items : !core.list<tensor<?xi32>> (%list: !core.list<tensor<?xi32>>) {
    %count = "onnx.SequenceLength"(%list) : (!core.list<tensor<?xi32>>) -> tensor<i64>
    %short = core.lt %count, %length : tensor<i1>
    core.yield %short
  } (%list: !core.list<tensor<?xi32>>) {
    %sum = "onnx.ReduceSum"(%x, %axes) {keepdims = 0} : (tensor<?x?xi32>, tensor<?xi64>) -> tensor<?xi32>
    %next = "onnx.SequenceInsert"(%list, %sum) : (!core.list<tensor<?xi32>>, tensor<?xi32>) -> !core.list<tensor<?xi32>>
    core.yield %next
  }
  return %longer : !core.list<tensor<?xi32>>
}
