// RUN: opt-tool %s --form-kernels=target=sse2 --remarks -o %t 2>&1 | FileCheck %s

// Each tensor that passes through memory gets one remark, with the test that decided and the op at
// fault. The functions' own results get none.

// Before any other remark, so that nothing is said of these results.
// CHECK-NOT: remark:
func.func @results(%x: tensor<64x64xf32>) -> (tensor<64x64xf32>, tensor<4096xf32>) {
  %product = core.matmul %x, %x : tensor<64x64xf32> loc("product")
  %size = core.abs %product : tensor<64x64xf32> loc("size")
  %flat = core.reshape %size, 4096 : tensor<4096xf32> loc("flat")
  return %product, %flat : tensor<64x64xf32>, tensor<4096xf32>
}

// CHECK: remark: node "whole": core.abs -> tensor<8x4xf32> is stored, for its view core.slice of "part": it is a result of the function
func.func @part_is_returned(%x: tensor<8x4xf32>) -> tensor<2x4xf32> {
  %whole = core.abs %x : tensor<8x4xf32> loc("whole")
  %part = core.slice %whole, 1, 2, 1 {axis = 0} : tensor<2x4xf32> loc("part")
  return %part : tensor<2x4xf32>
}

// CHECK: "rows": {{.*}}: core.list_from_tensor of "split" needs all of it in memory
func.func @no_kernel(%x: tensor<4x8xf32>) -> !core.list<tensor<8xf32>> {
  %rows = core.abs %x : tensor<4x8xf32> loc("rows")
  %list = core.list_from_tensor %rows : !core.list<tensor<8xf32>> loc("split")
  return %list : !core.list<tensor<8xf32>>
}

// CHECK: "outside": {{.*}}: core.neg of "inside" reads it from inside a loop or a branch{{$}}
// CHECK: "inside": {{.*}}: a region of core.if of "branch" yields it
func.func @regions(%x: tensor<8xf32>, %which: tensor<i1>) -> tensor<8xf32> {
  %outside = core.abs %x : tensor<8xf32> loc("outside")
  %y = core.if %which : tensor<8xf32> {
    %inside = core.neg %outside : tensor<8xf32> loc("inside")
    core.yield %inside
  } {
    core.yield %x
  } loc("branch")
  return %y : tensor<8xf32>
}

// CHECK: "row": {{.*}}: it is copied out of a tensor that core.scatter of "update" then updates in place
func.func @updated_source(%x: tensor<4x8xf32>, %at: tensor<1x8xi64>, %go: tensor<i1>) -> tensor<4x8xf32> {
  %end = core.while %x : tensor<4x8xf32> (%old: tensor<4x8xf32>) {
    core.yield %go
  } (%old: tensor<4x8xf32>) {
    %row = core.slice %old, 0, 1, 1 {axis = 0} : tensor<1x8xf32> loc("row")
    %new = core.scatter %old, %row, %at {follows = [-1, 1]} : tensor<4x8xf32> loc("update")
    core.yield %new
  }
  return %end : tensor<4x8xf32>
}

// CHECK: "factor": {{.*}}: core.matmul of "product" reads it from memory{{$}}
// CHECK: "joined": {{.*}}: it is written by loops of its own, piece by piece
func.func @memory(%x: tensor<64x64xf32>) -> (tensor<64x64xf32>, tensor<128x64xf32>) {
  %factor = core.abs %x : tensor<64x64xf32> loc("factor")
  %product = core.matmul %factor, %x : tensor<64x64xf32> loc("product")
  %joined = core.concat %x, %x {axis = 0} : tensor<128x64xf32> loc("joined")
  %y = core.neg %joined : tensor<128x64xf32>
  return %product, %y : tensor<64x64xf32>, tensor<128x64xf32>
}

// CHECK: "matrix": {{.*}}: core.reshape of "merge" merges its axes, and so reads it from memory; it shares no kernel, since core.neg of "use" shares no outer loop with it
func.func @merged_axes(%x: tensor<3x8xf32>) -> tensor<24xf32> {
  %matrix = core.abs %x : tensor<3x8xf32> loc("matrix")
  %flat = core.reshape %matrix, 24 : tensor<24xf32> loc("merge")
  %y = core.neg %flat : tensor<24xf32> loc("use")
  return %y : tensor<24xf32>
}

// Work that would be repeated.

// CHECK: "short": {{.*}}: its elements are read more than once, for core.add of "use" through core.broadcast of "spread", {{.*}}since rows of 4 are too short for the kernel of core.add of "use"
func.func @short_rows(%x: tensor<8x4xf32>, %column: tensor<8x1xf32>) -> tensor<8x4xf32> {
  %short = core.abs %column : tensor<8x1xf32> loc("short")
  %wide = core.broadcast %short, 8, 4 : tensor<8x4xf32> loc("spread")
  %y = core.add %x, %wide : tensor<8x4xf32> loc("use")
  return %y : tensor<8x4xf32>
}

