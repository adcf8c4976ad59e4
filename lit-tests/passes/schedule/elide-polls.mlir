// RUN: opt-tool %s --elide-polls | FileCheck %s
// RUN: opt-tool %s --elide-polls --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 8 polls-elided

// CHECK-LABEL: func.func @small_nest
// CHECK-NEXT: = 0 to 256 {schedule = {no_poll = true}} {
// CHECK-NEXT: = 0 to 256 {schedule = {no_poll = true}} {
func.func @small_nest() {
  loop.for %row = 0 to 256 {
    loop.for %column = 0 to 256 { }
  }
  return
}

// CHECK-LABEL: func.func @large_and_unknown_nests_poll
// CHECK-NEXT: = 0 to 257 {
// CHECK-NOT: no_poll
// CHECK: = 0 to 256 {schedule = {no_poll = true}} {
// CHECK: = 0 to 2 {
// CHECK-NOT: no_poll
// CHECK: = 0 to %arg0 {schedule = {no_poll = true}} {
func.func @large_and_unknown_nests_poll(%n: tensor<i64>) {
  loop.for %row = 0 to 257 {
    loop.for %column = 0 to 256 { }
  }
  loop.for %half = 0 to 2 {
    loop.for %i = 0 to %n { }
  }
  return
}

// The end of a block is not known, but its length is bounded.
// CHECK-LABEL: func.func @blocks
// CHECK: = 0 to 4 {schedule = {no_poll = true}} {
func.func @blocks(%n: tensor<i64>) {
  %size = core.constant dense<256> : tensor<i64>
  loop.for %block = 0 to 4 {
    %begin = core.mul %block, %size : tensor<i64>
    %whole = core.add %begin, %size : tensor<i64>
    %end = core.min %whole, %n : tensor<i64>
    loop.for %i = %begin to %end { }
  }
  return
}

// The runtime polls between ranges, but one row may be long.
// CHECK-LABEL: func.func @range
// CHECK: loop.parallel
// CHECK-NEXT: loop.for {{.*}} {schedule = {no_poll = true}} {
// CHECK-NEXT: = 0 to %arg0 {
// CHECK-NOT: no_poll
// CHECK: = 0 to 8 {schedule = {no_poll = true}} {
func.func @range(%n: tensor<i64>) {
  loop.parallel %n, %n (%begin, %end) {
    loop.for %row = %begin to %end {
      loop.for %part = 0 to %n {
        loop.for %i = 0 to 8 { }
      }
    }
  }
  return
}
