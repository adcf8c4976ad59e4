// RUN: opt-tool %s --check-semantics --sink-updates | FileCheck %s
// RUN: opt-tool %s --sink-updates --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: 1 updates-sunk

// What needs the new list moves along with the update.
// CHECK-LABEL: func.func @old_list_is_read_later
// CHECK: core.list_get
// CHECK-NEXT: core.list_set
// CHECK-NEXT: core.list_length
func.func @old_list_is_read_later(%rows: tensor<4x8xf32>, %x: tensor<8xf32>) -> tensor<8xf32> {
  %zero = core.constant dense<0> : tensor<i64>
  %nine = core.constant dense<9> : tensor<i64>
  %list = core.list_from_tensor %rows : !core.list<tensor<8xf32>>
  %end:3 = core.while %list, %x, %zero : !core.list<tensor<8xf32>>, tensor<8xf32>, tensor<i64> (%old: !core.list<tensor<8xf32>>, %carried: tensor<8xf32>, %count: tensor<i64>) {
    %go = core.lt %count, %nine : tensor<i1>
    core.yield %go
  } (%old: !core.list<tensor<8xf32>>, %carried: tensor<8xf32>, %count: tensor<i64>) {
    %new = core.list_set %old, %zero, %carried : !core.list<tensor<8xf32>>
    %length = core.list_length %new : tensor<i64>
    %item = core.list_get %old, %zero {element = f32} : tensor<8xf32>
    %next = core.add %count, %length : tensor<i64>
    core.yield %new, %item, %next
  }
  return %end#1 : tensor<8xf32>
}

// One copy costs too little to reorder anything for.
// CHECK-LABEL: func.func @outside_any_loop
// CHECK: core.list_set
// CHECK-NEXT: core.list_get
func.func @outside_any_loop(%rows: tensor<4x8xf32>, %x: tensor<8xf32>) -> (tensor<8xf32>, tensor<i64>) {
  %zero = core.constant dense<0> : tensor<i64>
  %old = core.list_from_tensor %rows : !core.list<tensor<8xf32>>
  %new = core.list_set %old, %zero, %x : !core.list<tensor<8xf32>>
  %item = core.list_get %old, %zero {element = f32} : tensor<8xf32>
  %length = core.list_length %new : tensor<i64>
  return %item, %length : tensor<8xf32>, tensor<i64>
}