// CHECK: "long": {{.*}}since rows of 100000 would leave the cache
func.func @long_rows(%x: tensor<8x100000xf32>, %column: tensor<8x1xf32>) -> tensor<8x100000xf32> {
  %long = core.abs %column : tensor<8x1xf32> loc("long")
  %wide = core.broadcast %long, 8, 100000 : tensor<8x100000xf32>
  %y = core.add %x, %wide : tensor<8x100000xf32>
  return %y : tensor<8x100000xf32>
}

// CHECK: "image": {{.*}}a row would span several axes and have no known length
func.func @unknown_rows(%x: tensor<8x?x3xf32>, %scale: tensor<8x1x1xf32>) -> tensor<8x?x3xf32> {
  %width = core.dim %x {axis = 1} : tensor<i64>
  %image = core.abs %scale : tensor<8x1x1xf32> loc("image")
  %wide = core.broadcast %image, 8, %width, 3 : tensor<8x?x3xf32>
  %y = core.add %x, %wide : tensor<8x?x3xf32>
  return %y : tensor<8x?x3xf32>
}

// CHECK: "table": {{.*}}: its elements may be read more than once, by core.gather of "lookup",
func.func @gathered(%x: tensor<9xf32>, %at: tensor<4xi64>) -> tensor<4xf32> {
  %table = core.abs %x : tensor<9xf32> loc("table")
  %y = core.gather %table, %at {follows = [-1]} : tensor<4xf32> loc("lookup")
  return %y : tensor<4xf32>
}

// CHECK: "shared": {{.*}}: it is read both by core.neg of "first" and by core.abs of "second"; it is in the kernel of core.neg of "first", but that of core.abs of "second" reads it too
func.func @two_consumers(%x: tensor<64xf32>) -> (tensor<64xf32>, tensor<64xf32>) {
  %shared = core.sqrt %x : tensor<64xf32> loc("shared")
  %first = core.neg %shared : tensor<64xf32> loc("first")
  %second = core.abs %shared : tensor<64xf32> loc("second")
  return %first, %second : tensor<64xf32>, tensor<64xf32>
}

// CHECK: "root": {{.*}}: its consumer core.add of "cheap" is computed both for core.neg of "first" and for core.abs of "second"
func.func @recomputed_consumer(%x: tensor<64xf32>, %shift: tensor<f32>) -> (tensor<64xf32>, tensor<64xf32>) {
  %root = core.sqrt %x : tensor<64xf32> loc("root")
  %shifts = core.broadcast %shift, 64 : tensor<64xf32>
  %cheap = core.add %root, %shifts : tensor<64xf32> loc("cheap")
  %first = core.neg %cheap : tensor<64xf32> loc("first")
  %second = core.abs %cheap : tensor<64xf32> loc("second")
  return %first, %second : tensor<64xf32>, tensor<64xf32>
}

// CHECK: "square": {{.*}}: one kernel needs it at several indices, for core.add of "symmetric"
func.func @two_indices(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %square = core.sqrt %x : tensor<8x8xf32> loc("square")
  %turned = core.transpose %square {perm = [1, 0]} : tensor<8x8xf32>
  %y = core.add %square, %turned : tensor<8x8xf32> loc("symmetric")
  return %y : tensor<8x8xf32>
}

// Loops that could not run on vectors.

// CHECK: "turned": {{.*}}: its elements lie far apart, and core.add of "use" would gather them many times
func.func @scattered(%x: tensor<5x8x8xf32>, %matrix: tensor<8x8xf32>) -> tensor<5x8x8xf32> {
  %turned = core.transpose %matrix {perm = [1, 0]} : tensor<8x8xf32> loc("turned")
  %wide = core.broadcast %turned, 5, 8, 8 : tensor<5x8x8xf32>
  %y = core.add %x, %wide : tensor<5x8x8xf32> loc("use")
  return %y : tensor<5x8x8xf32>
}

// A lookup reads few of a large table's elements, so it reads them where they lie.
// CHECK-NOT: "table"
func.func @looked_up(%weights: tensor<64x32768xf32>, %rows: tensor<?x64xi64>) -> tensor<?x64xf32> {
  %table = core.transpose %weights {perm = [1, 0]} : tensor<32768x64xf32> loc("table")
  %y = core.gather %table, %rows {follows = [-1, 1]} : tensor<?x64xf32>
  return %y : tensor<?x64xf32>
}

// CHECK: "pixels": {{.*}}: core.add of "use" would otherwise get runs too short for a vector
func.func @replicated(%x: tensor<8x64x3xf32>, %rgb: tensor<3xf32>) -> tensor<8x64x3xf32> {
  %row = core.broadcast %rgb, 64, 3 : tensor<64x3xf32> loc("pixels")
  %wide = core.broadcast %row, 8, 64, 3 : tensor<8x64x3xf32>
  %y = core.add %x, %wide : tensor<8x64x3xf32> loc("use")
  return %y : tensor<8x64x3xf32>
}

