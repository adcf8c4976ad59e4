// RUN: opt-tool %s --legalize | FileCheck %s
// The forms that later passes need in order to make an operator fast.

// A narrow float is widened once and rounded once, however many steps lie between.
// CHECK-LABEL: func.func @rounds_once
// CHECK: core.cast %arg0 {to = f32}
// CHECK-NOT: core.cast
// CHECK: core.cast {{.*}} {to = f16}
// CHECK-NEXT: return
func.func @rounds_once(%x: tensor<8xf16>) -> tensor<*xf16> {
  %0 = "onnx.Gelu"(%x) : (tensor<8xf16>) -> tensor<*xf16>
  func.return %0 : tensor<*xf16>
}

// CHECK-LABEL: func.func @square
// CHECK-NOT: core.pow
// CHECK: core.mul %arg0, %arg0
func.func @square(%x: tensor<8xf32>) -> tensor<*xf32> {
  %two = "onnx.Constant"() {value_int = 2} : () -> tensor<i64>
  %0 = "onnx.Pow"(%x, %two) : (tensor<8xf32>, tensor<i64>) -> tensor<*xf32>
  func.return %0 : tensor<*xf32>
}

// The input weights meet all steps at once, and only the recurrent product is left in the loop.
// CHECK-LABEL: func.func @lstm
// CHECK: core.matmul {{.*}} : tensor<7x1x16xf32>
// CHECK: core.while
// CHECK: core.matmul {{.*}} : tensor<1x16xf32>
// CHECK-NOT: core.matmul
func.func @lstm(%x: tensor<7x1x3xf32>, %w: tensor<1x16x3xf32>, %r: tensor<1x16x4xf32>) -> tensor<*xf32> {
  %0 = "onnx.LSTM"(%x, %w, %r) {hidden_size = 4} : (tensor<7x1x3xf32>, tensor<1x16x3xf32>, tensor<1x16x4xf32>) -> tensor<*xf32>
  func.return %0 : tensor<*xf32>
}

// Nearest neighbours at a whole scale are a broadcast, and other scales a gather.
// CHECK-LABEL: func.func @resize_by_two
// CHECK-NOT: core.gather
// CHECK: core.broadcast {{.*}} : tensor<3x4x2xf32>
// CHECK-NOT: core.gather
func.func @resize_by_two(%x: tensor<3x4xf32>) -> tensor<*xf32> {
  %roi = "onnx.NoValue"() : () -> none
  %scales = "onnx.Constant"() {value_floats = [1.0, 2.0]} : () -> tensor<2xf32>
  %0 = "onnx.Resize"(%x, %roi, %scales) : (tensor<3x4xf32>, none, tensor<2xf32>) -> tensor<*xf32>
  func.return %0 : tensor<*xf32>
}

// CHECK-LABEL: func.func @resize_by_one_and_a_half
// CHECK: core.gather {{.*}} : tensor<3x6xf32>
func.func @resize_by_one_and_a_half(%x: tensor<3x4xf32>) -> tensor<*xf32> {
  %roi = "onnx.NoValue"() : () -> none
  %scales = "onnx.Constant"() {value_floats = [1.0, 1.5]} : () -> tensor<2xf32>
  %0 = "onnx.Resize"(%x, %roi, %scales) : (tensor<3x4xf32>, none, tensor<2xf32>) -> tensor<*xf32>
  func.return %0 : tensor<*xf32>
}

// A size of 0 would copy an extent, but that does not hide which extents these are.
// CHECK-LABEL: func.func @reshape_and_back
// CHECK-NOT: core.select
// CHECK: return %arg0
func.func @reshape_and_back(%x: tensor<?x?x8xf32>) -> tensor<*xf32> {
  %shape = "onnx.Shape"(%x) : (tensor<?x?x8xf32>) -> tensor<3xi64>
  %rows = "onnx.Flatten"(%x) {axis = 2} : (tensor<?x?x8xf32>) -> tensor<*xf32>
  %0 = "onnx.Reshape"(%rows, %shape) : (tensor<*xf32>, tensor<3xi64>) -> tensor<*xf32>
  func.return %0 : tensor<*xf32>
}

// Bounds that arrive at run time need no dispatch; axes do.
// CHECK-LABEL: func.func @run_time_bounds
// CHECK-NOT: core.dispatch
// CHECK: core.slice
func.func @run_time_bounds(%x: tensor<?xf32>, %start: tensor<1xi64>, %end: tensor<1xi64>) -> tensor<*xf32> {
  %0 = "onnx.Slice"(%x, %start, %end) : (tensor<?xf32>, tensor<1xi64>, tensor<1xi64>) -> tensor<*xf32>
  func.return %0 : tensor<*xf32>
}

// CHECK-LABEL: func.func @run_time_axes
// CHECK: core.dispatch {{.*}}keys = ["rank", "value"]
func.func @run_time_axes(%x: tensor<2x3xf32>, %axes: tensor<1xi64>) -> tensor<*xf32> {
  %0 = "onnx.ReduceSum"(%x, %axes) : (tensor<2x3xf32>, tensor<1xi64>) -> tensor<*xf32>
  func.return %0 : tensor<*xf32>
}

// A transform of any length is one op, unless that could not be stopped in time.
// CHECK-LABEL: func.func @prime_transform
// CHECK: core.fft {{.*}} tensor<1x4099x2xf64>
func.func @prime_transform(%x: tensor<1x4099x1xf32>) -> tensor<*xf32> {
  %0 = "onnx.DFT"(%x) : (tensor<1x4099x1xf32>) -> tensor<*xf32>
  func.return %0 : tensor<*xf32>
}

// CHECK-LABEL: func.func @long_prime_transform
// CHECK-NOT: core.{{matmul|fft}}
// CHECK: core.while {{.*}} tensor<1x1048576xf64>
// CHECK-NOT: core.{{matmul|fft}}
// CHECK: return
func.func @long_prime_transform(%x: tensor<1x262147x1xf32>) -> tensor<*xf32> {
  %0 = "onnx.DFT"(%x) : (tensor<1x262147x1xf32>) -> tensor<*xf32>
  func.return %0 : tensor<*xf32>
}

// The length of a range over an extent is that extent, so nothing is left to check where the two meet.
// CHECK-LABEL: func.func @range_over_an_extent
// CHECK-NOT: core.check
// CHECK: return
func.func @range_over_an_extent(%x: tensor<?xi64>) -> tensor<*xi64> {
  %zero = "onnx.Constant"() {value_int = 0} : () -> tensor<i64>
  %one = "onnx.Constant"() {value_int = 1} : () -> tensor<i64>
  %size = "onnx.Size"(%x) : (tensor<?xi64>) -> tensor<i64>
  %positions = "onnx.Range"(%zero, %size, %one) : (tensor<i64>, tensor<i64>, tensor<i64>) -> tensor<*xi64>
  %0 = "onnx.Add"(%x, %positions) : (tensor<?xi64>, tensor<*xi64>) -> tensor<*xi64>
  func.return %0 : tensor<*xi64>
}
