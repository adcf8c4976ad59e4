// RUN: opt-tool %s --split-input-file --verify-diagnostics

// Calls that do not fit their kernel's row in the table.

func.func @no_strides(%y: memref<2x4xf32>, %a: memref<2x3xf32>, %b: memref<3x4xf32>) {
  // expected-error @below {{lacks operands for strides}}
  kernel.call matmul into(%y) a(%a) b(%b)
  return
}

// -----

func.func @last_stride_missing(%y: memref<2x4xf32>, %a: memref<2x3xf32>, %b: memref<3x4xf32>) {
  // expected-error @below {{lacks operands for strides}}
  kernel.call matmul into(%y) a(%a) a_strides(3, 1) b(%b) b_strides(4)
  return
}

// -----

func.func @zero_points_of_floats(%y: memref<2x4xf32>, %a: memref<2x3xf32>, %b: memref<3x4xf32>) {
  // expected-error @below {{has 2 operands too many}}
  kernel.call matmul into(%y) a(%a) a_strides(3, 1) b(%b) b_strides(4, 1) zero_points(0, 0)
  return
}

// -----

func.func @wrong_label(%y: memref<2x4xf32>, %a: memref<2x3xf32>, %b: memref<3x4xf32>) {
  // expected-error @below {{needs its operands in these groups: 1 in into(..), 1 in a(..), 2 in a_strides(..)}}
  kernel.call matmul into(%y) b(%a) b_strides(3, 1) a(%b) a_strides(4, 1)
  return
}

// -----

func.func @float_stride(%y: memref<2x4xf32>, %a: memref<2x3xf32>, %b: memref<3x4xf32>, %f: tensor<f32>) {
  // expected-error @below {{needs tensor<i64> as a stride, not tensor<f32>}}
  kernel.call matmul into(%y) a(%a) a_strides(3, %f) b(%b) b_strides(4, 1)
  return
}

// -----

func.func @mixed_elements(%y: memref<2x4xf32>, %a: memref<2x3xf32>, %b: memref<3x4xf64>) {
  // expected-error @below {{needs inputs of f32, not f64}}
  kernel.call matmul into(%y) a(%a) a_strides(3, 1) b(%b) b_strides(4, 1)
  return
}

// -----

func.func @no_zero_point(%y: memref<2x4xi32>, %a: memref<2x3xui8>, %b: memref<3x4xi8>, %zeros: memref<4xi8>) {
  // expected-error @below {{lacks operands for a_zero}}
  kernel.call integer_matmul into(%y) a(%a) a_strides(3, 1) b(%b) b_strides(4, 1) b_zeros(%zeros) b_zeros_strides(1)
  return
}

// -----

func.func @wide_zero_point(%y: memref<2x4xi32>, %a: memref<2x3xui8>, %b: memref<3x4xi8>, %zeros: memref<4xi8>) {
  // expected-error @below {{needs tensor<ui8> as a_zero, not tensor<i64>}}
  kernel.call integer_matmul into(%y) a(%a) a_strides(3, 1) b(%b) b_strides(4, 1) b_zeros(%zeros) b_zeros_strides(1) a_zero(0)
  return
}

// -----

func.func @staged_for_nothing(%y: memref<2x4xi32>, %a: memref<2x3xui8>, %b: memref<3x4xi8>, %zeros: memref<4xi8>, %zero: tensor<ui8>) {
  // expected-error @below {{calls 'integer_matmul', which needs an epilogue}}
  kernel.call integer_matmul into(%y) a(%a) a_strides(3, 1) b(%b) b_strides(4, 1) b_zeros(%zeros) b_zeros_strides(1) a_zero(%zero)
  return
}

// -----

func.func @mixed_ranks(%y: memref<2x4xf32>, %a: memref<6xf32>, %b: memref<3x4xf32>) {
  // expected-error @below {{needs inputs of rank 2, not 1}}
  kernel.call matmul into(%y) a(%a) a_strides(1) b(%b) b_strides(4, 1)
  return
}

// -----

func.func @depths_differ(%y: memref<2x4xf32>, %a: memref<2x3xf32>, %b: memref<5x4xf32>) {
  // expected-error @below {{has both 3 and 5 for the inner dimension}}
  kernel.call matmul into(%y) a(%a) a_strides(3, 1) b(%b) b_strides(4, 1)
  return
}

// -----

func.func @result_on_buffers(%y: memref<2x4xf32>, %a: memref<2x3xf32>, %b: memref<3x4xf32>) {
  // expected-error @below {{has 1 values for its results, which number 0}}
  %r = kernel.call matmul into(%y) a(%a) a_strides(3, 1) b(%b) b_strides(4, 1) : memref<2x4xf32>
  return
}

