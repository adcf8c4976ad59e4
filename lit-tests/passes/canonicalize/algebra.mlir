// RUN: opt-tool %s --canonicalize | FileCheck %s

// CHECK-LABEL: func.func @neutral(
// CHECK-NEXT: return %arg0
func.func @neutral(%x: tensor<4xf32>) -> tensor<4xf32> {
  %one = core.constant dense<1.0> : tensor<4xf32>
  %zero = core.constant dense<0.0> : tensor<4xf32>
  %least = core.constant dense<0xFF800000> : tensor<4xf32>
  %a = core.mul %one, %x : tensor<4xf32>
  %b = core.sub %a, %zero : tensor<4xf32>
  %c = core.max %b, %least : tensor<4xf32>
  %d = core.neg %c : tensor<4xf32>
  %e = core.neg %d : tensor<4xf32>
  return %e : tensor<4xf32>
}

// Each of these would change a NaN, an infinity, the sign of a zero or a last bit.
// CHECK-LABEL: func.func @not_exact(
// CHECK: core.add
// CHECK-NEXT: core.mul
// CHECK-NEXT: core.sub
// CHECK-NEXT: core.div
// CHECK-NEXT: core.sub
func.func @not_exact(%x: tensor<4xf32>) -> tensor<4xf32> {
  %zero = core.constant dense<0.0> : tensor<4xf32>
  %three = core.constant dense<3.0> : tensor<4xf32>
  %a = core.add %x, %zero : tensor<4xf32>
  %b = core.mul %a, %zero : tensor<4xf32>
  %c = core.sub %b, %b : tensor<4xf32>
  %d = core.div %c, %three : tensor<4xf32>
  %e = core.sub %zero, %d : tensor<4xf32>
  return %e : tensor<4xf32>
}

// CHECK-LABEL: func.func @cheaper(
// CHECK: dense<0.5>
// CHECK: core.mul %arg0, %arg0
// CHECK-NEXT: core.mul
func.func @cheaper(%x: tensor<4xf32>) -> tensor<4xf32> {
  %two = core.constant dense<2.0> : tensor<4xf32>
  %a = core.pow %x, %two : tensor<4xf32>
  %b = core.div %a, %two : tensor<4xf32>
  return %b : tensor<4xf32>
}

// CHECK-LABEL: func.func @widened_and_back(
// CHECK-NEXT: return %arg0
func.func @widened_and_back(%x: tensor<4xf16>) -> tensor<4xf16> {
  %a = core.cast %x {to = f32} : tensor<4xf32>
  %b = core.cast %a {to = f16} : tensor<4xf16>
  return %b : tensor<4xf16>
}

// CHECK-LABEL: func.func @rounded_and_back(
// CHECK-COUNT-2: core.cast
func.func @rounded_and_back(%x: tensor<4xf32>) -> tensor<4xf32> {
  %a = core.cast %x {to = f16} : tensor<4xf16>
  %b = core.cast %a {to = f32} : tensor<4xf32>
  return %b : tensor<4xf32>
}

// By way of a float this saturates; directly it would wrap.
// CHECK-LABEL: func.func @through_a_float(
// CHECK-COUNT-2: core.cast
func.func @through_a_float(%x: tensor<4xi16>) -> tensor<4xi8> {
  %a = core.cast %x {to = f32} : tensor<4xf32>
  %b = core.cast %a {to = i8} : tensor<4xi8>
  return %b : tensor<4xi8>
}

// CHECK-LABEL: func.func @work_before_a_broadcast(
// CHECK: core.exp %arg0 : tensor<4xf32>
// CHECK-NEXT: core.broadcast
func.func @work_before_a_broadcast(%x: tensor<4xf32>) -> tensor<5x4xf32> {
  %c4 = core.constant dense<4> : tensor<i64>
  %c5 = core.constant dense<5> : tensor<i64>
  %a = core.broadcast %x, %c5, %c4 : tensor<5x4xf32>
  %b = core.exp %a : tensor<5x4xf32>
  return %b : tensor<5x4xf32>
}

// With no rows there is no division, so none by zero.
// CHECK-LABEL: func.func @division_that_may_not_run(
// CHECK: core.div {{.*}} : tensor<?x4xi32
func.func @division_that_may_not_run(%x: tensor<4xi32>, %n: tensor<i64>) -> tensor<?x4xi32> {
  %c4 = core.constant dense<4> : tensor<i64>
  %a = core.broadcast %x, %n, %c4 : tensor<?x4xi32>
  %b = core.div %a, %a : tensor<?x4xi32>
  return %b : tensor<?x4xi32>
}

// An unused op and an unused carried value go; a check stays.
// CHECK-LABEL: func.func @unused(
// CHECK-NOT: core.exp
// CHECK: core.check
// CHECK-NEXT: core.while %c0_i64 : tensor<i64> (
// CHECK-NOT: core.exp
func.func @unused(%x: tensor<f32>, %n: tensor<i64>, %fine: tensor<i1>) -> tensor<i64> {
  %c0 = core.constant dense<0> : tensor<i64>
  %c1 = core.constant dense<1> : tensor<i64>
  %unused = core.exp %x : tensor<f32>
  core.check %fine {message = "kept"}
  %end:2 = core.while %c0, %x : tensor<i64>, tensor<f32> (%i: tensor<i64>, %s: tensor<f32>) {
    %go = core.lt %i, %n : tensor<i1>
    core.yield %go
  } (%i: tensor<i64>, %s: tensor<f32>) {
    %j = core.add %i, %c1 : tensor<i64>
    %t = core.exp %s : tensor<f32>
    core.yield %j, %t
  }
  return %end#0 : tensor<i64>
}
