// RUN: opt-tool %s --canonicalize | FileCheck %s --implicit-check-not=core.tile

// CHECK-LABEL: func.func @all_ones(
// CHECK-NEXT: return %arg0
func.func @all_ones(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %c1 = core.constant dense<1> : tensor<i64>
  %y = core.tile %x, %c1, %c1 : tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}

// CHECK-LABEL: func.func @unit_axes(
// CHECK: core.check {{.*}}a repeat is negative
// CHECK: core.broadcast %arg0, %arg1, 3
func.func @unit_axes(%x: tensor<1x3xf32>, %n: tensor<i64>) -> tensor<?x3xf32> {
  %c1 = core.constant dense<1> : tensor<i64>
  %y = core.tile %x, %n, %c1 : tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}

// CHECK-LABEL: func.func @twice_over(
// CHECK: core.tile %arg0, 4, 6 : tensor<8x18xf32>
func.func @twice_over(%x: tensor<2x3xf32>) -> tensor<8x18xf32> {
  %c2 = core.constant dense<2> : tensor<i64>
  %c3 = core.constant dense<3> : tensor<i64>
  %y = core.tile %x, %c2, %c2 : tensor<4x6xf32>
  %z = core.tile %y, %c2, %c3 : tensor<8x18xf32>
  return %z : tensor<8x18xf32>
}

// Two negative repeats are still an error, though their product is positive.
// CHECK-LABEL: func.func @twice_at_run_time(
// CHECK: core.check {{.*}}%arg1 {message = "a repeat is negative
// CHECK: core.check {{.*}}%arg2 {message = "a repeat is negative
// CHECK: core.tile %arg0
func.func @twice_at_run_time(%x: tensor<2xf32>, %m: tensor<i64>, %n: tensor<i64>) -> tensor<?xf32> {
  %y = core.tile %x, %m : tensor<?xf32>
  %z = core.tile %y, %n : tensor<?xf32>
  return %z : tensor<?xf32>
}

// CHECK-LABEL: func.func @zero_repeat(
// CHECK-NEXT: core.constant dense<> : tensor<0x6xi8>
func.func @zero_repeat(%x: tensor<2x3xi8>) -> tensor<0x6xi8> {
  %c0 = core.constant dense<0> : tensor<i64>
  %c2 = core.constant dense<2> : tensor<i64>
  %y = core.tile %x, %c0, %c2 : tensor<0x6xi8>
  return %y : tensor<0x6xi8>
}

// CHECK-LABEL: func.func @zero_repeat_beside_a_dynamic_axis(
// CHECK: core.broadcast %c0_i8, 0, {{.*}} : tensor<0x?xi8
func.func @zero_repeat_beside_a_dynamic_axis(%x: tensor<2x?xi8>) -> tensor<0x?xi8> {
  %c0 = core.constant dense<0> : tensor<i64>
  %c2 = core.constant dense<2> : tensor<i64>
  %y = core.tile %x, %c0, %c2 : tensor<0x?xi8>
  return %y : tensor<0x?xi8>
}

// CHECK-LABEL: func.func @work_comes_first(
// CHECK: core.exp %arg0 : tensor<3xf32>
// CHECK-NEXT: core.tile
func.func @work_comes_first(%x: tensor<3xf32>) -> tensor<12xf32> {
  %c4 = core.constant dense<4> : tensor<i64>
  %y = core.tile %x, %c4 : tensor<12xf32>
  %z = core.exp %y : tensor<12xf32>
  return %z : tensor<12xf32>
}

// CHECK-LABEL: func.func @general(
// CHECK: core.tile %arg0, 2, 2
func.func @general(%x: tensor<1x3xf32>) -> tensor<2x6xf32> {
  %c2 = core.constant dense<2> : tensor<i64>
  %y = core.tile %x, %c2, %c2 : tensor<2x6xf32>
  return %y : tensor<2x6xf32>
}

// CHECK-LABEL: func.func @unequal_tilings(
// CHECK-COUNT-2: core.tile
// CHECK-NEXT: core.add
func.func @unequal_tilings(%x: tensor<2xf32>, %y: tensor<3xf32>) -> tensor<6xf32> {
  %c2 = core.constant dense<2> : tensor<i64>
  %c3 = core.constant dense<3> : tensor<i64>
  %a = core.tile %x, %c3 : tensor<6xf32>
  %b = core.tile %y, %c2 : tensor<6xf32>
  %z = core.add %a, %b : tensor<6xf32>
  return %z : tensor<6xf32>
}

// CHECK-LABEL: func.func @negative_repeat(
// CHECK: core.fail {message = "a repeat is negative: -1"} loc("tiler")
func.func @negative_repeat(%x: tensor<2xf32>) -> tensor<?xf32> {
  %n = core.constant dense<-1> : tensor<i64>
  %y = core.tile %x, %n : tensor<?xf32> loc("tiler")
  return %y : tensor<?xf32>
}

// An empty axis may be repeated any number of times, twice over, though not by the product of the two.
// CHECK-LABEL: func.func @twice_over_an_axis_that_may_be_empty(
// CHECK: core.tile
// CHECK: core.tile
func.func @twice_over_an_axis_that_may_be_empty(%x: tensor<?xf32>, %m: tensor<i64>, %n: tensor<i64>) -> tensor<?xf32> {
  %once = core.tile %x, %m : tensor<?xf32>
  %twice = core.tile %once, %n : tensor<?xf32>
  return %twice : tensor<?xf32>
}
