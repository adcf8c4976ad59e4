// RUN: opt-tool %s --check-semantics --alternate-sweeps=min-bytes=16 | FileCheck %s

// It also stays on one thread.
// CHECK-LABEL: func.func @overflows_the_cache
// CHECK: core.while %{{.*}}, %false
// CHECK: } (%{{.*}}: tensor<i64>, %[[ODD:.*]]: tensor<i1>)
// CHECK-NEXT: kernel.fused 3 {rank = 1} (%[[STEP:.*]])
// CHECK-NEXT: %[[BACK:.*]] = core.sub %c2_i64{{.*}}, %[[STEP]]
// CHECK-NEXT: %[[I:.*]] = core.select %[[ODD]], %[[BACK]], %[[STEP]]
// CHECK: kernel.read %{{.*}}, %[[I]],
// CHECK: kernel.write %{{.*}}, %{{.*}}, %[[I]]
// CHECK: %[[EVEN:.*]] = core.not %[[ODD]]
// CHECK-NEXT: core.yield %{{.*}}, %[[EVEN]]
func.func @overflows_the_cache(%x: memref<2xf32>) -> memref<3xf32> {
  %w = core.constant dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]> : memref<3x2xf32>
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %two = core.constant dense<2> : tensor<i64>
  %y = loop.alloc 3 : memref<3xf32>
  %end = core.while %zero : tensor<i64> (%step: tensor<i64>) {
    %go = core.lt %step, %two : tensor<i1>
    core.yield %go
  } (%step: tensor<i64>) {
    kernel.fused 3 {parallel = 1, rank = 1} (%i) {
      %sum = kernel.fold 2 {combine = ["add"]} : tensor<f32> (%k) {
        %weight = kernel.read %w, %i, %k : tensor<f32>
        %element = kernel.read %x, %k : tensor<f32>
        %term = core.mul %weight, %element : tensor<f32>
        core.yield %term
      }
      kernel.write %sum, %y, %i
    }
    %later = core.add %step, %one : tensor<i64>
    core.yield %later
  }
  return %y : memref<3xf32>
}

// CHECK-LABEL: func.func @fits_the_cache
// CHECK-NOT: core.select
func.func @fits_the_cache(%x: memref<2xf32>) -> memref<2xf32> {
  %w = core.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : memref<2x2xf32>
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %two = core.constant dense<2> : tensor<i64>
  %y = loop.alloc 2 : memref<2xf32>
  %end = core.while %zero : tensor<i64> (%step: tensor<i64>) {
    %go = core.lt %step, %two : tensor<i1>
    core.yield %go
  } (%step: tensor<i64>) {
    kernel.fused 2 {rank = 1} (%i) {
      %sum = kernel.fold 2 {combine = ["add"]} : tensor<f32> (%k) {
        %weight = kernel.read %w, %i, %k : tensor<f32>
        %element = kernel.read %x, %k : tensor<f32>
        %term = core.mul %weight, %element : tensor<f32>
        core.yield %term
      }
      kernel.write %sum, %y, %i
    }
    %later = core.add %step, %one : tensor<i64>
    core.yield %later
  }
  return %y : memref<2xf32>
}

// CHECK-LABEL: func.func @ordered
// CHECK-NOT: core.select
func.func @ordered(%x: memref<2xf32>) -> memref<3xf32> {
  %w = core.constant dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]> : memref<3x2xf32>
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %two = core.constant dense<2> : tensor<i64>
  %y = loop.alloc 3 : memref<3xf32>
  %end = core.while %zero : tensor<i64> (%step: tensor<i64>) {
    %go = core.lt %step, %two : tensor<i1>
    core.yield %go
  } (%step: tensor<i64>) {
    kernel.fused 3 {ordered = true, rank = 1} (%i) {
      %sum = kernel.fold 2 {combine = ["add"]} : tensor<f32> (%k) {
        %weight = kernel.read %w, %i, %k : tensor<f32>
        %element = kernel.read %x, %k : tensor<f32>
        %term = core.mul %weight, %element : tensor<f32>
        core.yield %term
      }
      kernel.write %sum, %y, %i
    }
    %later = core.add %step, %one : tensor<i64>
    core.yield %later
  }
  return %y : memref<3xf32>
}
