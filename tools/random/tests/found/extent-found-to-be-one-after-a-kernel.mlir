// The extent that the convolution finds to be 1 is a loop of the kernel before it.
module attributes {tenon.format = 2} {
  func.func @main(%arg0: tensor<?x?x?x?xf32>, %arg1: tensor<?x?x?x?xi64>, %arg2: tensor<i64>, %arg3: tensor<i64>, %arg4: tensor<i64>, %arg5: tensor<3x2x17x1xi64>, %arg6: tensor<3x3x1x1xi64>) -> (tensor<?x?x?x?xi64>, tensor<?x?x?x?xi64>) attributes {inputs = ["x0", "x1", "x2", "x3", "x4", "x5", "x6"], outputs = ["y0", "y1"], patterns = [dense<[0.0, 4.0, -4.0, -2.0, 2.0, 3.0, 4.0, 3.0, -3.0, 2.0, 0.0, -1.0, -2.0, 0.0, 4.0, -3.0, 2.0, 1.0, -4.0, 0.0, 4.0, -1.0, 3.0, -2.0, -1.0, 0.0, -3.0, -1.0, 1.0, 3.0, 0.0, 1.0, 1.0, 3.0, -2.0, 2.0, -1.0, 4.0, -2.0, 2.0, -2.0, -3.0, 2.0, -2.0, 1.0, -4.0, 4.0, -2.0, 1.0, 3.0, -4.0, 1.0, -4.0, 2.0, -3.0, -2.0, -1.0, 4.0, -1.0, -1.0, -2.0]> : tensor<61xf32>, dense<[3, -4, -3, -4, -1, 3, -2, -4, -1, 1, -1, 0, 3, 2, -3, 0, -2, 0, -2, 4, -2, 0, 2, -3, 3, 0, -3, -2, -2, 2, -3, -4, -2, -2, -1, -2, -4, 0, 0, 4, -1, -2, 0, 0, -4, -4, -4, 4, 4, 4, -2, 0, 3, -3, -4, 1, 2, -1, -3, 3, 0]> : tensor<61xi64>, dense<5> : tensor<1xi64>, dense<0> : tensor<1xi64>, dense<18> : tensor<1xi64>, dense<[-2, -3, -1, -4, -3, -2, -2, -3, 1, 3, 0, -1, -1, 0, -1, 0, -3, 0, -3, 2, -4, 4, -3, -1, -2, -3, 2, -1, 0, 2, 4, 2, 4, 1, 0, -2, 1, 1, -1, -3, -3, 3, -3, 2, 3, -1, 4, 4, -4, 0, 1, 0, -1, -2, -2, -2, 3, 3, 1, 1, 4]> : tensor<61xi64>, dense<[3074457345618258602, 0, 1, -3, 0, -2, 4, 0, -2]> : tensor<9xi64>], shapes = [[3, 2, 17, 1], [3, 2, 17, 1], [], [], [], [3, 2, 17, 1], [3, 3, 1, 1]]} {
    %0 = core.cast %arg0 {to = i64} : tensor<?x?x?x?xi64>
    %1 = core.add %arg1, %0 : tensor<?x?x?x?xi64>
    %c1_i64 = core.constant dense<1> : tensor<i64>
    %c0_i64 = core.constant dense<0> : tensor<i64>
    %2 = core.add %c1_i64, %arg4 : tensor<i64>
    %3 = core.sub %2, %c0_i64 : tensor<i64>
    %4 = core.conv_transpose %1, %arg6, -1, %arg2, %arg3, %3 {dilations = [1, 1], groups = 1, strides = [1, 1]} : tensor<?x?x?x?xi64>
    %5 = core.mul %0, %1 : tensor<?x?x?x?xi64>
    %6 = core.scan %5 {axis = 1, combine = "add"} : tensor<?x?x?x?xi64>
    %7 = core.sub %6, %arg5 : tensor<?x?x?x?xi64>
    return %4, %7 : tensor<?x?x?x?xi64>, tensor<?x?x?x?xi64>
  }
}
