module attributes {onnx.opset = 21, tenon.format = 1} {
  func.func @main(%arg0: tensor<?xi32, #core.dims<"s0">>, %arg1: tensor<?xi32, #core.dims<"s1">>, %arg2: tensor<?xui8, #core.dims<"s2">>, %arg3: tensor<?xui8, #core.dims<"s3">>, %arg4: tensor<?xf32, #core.dims<"s4">>) -> (tensor<?xi32, #core.dims<"s5">>, tensor<?xi32, #core.dims<"s5">>, tensor<?xi32, #core.dims<"s5">>, tensor<?xi32, #core.dims<"s5">>, tensor<?xi32, #core.dims<"s5">>, tensor<?xi32, #core.dims<"s5">>, tensor<?xi32, #core.dims<"s5">>, tensor<?xi32, #core.dims<"s5">>, tensor<?xi32, #core.dims<"s5">>, tensor<?xi32, #core.dims<"s5">>, tensor<?xi32, #core.dims<"s5">>, tensor<?xi32, #core.dims<"s0">>, tensor<?xi32, #core.dims<"s0">>, tensor<3xui8>, tensor<3xui8>, tensor<?xi1, #core.dims<"s5">>, tensor<?xi1, #core.dims<"s5">>, tensor<?xi1, #core.dims<"s5">>, tensor<?xi8, #core.dims<"s4">>, tensor<?xi64, #core.dims<"s4">>, tensor<?xi1, #core.dims<"s4">>, tensor<?xf16, #core.dims<"s4">>, tensor<?xf64, #core.dims<"s4">>, tensor<?xf32, #core.dims<"s0">>) attributes {inputs = ["x0", "x1", "x2", "x3", "x4"], outputs = ["Add0_0", "Sub1_0", "Mul2_0", "Div3_0", "Mod4_0", "Min5_0", "Max6_0", "BitwiseAnd7_0", "BitwiseOr8_0", "BitwiseXor9_0", "Mod10_0", "BitwiseNot11_0", "Clip12_0", "BitShift13_0", "BitShift14_0", "And18_0", "Or22_0", "Xor26_0", "Cast27_0", "Cast28_0", "Cast29_0", "Cast30_0", "Cast31_0", "CastLike32_0"]} {
    %cm3_i32 = core.constant {value = dense<-3> : tensor<i32>} : tensor<i32>
    %0 = core.constant {value = dense<[1, 2, 7]> : tensor<3xui8>} : tensor<3xui8>
    %c0_i32 = core.constant {value = dense<0> : tensor<i32>} : tensor<i32>
    %c1_i64 = core.constant {value = dense<1> : tensor<i64>} : tensor<i64>
    %c3_i64 = core.constant {value = dense<3> : tensor<i64>} : tensor<i64>
    %1 = core.dim %arg0 {axis = 0} : tensor<i64>
    %2 = core.dim %arg1 {axis = 0} : tensor<i64>
    %3 = core.dim %arg2 {axis = 0} : tensor<i64>
    %4 = core.dim %arg3 {axis = 0} : tensor<i64>
    %5 = core.eq %1, %c1_i64 : tensor<i1> loc("Add0_0"("onnx.Add"))
    %6 = core.select %5, %2, %1 : tensor<i64> loc("Add0_0"("onnx.Add"))
    %7 = core.eq %1, %6 : tensor<i1> loc("Add0_0"("onnx.Add"))
    %8 = core.or %5, %7 : tensor<i1> loc("Add0_0"("onnx.Add"))
    core.check %8, %1, %6 {message = "cannot broadcast an extent of {} to {}"} loc("Add0_0"("onnx.Add"))
    %9 = core.broadcast %arg0, %6 : tensor<?xi32, #core.dims<"s5">> loc("Add0_0"("onnx.Add"))
    %10 = core.eq %2, %c1_i64 : tensor<i1> loc("Add0_0"("onnx.Add"))
    %11 = core.eq %2, %6 : tensor<i1> loc("Add0_0"("onnx.Add"))
    %12 = core.or %10, %11 : tensor<i1> loc("Add0_0"("onnx.Add"))
    core.check %12, %2, %6 {message = "cannot broadcast an extent of {} to {}"} loc("Add0_0"("onnx.Add"))
    %13 = core.broadcast %arg1, %6 : tensor<?xi32, #core.dims<"s5">> loc("Add0_0"("onnx.Add"))
    %14 = core.add %9, %13 : tensor<?xi32, #core.dims<"s5">> loc("Add0_0"("onnx.Add"))
    %15 = core.sub %9, %13 : tensor<?xi32, #core.dims<"s5">> loc("Sub1_0"("onnx.Sub"))
    %16 = core.mul %9, %13 : tensor<?xi32, #core.dims<"s5">> loc("Mul2_0"("onnx.Mul"))
    %17 = core.div %9, %13 : tensor<?xi32, #core.dims<"s5">> loc("Div3_0"("onnx.Div"))
    %18 = core.rem %9, %13 : tensor<?xi32, #core.dims<"s5">> loc("Mod4_0"("onnx.Mod"))
    %19 = core.broadcast %c0_i32, %6 : tensor<?xi32, #core.dims<"s5">> loc("Mod4_0"("onnx.Mod"))
    %20 = core.ne %18, %19 : tensor<?xi1, #core.dims<"s5">> loc("Mod4_0"("onnx.Mod"))
    %21 = core.lt %18, %19 : tensor<?xi1, #core.dims<"s5">> loc("Mod4_0"("onnx.Mod"))
    %22 = core.broadcast %c0_i32, %2 : tensor<?xi32, #core.dims<"s1">> loc("Mod4_0"("onnx.Mod"))
    %23 = core.lt %arg1, %22 : tensor<?xi1, #core.dims<"s1">> loc("Mod4_0"("onnx.Mod"))
    %24 = core.broadcast %23, %6 : tensor<?xi1, #core.dims<"s5">> loc("Mod4_0"("onnx.Mod"))
    %25 = core.xor %21, %24 : tensor<?xi1, #core.dims<"s5">> loc("Mod4_0"("onnx.Mod"))
    %26 = core.and %20, %25 : tensor<?xi1, #core.dims<"s5">> loc("Mod4_0"("onnx.Mod"))
    %27 = core.add %18, %13 : tensor<?xi32, #core.dims<"s5">> loc("Mod4_0"("onnx.Mod"))
    %28 = core.select %26, %27, %18 : tensor<?xi32, #core.dims<"s5">> loc("Mod4_0"("onnx.Mod"))
    %29 = core.min %9, %13 : tensor<?xi32, #core.dims<"s5">> loc("Min5_0"("onnx.Min"))
    %30 = core.max %9, %13 : tensor<?xi32, #core.dims<"s5">> loc("Max6_0"("onnx.Max"))
    %31 = core.and %9, %13 : tensor<?xi32, #core.dims<"s5">> loc("BitwiseAnd7_0"("onnx.BitwiseAnd"))
    %32 = core.or %9, %13 : tensor<?xi32, #core.dims<"s5">> loc("BitwiseOr8_0"("onnx.BitwiseOr"))
    %33 = core.xor %9, %13 : tensor<?xi32, #core.dims<"s5">> loc("BitwiseXor9_0"("onnx.BitwiseXor"))
    %34 = core.not %arg0 : tensor<?xi32, #core.dims<"s0">> loc("BitwiseNot11_0"("onnx.BitwiseNot"))
    %35 = core.broadcast %cm3_i32, %1 : tensor<?xi32, #core.dims<"s0">> loc("Clip12_0"("onnx.Clip"))
    %36 = core.max %arg0, %35 : tensor<?xi32, #core.dims<"s0">> loc("Clip12_0"("onnx.Clip"))
    %37 = core.eq %3, %c1_i64 : tensor<i1> loc("BitShift13_0"("onnx.BitShift"))
    %38 = core.eq %3, %c3_i64 : tensor<i1> loc("BitShift13_0"("onnx.BitShift"))
    %39 = core.or %37, %38 : tensor<i1> loc("BitShift13_0"("onnx.BitShift"))
    core.check %39, %3, %c3_i64 {message = "cannot broadcast an extent of {} to {}"} loc("BitShift13_0"("onnx.BitShift"))
    %40 = core.broadcast %arg2, %c3_i64 : tensor<3xui8> loc("BitShift13_0"("onnx.BitShift"))
    %41 = core.shl %40, %0 : tensor<3xui8> loc("BitShift13_0"("onnx.BitShift"))
    %42 = core.eq %4, %c1_i64 : tensor<i1> loc("BitShift14_0"("onnx.BitShift"))
    %43 = core.eq %4, %c3_i64 : tensor<i1> loc("BitShift14_0"("onnx.BitShift"))
    %44 = core.or %42, %43 : tensor<i1> loc("BitShift14_0"("onnx.BitShift"))
    core.check %44, %4, %c3_i64 {message = "cannot broadcast an extent of {} to {}"} loc("BitShift14_0"("onnx.BitShift"))
    %45 = core.broadcast %arg3, %c3_i64 : tensor<3xui8> loc("BitShift14_0"("onnx.BitShift"))
    %46 = core.shr %45, %0 : tensor<3xui8> loc("BitShift14_0"("onnx.BitShift"))
    %47 = core.lt %9, %13 : tensor<?xi1, #core.dims<"s5">> loc("Less15_0"("onnx.Less"))
    %48 = core.not %23 : tensor<?xi1, #core.dims<"s1">> loc("Not17_0"("onnx.Not"))
    %49 = core.broadcast %48, %6 : tensor<?xi1, #core.dims<"s5">> loc("And18_0"("onnx.And"))
    %50 = core.and %47, %49 : tensor<?xi1, #core.dims<"s5">> loc("And18_0"("onnx.And"))
    %51 = core.or %47, %49 : tensor<?xi1, #core.dims<"s5">> loc("Or22_0"("onnx.Or"))
    %52 = core.xor %47, %49 : tensor<?xi1, #core.dims<"s5">> loc("Xor26_0"("onnx.Xor"))
    %53 = core.cast %arg4 {to = i32} : tensor<?xi32, #core.dims<"s4">> loc("Cast27_0"("onnx.Cast"))
    %54 = core.cast %53 {to = i8} : tensor<?xi8, #core.dims<"s4">> loc("Cast27_0"("onnx.Cast"))
    %55 = core.cast %arg4 {to = i64} : tensor<?xi64, #core.dims<"s4">> loc("Cast28_0"("onnx.Cast"))
    %56 = core.cast %arg4 {to = i1} : tensor<?xi1, #core.dims<"s4">> loc("Cast29_0"("onnx.Cast"))
    %57 = core.cast %arg4 {to = f16} : tensor<?xf16, #core.dims<"s4">> loc("Cast30_0"("onnx.Cast"))
    %58 = core.cast %arg4 {to = f64} : tensor<?xf64, #core.dims<"s4">> loc("Cast31_0"("onnx.Cast"))
    %59 = core.cast %arg0 {to = f32} : tensor<?xf32, #core.dims<"s0">> loc("CastLike32_0"("onnx.CastLike"))
    return %14, %15, %16, %17, %28, %29, %30, %31, %32, %33, %18, %34, %36, %41, %46, %50, %51, %52, %54, %55, %56, %57, %58, %59 : tensor<?xi32, #core.dims<"s5">>, tensor<?xi32, #core.dims<"s5">>, tensor<?xi32, #core.dims<"s5">>, tensor<?xi32, #core.dims<"s5">>, tensor<?xi32, #core.dims<"s5">>, tensor<?xi32, #core.dims<"s5">>, tensor<?xi32, #core.dims<"s5">>, tensor<?xi32, #core.dims<"s5">>, tensor<?xi32, #core.dims<"s5">>, tensor<?xi32, #core.dims<"s5">>, tensor<?xi32, #core.dims<"s5">>, tensor<?xi32, #core.dims<"s0">>, tensor<?xi32, #core.dims<"s0">>, tensor<3xui8>, tensor<3xui8>, tensor<?xi1, #core.dims<"s5">>, tensor<?xi1, #core.dims<"s5">>, tensor<?xi1, #core.dims<"s5">>, tensor<?xi8, #core.dims<"s4">>, tensor<?xi64, #core.dims<"s4">>, tensor<?xi1, #core.dims<"s4">>, tensor<?xf16, #core.dims<"s4">>, tensor<?xf64, #core.dims<"s4">>, tensor<?xf32, #core.dims<"s0">>
  }
}
