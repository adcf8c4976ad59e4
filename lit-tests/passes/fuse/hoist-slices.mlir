// RUN: opt-tool %s --check-semantics --legalize --hoist-slices | FileCheck %s
// RUN: opt-tool %s --check-semantics --default-pipeline

// The residual and the sum of its rows are both read along the same axis.
// CHECK-LABEL: func.func @first_token
// CHECK: %[[ROW:.*]] = core.slice %arg0, 0, 1, 1 {axis = 0}
// CHECK-NEXT: core.matmul %[[ROW]], %arg1 : tensor<1x4xf32>
// CHECK: core.reduce {{.*}} : tensor<1xf32>
// CHECK-NOT: core.slice
func.func @first_token(%x: tensor<?x4xf32>, %w: tensor<4x4xf32>) -> tensor<1x4xf32> {
  %n = core.dim %x {axis = 0} : tensor<i64>
  %h = core.matmul %x, %w : tensor<?x4xf32>
  %r = core.add %h, %x : tensor<?x4xf32>
  %sums = core.reduce %r {axes = [1], combine = "add"} : tensor<?xf32>
  %column = core.reshape %sums, %n, 1 : tensor<?x1xf32>
  %spread = core.broadcast %column, %n, 4 : tensor<?x4xf32>
  %centred = core.sub %r, %spread : tensor<?x4xf32>
  %y = core.slice %centred, 0, 1, 1 {axis = 0} : tensor<1x4xf32>
  return %y : tensor<1x4xf32>
}

// CHECK-LABEL: func.func @backwards_through_a_transpose
// CHECK: core.slice %arg0, 5, 2, -3 {axis = 0}
// CHECK-NEXT: core.matmul {{.*}} : tensor<2x3xf32>
func.func @backwards_through_a_transpose(%x: tensor<6x4xf32>, %w: tensor<4x3xf32>) -> tensor<3x2xf32> {
  %h = core.matmul %x, %w : tensor<6x3xf32>
  %t = core.transpose %h {perm = [1, 0]} : tensor<3x6xf32>
  %y = core.slice %t, 5, 2, -3 {axis = 1} : tensor<3x2xf32>
  return %y : tensor<3x2xf32>
}

// CHECK-LABEL: func.func @read_whole_too
// CHECK: core.matmul %arg0, %arg1
func.func @read_whole_too(%x: tensor<6x4xf32>, %w: tensor<4x3xf32>) -> (tensor<1x3xf32>, tensor<6x3xf32>) {
  %h = core.matmul %x, %w : tensor<6x3xf32>
  %y = core.slice %h, 0, 1, 1 {axis = 0} : tensor<1x3xf32>
  return %y, %h : tensor<1x3xf32>, tensor<6x3xf32>
}

// CHECK-LABEL: func.func @read_along_both_axes
// CHECK: core.matmul %arg0, %arg0
func.func @read_along_both_axes(%x: tensor<4x4xf32>) -> tensor<1x4xf32> {
  %h = core.matmul %x, %x : tensor<4x4xf32>
  %t = core.transpose %h {perm = [1, 0]} : tensor<4x4xf32>
  %s = core.add %h, %t : tensor<4x4xf32>
  %y = core.slice %s, 2, 1, 1 {axis = 0} : tensor<1x4xf32>
  return %y : tensor<1x4xf32>
}

// The rows of the result are not those of the product.
// CHECK-LABEL: func.func @reshaped_across_rows
// CHECK: core.matmul %arg0, %arg1
func.func @reshaped_across_rows(%x: tensor<6x4xf32>, %w: tensor<4x2xf32>) -> tensor<2x1xf32> {
  %h = core.matmul %x, %w : tensor<6x2xf32>
  %r = core.reshape %h, 2, 6 : tensor<2x6xf32>
  %y = core.slice %r, 1, 1, 1 {axis = 1} : tensor<2x1xf32>
  return %y : tensor<2x1xf32>
}

// The keys, the values and a mask that all queries share stay whole.
// CHECK-LABEL: func.func @one_query
// CHECK: %[[QUERY:.*]] = core.slice %arg0, 3, 1, 1 {axis = 2}
// CHECK: %[[BIAS:.*]] = core.slice %arg2, 3, 1, 1 {axis = 2}
// CHECK: core.attention %[[QUERY]], %arg1, %arg1, {{.*}}, %[[BIAS]], %arg3, {{.*}} : tensor<1x1x2x4xf32>
func.func @one_query(%q: tensor<1x2x5x4xf32>, %kv: tensor<1x2x5x4xf32>, %bias: tensor<1x1x5x5xf32>, %mask: tensor<1x1x1x5xi1>) -> tensor<1x1x8xf32> {
  %scale = core.constant dense<0.125> : tensor<1x1x1x1xf32>
  %zero = core.constant dense<0.0> : tensor<1x1x1x1xf32>
  %start = core.constant dense<0> : tensor<1x1x1x1xi64>
  %end = core.constant dense<5> : tensor<1x1x1x1xi64>
  %a = core.attention %q, %kv, %kv, %scale, %zero, %bias, %mask, %start, %end, %zero : tensor<1x5x2x4xf32>
  %r = core.reshape %a, 1, 5, 8 : tensor<1x5x8xf32>
  %y = core.slice %r, 3, 1, 1 {axis = 1} : tensor<1x1x8xf32>
  return %y : tensor<1x1x8xf32>
}
