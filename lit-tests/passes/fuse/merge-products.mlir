// RUN: opt-tool %s --check-semantics --merge-products=min-bytes=40 | FileCheck %s
// RUN: opt-tool %s --merge-products | FileCheck %s --check-prefix=CACHED

// CHECK: %[[WEIGHTS:.*]] = core.constant {{.*}} : tensor<2x5xf32>
// CHECK: %[[BOTH:.*]] = core.matmul %{{.*}}, %[[WEIGHTS]] : tensor<1x5xf32>
// CHECK-NEXT: core.slice %[[BOTH]], 0, 2, 1 {axis = 1}
// CHECK-NEXT: core.slice %[[BOTH]], 2, 3, 1 {axis = 1}
// It has another row.
// CHECK-NEXT: core.matmul {{.*}} : tensor<1x2xf32>

// So few weights stay in the first-level cache as they are.
// CACHED-NOT: core.slice
func.func @main(%start: tensor<1x2xf32>) -> (tensor<1x2xf32>, tensor<1x3xf32>) {
  %a = core.constant dense<[[0.5, -0.25], [0.25, 1.0]]> : tensor<2x2xf32>
  %b = core.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %none = core.constant dense<0.0> : tensor<1x3xf32>
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %three = core.constant dense<3> : tensor<i64>
  %end:3 = core.while %zero, %start, %none : tensor<i64>, tensor<1x2xf32>, tensor<1x3xf32> (%i: tensor<i64>, %h: tensor<1x2xf32>, %last: tensor<1x3xf32>) {
    %go = core.lt %i, %three : tensor<i1>
    core.yield %go
  } (%i: tensor<i64>, %h: tensor<1x2xf32>, %last: tensor<1x3xf32>) {
    %x = core.matmul %h, %a : tensor<1x2xf32>
    %y = core.matmul %h, %b : tensor<1x3xf32>
    %next = core.matmul %x, %a : tensor<1x2xf32>
    %later = core.add %i, %one : tensor<i64>
    core.yield %later, %next, %y
  }
  return %end#1, %end#2 : tensor<1x2xf32>, tensor<1x3xf32>
}
