// RUN: opt-tool %s --split-checks | opt-tool | FileCheck %s
// RUN: opt-tool %s --vectorize=target=avx2 | FileCheck %s --check-prefix=LANES

// CHECK-LABEL: func.func @gather_with_work
// CHECK: %[[ALL:.*]] = loop.for {{.*}}combine = ["and"]
// CHECK: core.if %[[ALL]]
// CHECK: loop.for
// CHECK: core.check
// CHECK: loop.for
// CHECK-NOT: core.check
// CHECK: core.exp
// LANES-LABEL: func.func @gather_with_work
// LANES: core.exp {{.*}} : !loop.vector<f32>
func.func @gather_with_work(%table: memref<?xf32>, %indices: memref<?xi64>, %y: memref<?xf32>, %n: tensor<i64>) attributes {tenon.level = "loop"} {
  loop.for %i = 0 to %n {
    %k = loop.load %indices, %i : tensor<i64>
    %fits = core.lt %k, %n : tensor<i1>
    core.check %fits, %k {message = "{} is too large"}
    %a = loop.load %table, %k : tensor<f32>
    %b = core.exp %a : tensor<f32>
    loop.store %b, %y, %i
  }
  return
}

// The second index can be read only once the first is checked.
// CHECK-LABEL: func.func @gather_of_a_gather
// CHECK-NOT: core.if
func.func @gather_of_a_gather(%table: memref<?xf32>, %indices: memref<?xi64>, %y: memref<?xf32>, %n: tensor<i64>) attributes {tenon.level = "loop"} {
  loop.for %i = 0 to %n {
    %j = loop.load %indices, %i : tensor<i64>
    %first = core.lt %j, %n : tensor<i1>
    core.check %first {message = "too large"}
    %k = loop.load %indices, %j : tensor<i64>
    %second = core.lt %k, %n : tensor<i1>
    core.check %second {message = "too large"}
    %a = loop.load %table, %k : tensor<f32>
    %b = core.exp %a : tensor<f32>
    loop.store %b, %y, %i
  }
  return
}

// CHECK-LABEL: func.func @indices_that_the_loop_writes
// CHECK-NOT: core.if
func.func @indices_that_the_loop_writes(%table: memref<?xf32>, %indices: memref<?xi64>, %n: tensor<i64>) attributes {tenon.level = "loop"} {
  loop.for %i = 0 to %n {
    %k = loop.load %indices, %i : tensor<i64>
    %fits = core.lt %k, %n : tensor<i1>
    core.check %fits {message = "too large"}
    %a = loop.load %table, %k : tensor<f32>
    %b = core.exp %a : tensor<f32>
    %next = core.cast %b {to = i64} : tensor<i64>
    loop.store %next, %indices, %k
  }
  return
}

// CHECK-LABEL: func.func @bare_gather
// CHECK-NOT: core.if
func.func @bare_gather(%table: memref<?xf32>, %indices: memref<?xi64>, %y: memref<?xf32>, %n: tensor<i64>) attributes {tenon.level = "loop"} {
  loop.for %i = 0 to %n {
    %k = loop.load %indices, %i : tensor<i64>
    %fits = core.lt %k, %n : tensor<i1>
    core.check %fits {message = "too large"}
    %a = loop.load %table, %k : tensor<f32>
    loop.store %a, %y, %i
  }
  return
}
