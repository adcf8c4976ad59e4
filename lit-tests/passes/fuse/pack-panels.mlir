// RUN: opt-tool %s --check-semantics --pass-pipeline='pack-panels{min-bytes=0 target=avx2}' | FileCheck %s
// RUN: opt-tool %s --pass-pipeline='pack-panels{min-bytes=0 target=neon}' | FileCheck %s --check-prefix=KEPT
// RUN: opt-tool %s --pack-panels=target=avx2 | FileCheck %s --check-prefix=KEPT

// KEPT-NOT: core.reshape

// The weights lie transposed, as an ONNX `GRU` has them. One column of zeros fills the last panel.
// CHECK-LABEL: func.func @transposed
// CHECK: %[[PANELS:.*]] = core.constant {{.*}} : tensor<3x2x16xf32>
// CHECK: %[[ROWS:.*]] = core.broadcast %{{.*}}, 3, 1, 2
// CHECK-NEXT: %[[PRODUCT:.*]] = core.matmul %[[ROWS]], %[[PANELS]] : tensor<3x1x16xf32>
// CHECK-NEXT: %[[ROW:.*]] = core.reshape %[[PRODUCT]], 1, 48
// CHECK-NEXT: core.slice %[[ROW]], 0, 47, 1 {axis = 1}
func.func @transposed(%row: tensor<1x2xf32>) -> tensor<1x47xf32> {
  %stored = core.constant dense<[[0.0, 1.0], [2.0, 3.0], [4.0, 5.0], [6.0, 7.0], [8.0, 9.0], [10.0, 11.0], [12.0, 13.0], [14.0, 15.0], [16.0, 17.0], [18.0, 19.0], [20.0, 21.0], [22.0, 23.0], [24.0, 25.0], [26.0, 27.0], [28.0, 29.0], [30.0, 31.0], [32.0, 33.0], [34.0, 35.0], [36.0, 37.0], [38.0, 39.0], [40.0, 41.0], [42.0, 43.0], [44.0, 45.0], [46.0, 47.0], [48.0, 49.0], [50.0, 51.0], [52.0, 53.0], [54.0, 55.0], [56.0, 57.0], [58.0, 59.0], [60.0, 61.0], [62.0, 63.0], [64.0, 65.0], [66.0, 67.0], [68.0, 69.0], [70.0, 71.0], [72.0, 73.0], [74.0, 75.0], [76.0, 77.0], [78.0, 79.0], [80.0, 81.0], [82.0, 83.0], [84.0, 85.0], [86.0, 87.0], [88.0, 89.0], [90.0, 91.0], [92.0, 93.0]]> : tensor<47x2xf32>
  %w = core.transpose %stored {perm = [1, 0]} : tensor<2x47xf32>
  %none = core.constant dense<0.0> : tensor<1x47xf32>
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %three = core.constant dense<3> : tensor<i64>
  %end:2 = core.while %zero, %none : tensor<i64>, tensor<1x47xf32> (%i: tensor<i64>, %sum: tensor<1x47xf32>) {
    %go = core.lt %i, %three : tensor<i1>
    core.yield %go
  } (%i: tensor<i64>, %sum: tensor<1x47xf32>) {
    %y = core.matmul %row, %w : tensor<1x47xf32>
    %next = core.add %sum, %y : tensor<1x47xf32>
    %later = core.add %i, %one : tensor<i64>
    core.yield %later, %next
  }
  return %end#1 : tensor<1x47xf32>
}

// Any panels would have too many zeros.
// CHECK-LABEL: func.func @wasteful
// CHECK: core.matmul {{.*}} : tensor<1x20xf32>
func.func @wasteful(%row: tensor<1x1xf32>) -> tensor<1x20xf32> {
  %w = core.constant dense<[[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 11.0, 12.0, 13.0, 14.0, 15.0, 16.0, 17.0, 18.0, 19.0]]> : tensor<1x20xf32>
  %none = core.constant dense<0.0> : tensor<1x20xf32>
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %three = core.constant dense<3> : tensor<i64>
  %end:2 = core.while %zero, %none : tensor<i64>, tensor<1x20xf32> (%i: tensor<i64>, %sum: tensor<1x20xf32>) {
    %go = core.lt %i, %three : tensor<i1>
    core.yield %go
  } (%i: tensor<i64>, %sum: tensor<1x20xf32>) {
    %y = core.matmul %row, %w : tensor<1x20xf32>
    %next = core.add %sum, %y : tensor<1x20xf32>
    %later = core.add %i, %one : tensor<i64>
    core.yield %later, %next
  }
  return %end#1 : tensor<1x20xf32>
}
