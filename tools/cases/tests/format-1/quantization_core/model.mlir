module attributes {onnx.opset = 21, tenon.format = 1} {
  func.func @main(%arg0: tensor<2x4xf32>, %arg1: tensor<1x2x4x4xui8>) -> (tensor<2x4xui8>, tensor<2x4xf32>, tensor<2x4xi8>, tensor<2x4xf32>, tensor<2x4xi8>, tensor<2x4xui8>, tensor<f32>, tensor<ui8>, tensor<2x3xi32>, tensor<2x3xui8>, tensor<1x3x4x4xi32>, tensor<1x3x3x3xui8>) attributes {inputs = ["x0", "x1"], outputs = ["QuantizeLinear0_0", "DequantizeLinear1_0", "QuantizeLinear2_0", "DequantizeLinear3_0", "QuantizeLinear4_0", "DynamicQuantizeLinear5_0", "DynamicQuantizeLinear5_1", "DynamicQuantizeLinear5_2", "MatMulInteger6_0", "QLinearMatMul7_0", "ConvInteger8_0", "QLinearConv9_0"]} {
    %c2_i64 = core.constant {value = dense<2> : tensor<i64>} : tensor<i64>
    %c4_i64 = core.constant {value = dense<4> : tensor<i64>} : tensor<i64>
    %c1_i64 = core.constant {value = dense<1> : tensor<i64>} : tensor<i64>
    %0 = core.constant {value = dense<0.125> : tensor<f32>} : tensor<f32>
    %c5_ui8 = core.constant {value = dense<5> : tensor<ui8>} : tensor<ui8>
    %1 = core.constant {value = dense<[1, -2, 3]> : tensor<3xi32>} : tensor<3xi32>
    %2 = core.broadcast %0, %c2_i64, %c4_i64 : tensor<2x4xf32>
    %3 = core.constant {value = dense<10.0> : tensor<f32>} : tensor<f32>
    %4 = core.broadcast %3, %c2_i64, %c4_i64 : tensor<2x4xf32>
    %5 = core.constant {value = dense<[[0.125], [0.5]]> : tensor<2x1xf32>} : tensor<2x1xf32>
    %6 = core.broadcast %5, %c2_i64, %c4_i64 : tensor<2x4xf32>
    %7 = core.constant {value = dense<[[-3.0], [4.0]]> : tensor<2x1xf32>} : tensor<2x1xf32>
    %8 = core.broadcast %7, %c2_i64, %c4_i64 : tensor<2x4xf32>
    %9 = core.constant {value = dense<[[0.125, 0.125, 0.25, 0.25], [0.5, 0.5, 1.0, 1.0]]> : tensor<2x4xf32>} : tensor<2x4xf32>
    %10 = core.constant {value = dense<0.0> : tensor<2x4xf32>} : tensor<2x4xf32>
    %11 = core.constant {value = dense<0.0> : tensor<f32>} : tensor<f32>
    %12 = core.constant {value = dense<255.0> : tensor<f32>} : tensor<f32>
    %13 = core.constant {value = dense<1.0> : tensor<f32>} : tensor<f32>
    %c10_i32 = core.constant {value = dense<10> : tensor<i32>} : tensor<i32>
    %14 = core.broadcast %c10_i32, %c2_i64, %c4_i64 : tensor<2x4xi32>
    %c3_i64 = core.constant {value = dense<3> : tensor<i64>} : tensor<i64>
    %15 = core.constant {value = dense<[[5, 3, 4], [11, -2, 9], [6, -7, 0], [10, 4, -7]]> : tensor<4x3xi32>} : tensor<4x3xi32>
    %16 = core.constant {value = dense<0.104166664> : tensor<f32>} : tensor<f32>
    %17 = core.broadcast %16, %c2_i64, %c3_i64 : tensor<2x3xf32>
    %18 = core.constant {value = dense<100.0> : tensor<f32>} : tensor<f32>
    %19 = core.broadcast %18, %c2_i64, %c3_i64 : tensor<2x3xf32>
    %c0_i64 = core.constant {value = dense<0> : tensor<i64>} : tensor<i64>
    %c16_i64 = core.constant {value = dense<16> : tensor<i64>} : tensor<i64>
    %c8_i64 = core.constant {value = dense<8> : tensor<i64>} : tensor<i64>
    %20 = core.constant {value = dense<[[[7, 7, 0], [7, 3, 6], [6, 4, 8], [1, 4, 5], [6, 3, 4], [5, 6, 2], [3, 2, 3], [6, 8, 2]]]> : tensor<1x8x3xi32>} : tensor<1x8x3xi32>
    %c5_i32 = core.constant {value = dense<5> : tensor<i32>} : tensor<i32>
    %21 = core.broadcast %c5_i32, %c1_i64, %c16_i64, %c8_i64 : tensor<1x16x8xi32>
    %c9_i64 = core.constant {value = dense<9> : tensor<i64>} : tensor<i64>
    %22 = core.constant {value = dense<[[[3, 3, -4], [3, -1, 2], [2, 0, 4], [-3, 0, 1], [2, -1, 0], [1, 2, -2], [-1, -2, -1], [2, 4, -2]]]> : tensor<1x8x3xi32>} : tensor<1x8x3xi32>
    %23 = core.broadcast %c5_i32, %c1_i64, %c9_i64, %c8_i64 : tensor<1x9x8xi32>
    %24 = core.broadcast %1, %c1_i64, %c3_i64, %c3_i64, %c3_i64 : tensor<1x3x3x3xi32>
    %25 = core.constant {value = dense<0.17857143> : tensor<f32>} : tensor<f32>
    %26 = core.broadcast %25, %c1_i64, %c3_i64, %c3_i64, %c3_i64 : tensor<1x3x3x3xf32>
    %27 = core.constant {value = dense<90.0> : tensor<f32>} : tensor<f32>
    %28 = core.broadcast %27, %c1_i64, %c3_i64, %c3_i64, %c3_i64 : tensor<1x3x3x3xf32>
    %29 = core.constant {value = dense<8.0> : tensor<f32>} : tensor<f32>
    %30 = core.broadcast %29, %c2_i64, %c4_i64 : tensor<2x4xf32>
    %31 = core.mul %arg0, %30 : tensor<2x4xf32> loc("QuantizeLinear0_0"("onnx.QuantizeLinear"))
    %32 = core.round %31 : tensor<2x4xf32> loc("QuantizeLinear0_0"("onnx.QuantizeLinear"))
    %33 = core.add %32, %4 : tensor<2x4xf32> loc("QuantizeLinear0_0"("onnx.QuantizeLinear"))
    %34 = core.cast %33 {to = ui8} : tensor<2x4xui8> loc("QuantizeLinear0_0"("onnx.QuantizeLinear"))
    %35 = core.cast %34 {to = f32} : tensor<2x4xf32> loc("DequantizeLinear1_0"("onnx.DequantizeLinear"))
    %36 = core.sub %35, %4 : tensor<2x4xf32> loc("DequantizeLinear1_0"("onnx.DequantizeLinear"))
    %37 = core.mul %36, %2 : tensor<2x4xf32> loc("DequantizeLinear1_0"("onnx.DequantizeLinear"))
    %38 = core.div %arg0, %6 : tensor<2x4xf32> loc("QuantizeLinear2_0"("onnx.QuantizeLinear"))
    %39 = core.round %38 : tensor<2x4xf32> loc("QuantizeLinear2_0"("onnx.QuantizeLinear"))
    %40 = core.add %39, %8 : tensor<2x4xf32> loc("QuantizeLinear2_0"("onnx.QuantizeLinear"))
    %41 = core.cast %40 {to = i8} : tensor<2x4xi8> loc("QuantizeLinear2_0"("onnx.QuantizeLinear"))
    %42 = core.cast %41 {to = f32} : tensor<2x4xf32> loc("DequantizeLinear3_0"("onnx.DequantizeLinear"))
    %43 = core.sub %42, %8 : tensor<2x4xf32> loc("DequantizeLinear3_0"("onnx.DequantizeLinear"))
    %44 = core.mul %43, %6 : tensor<2x4xf32> loc("DequantizeLinear3_0"("onnx.DequantizeLinear"))
    %45 = core.div %arg0, %9 : tensor<2x4xf32> loc("QuantizeLinear4_0"("onnx.QuantizeLinear"))
    %46 = core.round %45 : tensor<2x4xf32> loc("QuantizeLinear4_0"("onnx.QuantizeLinear"))
    %47 = core.add %46, %10 : tensor<2x4xf32> loc("QuantizeLinear4_0"("onnx.QuantizeLinear"))
    %48 = core.cast %47 {to = i8} : tensor<2x4xi8> loc("QuantizeLinear4_0"("onnx.QuantizeLinear"))
    %49 = core.reduce %arg0 {axes = [0, 1], combine = "min"} : tensor<f32> loc("DynamicQuantizeLinear5_0"("onnx.DynamicQuantizeLinear"))
    %50 = core.min %49, %11 : tensor<f32> loc("DynamicQuantizeLinear5_0"("onnx.DynamicQuantizeLinear"))
    %51 = core.reduce %arg0 {axes = [0, 1], combine = "max"} : tensor<f32> loc("DynamicQuantizeLinear5_0"("onnx.DynamicQuantizeLinear"))
    %52 = core.max %51, %11 : tensor<f32> loc("DynamicQuantizeLinear5_0"("onnx.DynamicQuantizeLinear"))
    %53 = core.eq %50, %52 : tensor<i1> loc("DynamicQuantizeLinear5_0"("onnx.DynamicQuantizeLinear"))
    %54 = core.sub %52, %50 : tensor<f32> loc("DynamicQuantizeLinear5_0"("onnx.DynamicQuantizeLinear"))
    %55 = core.div %54, %12 : tensor<f32> loc("DynamicQuantizeLinear5_0"("onnx.DynamicQuantizeLinear"))
    %56 = core.select %53, %13, %55 : tensor<f32> loc("DynamicQuantizeLinear5_0"("onnx.DynamicQuantizeLinear"))
    %57 = core.neg %50 : tensor<f32> loc("DynamicQuantizeLinear5_0"("onnx.DynamicQuantizeLinear"))
    %58 = core.div %57, %56 : tensor<f32> loc("DynamicQuantizeLinear5_0"("onnx.DynamicQuantizeLinear"))
    %59 = core.round %58 : tensor<f32> loc("DynamicQuantizeLinear5_0"("onnx.DynamicQuantizeLinear"))
    %60 = core.cast %59 {to = ui8} : tensor<ui8> loc("DynamicQuantizeLinear5_0"("onnx.DynamicQuantizeLinear"))
    %61 = core.broadcast %56, %c2_i64, %c4_i64 : tensor<2x4xf32> loc("DynamicQuantizeLinear5_0"("onnx.DynamicQuantizeLinear"))
    %62 = core.div %arg0, %61 : tensor<2x4xf32> loc("DynamicQuantizeLinear5_0"("onnx.DynamicQuantizeLinear"))
    %63 = core.round %62 : tensor<2x4xf32> loc("DynamicQuantizeLinear5_0"("onnx.DynamicQuantizeLinear"))
    %64 = core.cast %60 {to = f32} : tensor<f32> loc("DynamicQuantizeLinear5_0"("onnx.DynamicQuantizeLinear"))
    %65 = core.broadcast %64, %c2_i64, %c4_i64 : tensor<2x4xf32> loc("DynamicQuantizeLinear5_0"("onnx.DynamicQuantizeLinear"))
    %66 = core.add %63, %65 : tensor<2x4xf32> loc("DynamicQuantizeLinear5_0"("onnx.DynamicQuantizeLinear"))
    %67 = core.cast %66 {to = ui8} : tensor<2x4xui8> loc("DynamicQuantizeLinear5_0"("onnx.DynamicQuantizeLinear"))
    %68 = core.cast %34 {to = i32} : tensor<2x4xi32> loc("MatMulInteger6_0"("onnx.MatMulInteger"))
    %69 = core.sub %68, %14 : tensor<2x4xi32> loc("MatMulInteger6_0"("onnx.MatMulInteger"))
    %70 = core.matmul %69, %15 : tensor<2x3xi32> loc("MatMulInteger6_0"("onnx.MatMulInteger"))
    %71 = core.cast %70 {to = f32} : tensor<2x3xf32> loc("QLinearMatMul7_0"("onnx.QLinearMatMul"))
    %72 = core.mul %71, %17 : tensor<2x3xf32> loc("QLinearMatMul7_0"("onnx.QLinearMatMul"))
    %73 = core.round %72 : tensor<2x3xf32> loc("QLinearMatMul7_0"("onnx.QLinearMatMul"))
    %74 = core.add %73, %19 : tensor<2x3xf32> loc("QLinearMatMul7_0"("onnx.QLinearMatMul"))
    %75 = core.cast %74 {to = ui8} : tensor<2x3xui8> loc("QLinearMatMul7_0"("onnx.QLinearMatMul"))
    %76 = core.pad %arg1, %c5_ui8, %c0_i64, %c0_i64, %c0_i64, %c0_i64, %c1_i64, %c0_i64, %c0_i64, %c1_i64 : tensor<1x2x5x5xui8> loc("ConvInteger8_0"("onnx.ConvInteger"))
    %77 = core.window %76, %c4_i64, %c2_i64, %c1_i64, %c1_i64 {axis = 3} : tensor<1x2x5x4x2xui8> loc("ConvInteger8_0"("onnx.ConvInteger"))
    %78 = core.window %77, %c4_i64, %c2_i64, %c1_i64, %c1_i64 {axis = 2} : tensor<1x2x4x2x4x2xui8> loc("ConvInteger8_0"("onnx.ConvInteger"))
    %79 = core.transpose %78 {perm = [0, 2, 4, 3, 5, 1]} : tensor<1x4x4x2x2x2xui8> loc("ConvInteger8_0"("onnx.ConvInteger"))
    %80 = core.reshape %79, %c1_i64, %c16_i64, %c8_i64 : tensor<1x16x8xui8> loc("ConvInteger8_0"("onnx.ConvInteger"))
    %81 = core.cast %80 {to = i32} : tensor<1x16x8xi32> loc("ConvInteger8_0"("onnx.ConvInteger"))
    %82 = core.sub %81, %21 : tensor<1x16x8xi32> loc("ConvInteger8_0"("onnx.ConvInteger"))
    %83 = core.matmul %82, %20 : tensor<1x16x3xi32> loc("ConvInteger8_0"("onnx.ConvInteger"))
    %84 = core.reshape %83, %c1_i64, %c4_i64, %c4_i64, %c3_i64 : tensor<1x4x4x3xi32> loc("ConvInteger8_0"("onnx.ConvInteger"))
    %85 = core.transpose %84 {perm = [0, 3, 1, 2]} : tensor<1x3x4x4xi32> loc("ConvInteger8_0"("onnx.ConvInteger"))
    %86 = core.window %arg1, %c3_i64, %c2_i64, %c1_i64, %c1_i64 {axis = 3} : tensor<1x2x4x3x2xui8> loc("QLinearConv9_0"("onnx.QLinearConv"))
    %87 = core.window %86, %c3_i64, %c2_i64, %c1_i64, %c1_i64 {axis = 2} : tensor<1x2x3x2x3x2xui8> loc("QLinearConv9_0"("onnx.QLinearConv"))
    %88 = core.transpose %87 {perm = [0, 2, 4, 3, 5, 1]} : tensor<1x3x3x2x2x2xui8> loc("QLinearConv9_0"("onnx.QLinearConv"))
    %89 = core.reshape %88, %c1_i64, %c9_i64, %c8_i64 : tensor<1x9x8xui8> loc("QLinearConv9_0"("onnx.QLinearConv"))
    %90 = core.cast %89 {to = i32} : tensor<1x9x8xi32> loc("QLinearConv9_0"("onnx.QLinearConv"))
    %91 = core.sub %90, %23 : tensor<1x9x8xi32> loc("QLinearConv9_0"("onnx.QLinearConv"))
    %92 = core.matmul %91, %22 : tensor<1x9x3xi32> loc("QLinearConv9_0"("onnx.QLinearConv"))
    %93 = core.reshape %92, %c1_i64, %c3_i64, %c3_i64, %c3_i64 : tensor<1x3x3x3xi32> loc("QLinearConv9_0"("onnx.QLinearConv"))
    %94 = core.add %93, %24 : tensor<1x3x3x3xi32> loc("QLinearConv9_0"("onnx.QLinearConv"))
    %95 = core.cast %94 {to = f32} : tensor<1x3x3x3xf32> loc("QLinearConv9_0"("onnx.QLinearConv"))
    %96 = core.mul %95, %26 : tensor<1x3x3x3xf32> loc("QLinearConv9_0"("onnx.QLinearConv"))
    %97 = core.round %96 : tensor<1x3x3x3xf32> loc("QLinearConv9_0"("onnx.QLinearConv"))
    %98 = core.add %97, %28 : tensor<1x3x3x3xf32> loc("QLinearConv9_0"("onnx.QLinearConv"))
    %99 = core.cast %98 {to = ui8} : tensor<1x3x3x3xui8> loc("QLinearConv9_0"("onnx.QLinearConv"))
    %100 = core.transpose %99 {perm = [0, 3, 1, 2]} : tensor<1x3x3x3xui8> loc("QLinearConv9_0"("onnx.QLinearConv"))
    return %34, %37, %41, %44, %48, %67, %56, %60, %70, %75, %85, %100 : tensor<2x4xui8>, tensor<2x4xf32>, tensor<2x4xi8>, tensor<2x4xf32>, tensor<2x4xi8>, tensor<2x4xui8>, tensor<f32>, tensor<ui8>, tensor<2x3xi32>, tensor<2x3xui8>, tensor<1x3x4x4xi32>, tensor<1x3x3x3xui8>
  }
}