// -----

func.func @element_epilogue_among_loops(%y: memref<2x4xf32>, %a: memref<2x3xf32>, %b: memref<3x4xf32>) attributes {tenon.level = "loop"} {
  // expected-error @below {{needs a region that takes 4 indices}}
  kernel.call matmul into(%y) a(%a) a_strides(3, 1) b(%b) b_strides(4, 1) (%row, %column) {
  }
  return
}

// -----

func.func @block_epilogue_among_kernels(%y: memref<2x4xf32>, %a: memref<2x3xf32>, %b: memref<3x4xf32>) attributes {tenon.level = "buffer"} {
  // expected-error @below {{has 2 values for the arguments of its epilogue}}
  kernel.call matmul into(%y) a(%a) a_strides(3, 1) b(%b) b_strides(4, 1) (%0, %1, %2, %3) {
  }
  return
}

// -----

func.func @no_padding(%y: memref<1x4x2xf32>, %x: memref<1x4x3xf32>, %w: memref<1x3x2xf32>) {
  // expected-error @below {{lacks operands for low_padding}}
  kernel.call conv into(%y) x(%x) w(%w) w_strides(6, 2, 1) {strides = [1], dilations = [1], groups = 1}
  return
}

// -----

func.func @zero_step(%y: memref<1x4x2xf32>, %x: memref<1x4x3xf32>, %w: memref<1x3x2xf32>) {
  // expected-error @below {{strides, dilations and groups must be from 1}}
  kernel.call conv into(%y) x(%x) w(%w) w_strides(6, 2, 1) low_padding(0) {strides = [0], dilations = [1], groups = 1}
  return
}

// -----

func.func @channels_differ(%y: memref<1x4x2xf32>, %x: memref<1x4x3xf32>, %w: memref<1x3x2xf32>) {
  // expected-error @below {{has 3 channels, but weights for 6}}
  kernel.call conv into(%y) x(%x) w(%w) w_strides(6, 2, 1) low_padding(0) {strides = [1], dilations = [1], groups = 2}
  return
}

// -----

func.func @no_such_kernel(%y: memref<4xf32>) {
  // expected-error @below {{calls 'iota', which has no library kernel}}
  kernel.call iota into(%y)
  return
}

// -----

func.func @narrow_positions(%y: memref<4xi32>, %x: memref<4xf32>) {
  // expected-error @below {{needs a destination of i64, not i32}}
  kernel.call argsort into(%y) x(%x)
  return
}

// -----

func.func @epilogue_of_a_sort(%y: memref<4xi64>, %x: memref<4xf32>) {
  // expected-error @below {{calls 'argsort', which takes no epilogue}}
  kernel.call argsort into(%y) x(%x) (%row, %column) {
  }
  return
}

// -----

func.func @columns_outside(%y: memref<4x5xf32>, %a: memref<4x3xf32>, %b: memref<3x2xf32>) {
  // expected-error @below {{needs columns within a static last axis}}
  kernel.call matmul into(%y) a(%a) a_strides(3, 1) b(%b) b_strides(2, 1) {columns = [4, 6]}
  return
}

// -----

func.func @columns_of_unknown_rows(%y: memref<4x?xf32>, %a: memref<4x3xf32>, %b: memref<3x2xf32>) {
  // expected-error @below {{needs columns within a static last axis}}
  kernel.call matmul into(%y) a(%a) a_strides(3, 1) b(%b) b_strides(2, 1) {columns = [0, 2]}
  return
}

// -----

func.func @too_many_columns(%y: memref<4x5xf32>, %a: memref<4x3xf32>, %b: memref<3x2xf32>) {
  // expected-error @below {{has both 3 and 2 for the columns}}
  kernel.call matmul into(%y) a(%a) a_strides(3, 1) b(%b) b_strides(2, 1) {columns = [1, 4]}
  return
}

// -----

func.func @columns_are_no_pair(%y: memref<4x5xf32>, %a: memref<4x3xf32>, %b: memref<3x2xf32>) {
  // expected-error @below {{attribute 'columns' must be a pair}}
  kernel.call matmul into(%y) a(%a) a_strides(3, 1) b(%b) b_strides(2, 1) {columns = [1]}
  return
}

// -----

func.func @columns_of_a_sort(%y: memref<4x5xi64>, %a: memref<4x3xf32>, %b: memref<3x2xf32>) {
  // expected-error @below {{calls 'argsort', which fills all of its destination}}
  kernel.call argsort into(%y) x(%a) {columns = [0, 3]}
  return
}
