// `x`, with one seeded draw added to each element.
func.func @main(%x: tensor<?xui64>) -> tensor<?xui64> attributes {inputs = ["x"], outputs = ["y"]} {
  %bits = core.random {seed = 7} : tensor<ui64>
  %y = "onnx.Add"(%x, %bits) : (tensor<?xui64>, tensor<ui64>) -> tensor<?xui64>
  return %y : tensor<?xui64>
}
