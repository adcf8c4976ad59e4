// RUN: tenon export %s --to onnx --output %t.onnx
// RUN: tenon run %t.onnx --input 'x=[[1,2,3]]' --input 'declared=[-1,-1]' --input at=0 | FileCheck %s
// RUN: not tenon run %t.onnx --input 'x=[[1,2,3]]' --input 'declared=[-1,-1]' --input at=-1 2>&1 | FileCheck %s --check-prefix=NEGATIVE
// RUN: not tenon run %t.onnx --input 'x=[[1,2,3]]' --input 'declared=[-1,2]' --input at=0 2>&1 | FileCheck %s --check-prefix=MISFIT

// An unwritten slot takes its shape from the list's other items.
// CHECK: item: float32[1, 3] =
// CHECK-NEXT: 0.0, 0.0, 0.0]
// CHECK: written: bool[] = false
// NEGATIVE: out of range
// MISFIT: does not fit the list's element shape
func.func @main(%x: tensor<?x?xf32>, %declared: tensor<2xi64>, %at: tensor<i64>) -> (tensor<?x?xf32>, tensor<i1>)
    attributes {inputs = ["x", "declared", "at"], outputs = ["item", "written"]} {
  %one = core.constant dense<1> : tensor<i64>
  %two = core.constant dense<2> : tensor<i64>
  %slots = core.list_new %two, %declared {element = f32} : !core.list<tensor<?x?xf32>>
  %list = core.list_set %slots, %one, %x : !core.list<tensor<?x?xf32>>
  %item = core.list_get %list, %at {element = f32} : tensor<?x?xf32>
  %written = core.list_is_written %list, %at : tensor<i1>
  return %item, %written : tensor<?x?xf32>, tensor<i1>
}
