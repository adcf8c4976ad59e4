// RUN: tenon export %s --to onnx --output %t.onnx
// RUN: tenon run %t.onnx --input choice=-1 --input x=[4294967295,7] | FileCheck %s --check-prefix=LAST
// RUN: tenon run %t.onnx --input choice=1 --input x=[4294967295,7] | FileCheck %s --check-prefix=SECOND
// RUN: not tenon run %t.onnx --input choice=2 --input x=[1,2] 2>&1 | FileCheck %s --check-prefix=FAILS

// An index out of range takes the last branch. The unsigned arithmetic goes through a wider type, and still wraps.
// LAST: rows: uint32[2, 2] =
// LAST-NEXT: 4294967295, 7]
// LAST-NEXT: [1, 49]
// SECOND: rows: uint32[2, 2] =
// SECOND-NEXT: 4294967295, 7]
// SECOND-NEXT: [4294967294, 14]
// FAILS: not this one
func.func @main(%choice: tensor<i64>, %x: tensor<?xui32>) -> tensor<?x?xui32> attributes {inputs = ["choice", "x"], outputs = ["rows"]} {
  %zero = core.constant dense<0> : tensor<i64>
  %two = core.constant dense<2> : tensor<i64>
  %empty = core.list_new %zero : !core.list<none>
  %end:2 = core.while %x, %empty : tensor<?xui32>, !core.list<tensor<?xui32>> (%state: tensor<?xui32>, %list: !core.list<tensor<?xui32>>) {
    %length = core.list_length %list : tensor<i64>
    %more = core.lt %length, %two : tensor<i1>
    core.yield %more
  } (%state: tensor<?xui32>, %list: !core.list<tensor<?xui32>>) {
    %length = core.list_length %list : tensor<i64>
    %longer = core.list_insert %list, %length, %state : !core.list<tensor<?xui32>>
    %next = core.switch %choice : tensor<?xui32> {
      core.yield %state
    } {
      %double = core.add %state, %state : tensor<?xui32>
      core.yield %double
    } {
      core.fail {message = "not this one"}
    } {
      %square = core.mul %state, %state : tensor<?xui32>
      core.yield %square
    }
    core.yield %next, %longer
  }
  %rows = core.list_stack %end#1 {element = ui32} : tensor<?x?xui32>
  return %rows : tensor<?x?xui32>
}
