// A view of a constant gets a kernel, which needs constants that come after the view.
module attributes {tenon.format = 1} {
  func.func @main(%arg0: tensor<7x3xf32>) -> tensor<?xf32> attributes {inputs = ["x0"], outputs = ["y0"], patterns = [dense<[-51.0, -27.0, -33.0, -5.0, -28.0, -16.0, 4.0, -6.0, 14.0, 12.0, -12.0, 25.0, -5.0, -29.0, -17.0, 26.0, 9.0, 19.0, 18.0, -6.0, 15.0]> : tensor<21xf32>], shapes = [[7, 3]]} {
    %0 = core.constant dense<0.0> : tensor<1xf32>
    %1 = core.dim %arg0 {axis = 1} : tensor<i64>
    %2 = core.broadcast %0, %1 : tensor<?xf32>
    return %2 : tensor<?xf32>
  }
}
