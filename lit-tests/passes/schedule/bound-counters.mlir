// RUN: opt-tool %s --check-semantics --legalize --fuse --bufferize --lower-to-loops --bound-counters | FileCheck %s

// CHECK-LABEL: func.func @checked
// CHECK-NOT: core.check
func.func @checked(%x: tensor<10xf32>, %start: tensor<1xf32>) -> tensor<1xf32> {
  %first = core.constant dense<0> : tensor<i64>
  %step = core.constant dense<1> : tensor<i64>
  %limit = core.constant dense<10> : tensor<i64>
  %end:2 = core.while %first, %start : tensor<i64>, tensor<1xf32> (%i: tensor<i64>, %sum: tensor<1xf32>) {
    %go = core.lt %i, %limit : tensor<i1>
    core.yield %go
  } (%i: tensor<i64>, %sum: tensor<1xf32>) {
    %term = core.slice %x, %i, 1, 1 {axis = 0} : tensor<1xf32>
    %next = core.add %sum, %term : tensor<1xf32>
    %later = core.add %i, %step : tensor<i64>
    core.yield %later, %next
  }
  return %end#1 : tensor<1xf32>
}

// CHECK-LABEL: func.func @clamped
// CHECK-NOT: core.max
// CHECK-NOT: core.min
func.func @clamped(%x: tensor<10xf32>, %start: tensor<1xf32>) -> tensor<1xf32> {
  %first = core.constant dense<0> : tensor<i32>
  %step = core.constant dense<1> : tensor<i32>
  %limit = core.constant dense<10> : tensor<i32>
  %end:2 = core.while %first, %start : tensor<i32>, tensor<1xf32> (%i: tensor<i32>, %sum: tensor<1xf32>) {
    %go = core.lt %i, %limit : tensor<i1>
    core.yield %go
  } (%i: tensor<i32>, %sum: tensor<1xf32>) {
    %zero = core.constant dense<0> : tensor<i64>
    %nine = core.constant dense<9> : tensor<i64>
    %index = core.cast %i {to = i64} : tensor<i64>
    %raised = core.max %index, %zero : tensor<i64>
    %row = core.min %raised, %nine : tensor<i64>
    %term = core.slice %x, %row, 1, 1 {axis = 0} : tensor<1xf32>
    %next = core.add %sum, %term : tensor<1xf32>
    %later = core.add %i, %step : tensor<i32>
    core.yield %later, %next
  }
  return %end#1 : tensor<1xf32>
}

// CHECK-LABEL: func.func @one_step_too_many
// CHECK-NOT: core.max
// CHECK: core.min
func.func @one_step_too_many(%x: tensor<10xf32>, %start: tensor<1xf32>) -> tensor<1xf32> {
  %first = core.constant dense<0> : tensor<i32>
  %step = core.constant dense<1> : tensor<i32>
  %limit = core.constant dense<11> : tensor<i32>
  %end:2 = core.while %first, %start : tensor<i32>, tensor<1xf32> (%i: tensor<i32>, %sum: tensor<1xf32>) {
    %go = core.lt %i, %limit : tensor<i1>
    core.yield %go
  } (%i: tensor<i32>, %sum: tensor<1xf32>) {
    %zero = core.constant dense<0> : tensor<i64>
    %nine = core.constant dense<9> : tensor<i64>
    %index = core.cast %i {to = i64} : tensor<i64>
    %raised = core.max %index, %zero : tensor<i64>
    %row = core.min %raised, %nine : tensor<i64>
    %term = core.slice %x, %row, 1, 1 {axis = 0} : tensor<1xf32>
    %next = core.add %sum, %term : tensor<1xf32>
    %later = core.add %i, %step : tensor<i32>
    core.yield %later, %next
  }
  return %end#1 : tensor<1xf32>
}

// CHECK-LABEL: func.func @starts_below_zero
// CHECK: core.max
func.func @starts_below_zero(%x: tensor<10xf32>, %start: tensor<1xf32>) -> tensor<1xf32> {
  %first = core.constant dense<-1> : tensor<i32>
  %step = core.constant dense<1> : tensor<i32>
  %limit = core.constant dense<10> : tensor<i32>
  %end:2 = core.while %first, %start : tensor<i32>, tensor<1xf32> (%i: tensor<i32>, %sum: tensor<1xf32>) {
    %go = core.lt %i, %limit : tensor<i1>
    core.yield %go
  } (%i: tensor<i32>, %sum: tensor<1xf32>) {
    %zero = core.constant dense<0> : tensor<i64>
    %nine = core.constant dense<9> : tensor<i64>
    %index = core.cast %i {to = i64} : tensor<i64>
    %raised = core.max %index, %zero : tensor<i64>
    %row = core.min %raised, %nine : tensor<i64>
    %term = core.slice %x, %row, 1, 1 {axis = 0} : tensor<1xf32>
    %next = core.add %sum, %term : tensor<1xf32>
    %later = core.add %i, %step : tensor<i32>
    core.yield %later, %next
  }
  return %end#1 : tensor<1xf32>
}

// CHECK-LABEL: func.func @other_steps
// CHECK: core.max
// CHECK: core.min
func.func @other_steps(%x: tensor<10xf32>, %start: tensor<1xf32>) -> tensor<1xf32> {
  %first = core.constant dense<0> : tensor<i32>
  %step = core.constant dense<3> : tensor<i32>
  %limit = core.constant dense<10> : tensor<i32>
  %end:2 = core.while %first, %start : tensor<i32>, tensor<1xf32> (%i: tensor<i32>, %sum: tensor<1xf32>) {
    %go = core.lt %i, %limit : tensor<i1>
    core.yield %go
  } (%i: tensor<i32>, %sum: tensor<1xf32>) {
    %zero = core.constant dense<0> : tensor<i64>
    %nine = core.constant dense<9> : tensor<i64>
    %index = core.cast %i {to = i64} : tensor<i64>
    %raised = core.max %index, %zero : tensor<i64>
    %row = core.min %raised, %nine : tensor<i64>
    %term = core.slice %x, %row, 1, 1 {axis = 0} : tensor<1xf32>
    %next = core.add %sum, %term : tensor<1xf32>
    %later = core.add %i, %step : tensor<i32>
    core.yield %later, %next
  }
  return %end#1 : tensor<1xf32>
}
