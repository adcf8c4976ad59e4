// `items`, with copies of `x` appended until there are `length` of them.
func.func @main(%items: !core.list<tensor<?xf32>>, %x: tensor<?xf32>, %length: tensor<i64>) -> !core.list<tensor<?xf32>>
    attributes {inputs = ["items", "x", "length"], outputs = ["longer"]} {
  %longer = core.while %items : !core.list<tensor<?xf32>> (%list: !core.list<tensor<?xf32>>) {
    %count = core.list_length %list : tensor<i64>
    %short = core.lt %count, %length : tensor<i1>
    core.yield %short
  } (%list: !core.list<tensor<?xf32>>) {
    %end = core.list_length %list : tensor<i64>
    %next = core.list_insert %list, %end, %x : !core.list<tensor<?xf32>>
    core.yield %next
  }
  return %longer : !core.list<tensor<?xf32>>
}
