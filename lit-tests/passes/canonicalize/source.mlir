// RUN: opt-tool %s --split-input-file --canonicalize --check-semantics | FileCheck %s --implicit-check-not=core.

// An op of which the lowering builds nothing goes, and so does the constant that fed it.
// CHECK-LABEL: func.func @tile_by_ones
// CHECK-NEXT: return %arg0
func.func @tile_by_ones(%x: tensor<?x3xf32>) -> tensor<*xf32> {
  %ones = "tf.Const"() {value = dense<1> : tensor<2xi32>} : () -> tensor<2xi32>
  %tiled = "tf.Tile"(%x, %ones) : (tensor<?x3xf32>, tensor<2xi32>) -> tensor<*xf32>
  %y = "tf.Identity"(%tiled) : (tensor<*xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: func.func @no_op_at_all
func.func @no_op_at_all(%x: tensor<?xf32>) -> tensor<?xf32> {
  return %x : tensor<?xf32>
}

// CHECK-LABEL: func.func @selects
// CHECK-NEXT: return %arg1, %arg2, %arg1
func.func @selects(%c: tensor<3xi1>, %a: tensor<2x3xf32>, %b: tensor<2x3xf32>, %d: tensor<2x3xi1>)
    -> (tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>) {
  %equal = "onnx.Where"(%c, %a, %a) : (tensor<3xi1>, tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  %no = "onnx.Constant"() {value = dense<false> : tensor<i1>} : () -> tensor<i1>
  %known = "onnx.Where"(%no, %a, %b) : (tensor<i1>, tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  %again = "stablehlo.select"(%d, %equal, %a) : (tensor<2x3xi1>, tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return %equal, %known, %again : tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>
}

// The patterns of `core` show more, across ops too.
// CHECK-LABEL: func.func @by_patterns
// CHECK-NEXT: return %arg0
func.func @by_patterns(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %one = "onnx.Constant"() {value = dense<1.0> : tensor<f32>} : () -> tensor<f32>
  %same = "onnx.Mul"(%x, %one) : (tensor<?x3xf32>, tensor<f32>) -> tensor<?x3xf32>
  %turned = "onnx.Transpose"(%same) {perm = [1, 0]} : (tensor<?x3xf32>) -> tensor<3x?xf32>
  %back = "onnx.Transpose"(%turned) {perm = [1, 0]} : (tensor<3x?xf32>) -> tensor<?x3xf32>
  return %back : tensor<?x3xf32>
}

// One broadcasts, one checks that the extents fit, one turns -0.0 into 0.0, and one rounds.
// CHECK-LABEL: func.func @something
// CHECK-NEXT: tf.SelectV2
// CHECK-NEXT: tf.Select"
// CHECK-NEXT: onnx.Constant
// CHECK-NEXT: onnx.Add
// CHECK-NEXT: onnx.Exp
// CHECK-NEXT: onnx.Cast
func.func @something(%wide: tensor<2x3xi1>, %x: tensor<3xf32>, %c: tensor<?xi1>, %v: tensor<?xf32>, %h: tensor<3xf16>)
    -> (tensor<2x3xf32>, tensor<?xf32>, tensor<3xf32>, tensor<3xf16>) {
  %widened = "tf.SelectV2"(%wide, %x, %x) : (tensor<2x3xi1>, tensor<3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  %checked = "tf.Select"(%c, %v, %v) : (tensor<?xi1>, tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %zero = "onnx.Constant"() {value = dense<0.0> : tensor<f32>} : () -> tensor<f32>
  %signed = "onnx.Add"(%x, %zero) : (tensor<3xf32>, tensor<f32>) -> tensor<3xf32>
  %excess = "onnx.Exp"(%h) : (tensor<3xf16>) -> tensor<3xf16>
  %rounded = "onnx.Cast"(%excess) {to = 10} : (tensor<3xf16>) -> tensor<3xf16>
  return %widened, %checked, %signed, %rounded : tensor<2x3xf32>, tensor<?xf32>, tensor<3xf32>, tensor<3xf16>
}

// Declared shapes are only hints. The rank of %x is unknown, so the tile must still check it.
// CHECK-LABEL: func.func @hints
// CHECK-NEXT: tf.Const
// CHECK-NEXT: "tf.Tile"(%arg0,
func.func @hints(%x: tensor<*xf32>) -> tensor<*xf32> {
  %claimed = "tf.Identity"(%x) : (tensor<*xf32>) -> tensor<2x2xf32>
  %ones = "tf.Const"() {value = dense<1> : tensor<2xi32>} : () -> tensor<2xi32>
  %y = "tf.Tile"(%claimed, %ones) : (tensor<2x2xf32>, tensor<2xi32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: func.func @regions
// CHECK-NEXT: onnx.If
// CHECK-NEXT: "onnx.Yield"(%arg1)
// CHECK: "onnx.Neg"(%arg1)
func.func @regions(%c: tensor<i1>, %x: tensor<?xf32>) -> tensor<*xf32> {
  %y = "onnx.If"(%c) ({
    %same = "onnx.Identity"(%x) : (tensor<?xf32>) -> tensor<*xf32>
    "onnx.Yield"(%same) : (tensor<*xf32>) -> ()
  }, {
    %same = "onnx.Identity"(%x) : (tensor<?xf32>) -> tensor<*xf32>
    %negated = "onnx.Neg"(%same) : (tensor<*xf32>) -> tensor<*xf32>
    "onnx.Yield"(%negated) : (tensor<*xf32>) -> ()
  }) : (tensor<i1>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// A variable is not its contents.
// CHECK-LABEL: func.func @variable
// CHECK-NEXT: tf.VarHandleOp
// CHECK-NEXT: tf.ReadVariableOp
func.func @variable() -> tensor<2xf32> {
  %handle = "tf.VarHandleOp"() {value = dense<[1.0, 2.0]> : tensor<2xf32>} : () -> tensor<!tf.resource<tensor<2xf32>>>
  %y = "tf.ReadVariableOp"(%handle) : (tensor<!tf.resource<tensor<2xf32>>>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// -----

// A callee is judged by what it is called with, in every iteration. %ones stays 1, and %scale is 1
// only at first.
// CHECK-LABEL: func.func private @body
// CHECK-NOT: tf.Tile
// CHECK: "tf.Mul"(%arg1, %arg3)
func.func private @body(%i: tensor<*xi32>, %x: tensor<*xf32>, %ones: tensor<*xi32>, %scale: tensor<*xf32>)
    -> (tensor<*xi32>, tensor<*xf32>, tensor<*xi32>, tensor<*xf32>) {
  %tiled = "tf.Tile"(%x, %ones) : (tensor<*xf32>, tensor<*xi32>) -> tensor<*xf32>
  %scaled = "tf.Mul"(%tiled, %scale) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  %twice = "tf.AddV2"(%scale, %scale) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  %next = "tf.AddV2"(%i, %i) : (tensor<*xi32>, tensor<*xi32>) -> tensor<*xi32>
  return %next, %scaled, %ones, %twice : tensor<*xi32>, tensor<*xf32>, tensor<*xi32>, tensor<*xf32>
}

func.func private @goes_on(%i: tensor<*xi32>, %x: tensor<*xf32>, %ones: tensor<*xi32>, %scale: tensor<*xf32>) -> tensor<*xi1> {
  %end = "tf.Const"() {value = dense<8> : tensor<i32>} : () -> tensor<i32>
  %more = "tf.Less"(%i, %end) : (tensor<*xi32>, tensor<i32>) -> tensor<*xi1>
  return %more : tensor<*xi1>
}

func.func @main(%x: tensor<?xf32>) -> tensor<*xf32> {
  %start = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %ones = "tf.Const"() {value = dense<1> : tensor<1xi32>} : () -> tensor<1xi32>
  %scale = "tf.Const"() {value = dense<1.0> : tensor<f32>} : () -> tensor<f32>
  %end:4 = "tf.While"(%start, %x, %ones, %scale) {body = @body, cond = @goes_on}
      : (tensor<i32>, tensor<?xf32>, tensor<1xi32>, tensor<f32>) -> (tensor<*xi32>, tensor<*xf32>, tensor<*xi32>, tensor<*xf32>)
  return %end#1 : tensor<*xf32>
}

// -----

// One call in which an op does something is enough to keep it.
// CHECK-LABEL: func.func private @repeat
// CHECK-NEXT: tf.Tile
func.func private @repeat(%x: tensor<?xf32>, %n: tensor<1xi32>) -> tensor<?xf32> {
  %y = "tf.Tile"(%x, %n) : (tensor<?xf32>, tensor<1xi32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

func.func @main(%x: tensor<4xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %once = "tf.Const"() {value = dense<1> : tensor<1xi32>} : () -> tensor<1xi32>
  %twice = "tf.Const"() {value = dense<2> : tensor<1xi32>} : () -> tensor<1xi32>
  %same = func.call @repeat(%x, %once) : (tensor<4xf32>, tensor<1xi32>) -> tensor<?xf32>
  %longer = func.call @repeat(%x, %twice) : (tensor<4xf32>, tensor<1xi32>) -> tensor<?xf32>
  return %same, %longer : tensor<?xf32>, tensor<?xf32>
}
