// RUN: opt-tool %s --canonicalize | FileCheck %s --implicit-check-not=core.select --implicit-check-not=core.not

// CHECK-LABEL: func.func @constant_condition(
// CHECK-NEXT: return %arg1
func.func @constant_condition(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %c = core.constant dense<false> : tensor<4xi1>
  %y = core.select %c, %a, %b : tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: func.func @tiled_constant_condition(
// CHECK-NEXT: return %arg0
func.func @tiled_constant_condition(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %c2 = core.constant dense<2> : tensor<i64>
  %c = core.constant dense<true> : tensor<2xi1>
  %t = core.tile %c, %c2 : tensor<4xi1>
  %y = core.select %t, %a, %b : tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: func.func @mixed_constant_condition(
// CHECK: core.select
func.func @mixed_constant_condition(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %c = core.constant dense<[true, false, true, true]> : tensor<4xi1>
  %y = core.select %c, %a, %b : tensor<4xf32>
  return %y : tensor<4xf32>
}

// The condition still sets the result's shape.
// CHECK-LABEL: func.func @equal_arms(
// CHECK: core.broadcast %arg1, 5, 4
// CHECK-NEXT: return
func.func @equal_arms(%c: tensor<5x4xi1>, %a: tensor<4xf32>) -> tensor<5x4xf32> {
  %c4 = core.constant dense<4> : tensor<i64>
  %c5 = core.constant dense<5> : tensor<i64>
  %l = core.broadcast %a, %c5, %c4 : tensor<5x4xf32>
  %r = core.broadcast %a, %c5, %c4 : tensor<5x4xf32>
  %y = core.select %c, %l, %r : tensor<5x4xf32>
  return %y : tensor<5x4xf32>
}

// CHECK-LABEL: func.func @negated(
// CHECK-NEXT: core.select %arg0, %arg2, %arg1
func.func @negated(%c: tensor<4xi1>, %a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %n = core.not %c : tensor<4xi1>
  %y = core.select %n, %a, %b : tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: func.func @negated_then_tiled(
// CHECK: %0 = core.tile %arg0
// CHECK-NEXT: core.select %0, %arg2, %arg1
func.func @negated_then_tiled(%c: tensor<2xi1>, %a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %c2 = core.constant dense<2> : tensor<i64>
  %n = core.not %c : tensor<2xi1>
  %t = core.tile %n, %c2 : tensor<4xi1>
  %y = core.select %t, %a, %b : tensor<4xf32>
  return %y : tensor<4xf32>
}

// A tiled condition of one element is never spelled out.
// CHECK-LABEL: func.func @tiled_then_negated(
// CHECK: %0 = core.broadcast %arg0
// CHECK-NEXT: core.select %0, %arg2, %arg1
func.func @tiled_then_negated(%c: tensor<1xi1>, %a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %c4 = core.constant dense<4> : tensor<i64>
  %t = core.tile %c, %c4 : tensor<4xi1>
  %n = core.not %t : tensor<4xi1>
  %y = core.select %n, %a, %b : tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: func.func @nested(
// CHECK-NEXT: core.select %arg0, %arg2, %arg3
func.func @nested(%c: tensor<4xi1>, %a: tensor<4xf32>, %b: tensor<4xf32>, %d: tensor<4xf32>) -> tensor<4xf32> {
  %n = core.not %c : tensor<4xi1>
  %i = core.select %n, %a, %b : tensor<4xf32>
  %y = core.select %c, %i, %d : tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: func.func @nested_under_a_broadcast(
// CHECK: %1 = core.broadcast %arg2
// CHECK-NEXT: core.select %0, %arg3, %1 : tensor<5x4xf32>
func.func @nested_under_a_broadcast(%c: tensor<4xi1>, %a: tensor<4xf32>, %b: tensor<4xf32>, %d: tensor<5x4xf32>) -> tensor<5x4xf32> {
  %c4 = core.constant dense<4> : tensor<i64>
  %c5 = core.constant dense<5> : tensor<i64>
  %i = core.select %c, %a, %b : tensor<4xf32>
  %cs = core.broadcast %c, %c5, %c4 : tensor<5x4xi1>
  %is = core.broadcast %i, %c5, %c4 : tensor<5x4xf32>
  %y = core.select %cs, %d, %is : tensor<5x4xf32>
  return %y : tensor<5x4xf32>
}

// CHECK-LABEL: func.func @nested_on_another_condition(
// CHECK-COUNT-2: core.select
func.func @nested_on_another_condition(%c: tensor<4xi1>, %e: tensor<4xi1>, %a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %i = core.select %e, %a, %b : tensor<4xf32>
  %y = core.select %c, %i, %b : tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: func.func @true_or_false(
// CHECK-NEXT: return %arg0
func.func @true_or_false(%c: tensor<4xi1>) -> tensor<4xi1> {
  %t = core.constant dense<true> : tensor<4xi1>
  %f = core.constant dense<false> : tensor<4xi1>
  %y = core.select %c, %t, %f : tensor<4xi1>
  return %y : tensor<4xi1>
}

// The arms are known to be equal only once the select has checked their extents.
// CHECK-LABEL: func.func @equal_once_checked(
// CHECK-NOT: core.select
// CHECK: return
func.func @equal_once_checked(%c: tensor<?xi1>, %x: tensor<f32>, %m: tensor<i64>, %n: tensor<i64>) -> tensor<?xf32> {
  %a = core.broadcast %x, %m : tensor<?xf32>
  %b = core.broadcast %x, %n : tensor<?xf32>
  %y = core.select %c, %a, %b : tensor<?xf32>
  return %y : tensor<?xf32>
}