// CHECK: "inner": {{.*}}: inside core.reduce of "outer", this reduction could not run on vectors; it shares no kernel, since its consumer core.reduce of "outer" gives a scalar
func.func @nested_reduction(%x: tensor<8x64xf32>) -> tensor<f32> {
  %inner = core.reduce %x {axes = [1], combine = "add"} : tensor<8xf32> loc("inner")
  %y = core.reduce %inner {axes = [0], combine = "max"} : tensor<f32> loc("outer")
  return %y : tensor<f32>
}

// CHECK: "sums": {{.*}}: core.exp of "routine" would otherwise get the result of one row at a time; it shares no kernel, since core.concat of "join", which is fused with its consumer core.exp of "routine", is written piece by piece
func.func @feeds_a_routine(%x: tensor<8x64xf32>, %more: tensor<2xf32>) -> tensor<10xf32> {
  %sums = core.reduce %x {axes = [1], combine = "add"} : tensor<8xf32> loc("sums")
  %large = core.exp %sums : tensor<8xf32> loc("routine")
  %y = core.concat %large, %more {axis = 0} : tensor<10xf32> loc("join")
  return %y : tensor<10xf32>
}

// CHECK: "terms": {{.*}}: its maths routine takes neighbours, but core.reduce of "columns" walks columns
func.func @routine_in_columns(%x: tensor<8x64xf32>) -> tensor<64xf32> {
  %terms = core.exp %x : tensor<8x64xf32> loc("terms")
  %y = core.reduce %terms {axes = [0], combine = "add"} : tensor<64xf32> loc("columns")
  return %y : tensor<64xf32>
}

// CHECK: "exponents": {{.*}}: core.exp of "routine" runs alone, so as not to get one short row at a time
// CHECK: "routine": {{.*}}: core.exp of "routine" runs alone
func.func @routine_on_short_rows(%x: tensor<100x4xf32>) -> tensor<100xf32> {
  %exponents = core.neg %x : tensor<100x4xf32> loc("exponents")
  %terms = core.exp %exponents : tensor<100x4xf32> loc("routine")
  %y = core.reduce %terms {axes = [1], combine = "add"} : tensor<100xf32>
  return %y : tensor<100xf32>
}

// Library calls with no epilogue.

// The consumer is elementwise, but is itself a stage of a normalisation.
// CHECK: "down": core.matmul -> tensor<64x64xf32> is stored by a library kernel, with no epilogue: its consumer core.add of "residual" went into the kernel of core.sub of "norm", which has several stages
func.func @consumer_in_a_larger_kernel(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %down = core.matmul %x, %x : tensor<64x64xf32> loc("down")
  %residual = core.add %down, %x : tensor<64x64xf32> loc("residual")
  %top = core.reduce %residual {axes = [1], combine = "max"} : tensor<64xf32>
  %column = core.reshape %top, 64, 1 : tensor<64x1xf32>
  %tops = core.broadcast %column, 64, 64 : tensor<64x64xf32>
  %y = core.sub %residual, %tops : tensor<64x64xf32> loc("norm")
  return %y : tensor<64x64xf32>
}

// CHECK: "first": {{.*}}no epilogue: its consumer core.add of "sum" is in the epilogue of core.matmul of "second"
func.func @two_products(%x: tensor<64x64xf32>, %w: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %first = core.matmul %x, %w : tensor<64x64xf32> loc("first")
  %second = core.matmul %w, %x : tensor<64x64xf32> loc("second")
  %y = core.add %first, %second : tensor<64x64xf32> loc("sum")
  return %y : tensor<64x64xf32>
}

// CHECK: "scores": {{.*}}no epilogue: core.reduce of "best", which is fused with its consumer core.abs of "size", does not read it element by element
func.func @reduced_product(%x: tensor<64x64xf32>) -> tensor<64xf32> {
  %scores = core.matmul %x, %x : tensor<64x64xf32> loc("scores")
  %size = core.abs %scores : tensor<64x64xf32> loc("size")
  %y = core.reduce %size {axes = [1], combine = "max"} : tensor<64xf32> loc("best")
  return %y : tensor<64xf32>
}

// CHECK: "sort": {{.*}}no epilogue: that kernel takes none
func.func @sorted(%x: tensor<64x64xf32>) -> tensor<64x64xi64> {
  %order = core.argsort %x : tensor<64x64xi64> loc("sort")
  %y = core.neg %order : tensor<64x64xi64>
  return %y : tensor<64x64xi64>
}

// CHECK: "wide": {{.*}}no epilogue: core.cast of "narrow" would store another element type in its place
func.func @other_type(%x: tensor<64x64xf32>) -> tensor<64x64xf16> {
  %wide = core.matmul %x, %x : tensor<64x64xf32> loc("wide")
  %y = core.cast %wide {to = f16} : tensor<64x64xf16> loc("narrow")
  return %y : tensor<64x64xf16>
}

// CHECK: "small": {{.*}}no epilogue: on so few elements, core.abs of "size" is quicker as a loop of its own
// CHECK-NOT: remark:
func.func @small_product(%x: tensor<16x16xf32>) -> tensor<16x16xf32> {
  %small = core.matmul %x, %x : tensor<16x16xf32> loc("small")
  %y = core.abs %small : tensor<16x16xf32> loc("size")
  return %y : tensor<16x16xf32>
}
