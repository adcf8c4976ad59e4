// The last sum shows the middle extent to be 1, after the row's maximum has got a loop for it.
func.func @main(%x: tensor<?x?x?xf32>, %y: tensor<?x1x?xf32>) -> tensor<?x?x?xf32> attributes {
    shapes = [[3, 1, 4], [3, 1, 4]],
    patterns = [dense<[1.0, 5.0, -2.0, 3.0, 9.0, 0.0, 4.0]> : tensor<7xf32>, dense<[2.0, 7.0, 1.0]> : tensor<3xf32>]} {
  %one = core.constant dense<1> : tensor<i64>
  %rows = core.dim %x {axis = 0} : tensor<i64>
  %middle = core.dim %x {axis = 1} : tensor<i64>
  %columns = core.dim %x {axis = 2} : tensor<i64>
  %most = core.reduce %x {axes = [2], combine = "max"} : tensor<?x?xf32>
  %kept = core.reshape %most, %rows, %middle, %one : tensor<?x?x?xf32>
  %spread = core.broadcast %kept, %rows, %middle, %columns : tensor<?x?x?xf32>
  %below = core.sub %x, %spread : tensor<?x?x?xf32>
  %sum = core.add %below, %y : tensor<?x?x?xf32>
  return %sum : tensor<?x?x?xf32>
}
