// A repeated constant is both a result and an operand of a kernel, which reads it as a scalar but must still store it.
module attributes {tenon.format = 1} {
  func.func @main(%x: tensor<?x48xf32>) -> (tensor<?x48xf32>, tensor<?x48xf32>) attributes {patterns = [dense<[1.0, -3.0, 4.0]> : tensor<3xf32>], shapes = [[2, 48]]} {
    %rows = core.dim %x {axis = 0} : tensor<i64>
    %columns = core.dim %x {axis = 1} : tensor<i64>
    %one = core.constant dense<1> : tensor<i64>
    %two = core.constant dense<2.0> : tensor<f32>
    %twos = core.broadcast %two, %rows, %columns : tensor<?x48xf32>
    %capped = core.min %x, %twos : tensor<?x48xf32>
    %least = core.reduce %capped {axes = [1], combine = "min"} : tensor<?xf32>
    %column = core.reshape %least, %rows, %one : tensor<?x1xf32>
    %spread = core.broadcast %column, %rows, %columns : tensor<?x48xf32>
    %y = core.sub %capped, %spread : tensor<?x48xf32>
    return %twos, %y : tensor<?x48xf32>, tensor<?x48xf32>
  }
}
