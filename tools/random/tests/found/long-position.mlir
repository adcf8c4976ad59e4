// A position too long to expand into a polynomial still differs from lane to lane.
func.func @main(%x: tensor<?x?x?x?xf32>, %a: tensor<i64>, %b: tensor<i64>, %c: tensor<i64>, %d: tensor<i64>)
    -> tensor<?x?x?x?xf32> attributes {shapes = [[2, 3, 9, 5], [], [], [], []], patterns = [
      dense<[1.0, 5.0, -2.0, 3.0, 9.0, 0.0, 4.0]> : tensor<7xf32>,
      dense<1> : tensor<1xi64>, dense<0> : tensor<1xi64>, dense<2> : tensor<1xi64>, dense<0> : tensor<1xi64>]} {
  %fill = core.constant dense<8.0> : tensor<f32>
  %ab = core.add %a, %b : tensor<i64>
  %cd = core.add %c, %d : tensor<i64>
  %padded = core.pad %x, %fill, %ab, %cd, %ab, %cd, %ab, %cd, %ab, %cd : tensor<?x?x?x?xf32>
  %turned = core.transpose %padded {perm = [0, 3, 1, 2]} : tensor<?x?x?x?xf32>
  return %turned : tensor<?x?x?x?xf32>
}
