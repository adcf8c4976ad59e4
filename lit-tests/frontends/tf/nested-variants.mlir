// RUN: opt-tool %s --split-input-file --shape-inference | FileCheck %s

!deep = tensor<!tf.variant<tensor<!tf.variant<tensor<!tf.variant<tensor<2x3xf32>>>>>>>
!open = tensor<!tf.variant>

// A subtype three deep passes through each op, and into the functions that it runs.
// CHECK-LABEL: func.func @passes_through
// CHECK-SAME: -> [[DEEP:tensor<!tf.variant<tensor<!tf.variant<tensor<!tf.variant<tensor<2x3xf32>>>>>>>]]
// CHECK-NEXT: "tf.Identity"{{.*}} -> [[DEEP]]
// CHECK-NEXT: "tf.ZerosLike"{{.*}} -> [[DEEP]]
// CHECK-NEXT: "tf.While"{{.*}} -> ([[DEEP]], tensor<i1>)
// CHECK-NEXT: "tf.If"{{.*}} -> [[DEEP]]
// CHECK-NEXT: "tf.Case"{{.*}} -> [[DEEP]]
func.func @passes_through(%list: !deep, %go: tensor<i1>, %which: tensor<i32>) -> !open {
  %same = "tf.Identity"(%list) : (!deep) -> !open
  %zeros = "tf.ZerosLike"(%same) : (!open) -> !open
  %looped:2 = "tf.While"(%zeros, %go) {body = @step, cond = @again} : (!open, tensor<i1>) -> (!open, tensor<*xi1>)
  %chosen = "tf.If"(%go, %looped#0) {then_branch = @keep, else_branch = @double} : (tensor<i1>, !open) -> !open
  %switched = "tf.Case"(%which, %chosen) {branches = [@double, @keep, @keep]} : (tensor<i32>, !open) -> !open
  return %switched : !open
}
func.func private @again(%list: !open, %go: tensor<*xi1>) -> tensor<*xi1> {
  return %go : tensor<*xi1>
}
// CHECK: func.func private @step({{.*}}: [[DEEP]], {{.*}}) -> ([[DEEP]], tensor<i1>)
func.func private @step(%list: !open, %go: tensor<*xi1>) -> (!open, tensor<*xi1>) {
  %zeros = "tf.ZerosLike"(%list) : (!open) -> !open
  return %zeros, %go : !open, tensor<*xi1>
}
// CHECK: func.func private @keep({{.*}}: [[DEEP]]) -> [[DEEP]]
func.func private @keep(%list: !open) -> !open {
  return %list : !open
}
// CHECK: func.func private @double({{.*}}: [[DEEP]]) -> [[DEEP]]
func.func private @double(%list: !open) -> !open {
  %sum = "tf.AddN"(%list, %list) : (!open, !open) -> !open
  return %sum : !open
}

// -----

!rows = tensor<!tf.variant<tensor<2x3xf32>>>
!open = tensor<!tf.variant>

// A loop fills an empty list with optionals of lists. What is popped has the type that was pushed.
// CHECK-LABEL: func.func @list_of_optionals
// CHECK: "tf.While"{{.*}} -> (tensor<!tf.variant<tensor<!tf.variant<[[ROWS:tensor<!tf.variant<tensor<2x3xf32>>>]]>>>>,
// CHECK-SAME: [[ROWS]], tensor<i1>)
// CHECK: "tf.OptionalGetValue"{{.*}} -> [[ROWS]]
func.func @list_of_optionals(%rows: !rows, %go: tensor<i1>) -> !open {
  %any = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %empty = "tf.EmptyTensorList"(%any, %any) {element_dtype = !open} : (tensor<i32>, tensor<i32>) -> !open
  %full:3 = "tf.While"(%empty, %rows, %go) {body = @save, cond = @again} : (!open, !rows, tensor<i1>) -> (!open, !open, tensor<i1>)
  %popped:2 = "tf.TensorListPopBack"(%full#0, %any) {element_dtype = !open} : (!open, tensor<i32>) -> (!open, !open)
  %value = "tf.OptionalGetValue"(%popped#1) {output_types = [!open]} : (!open) -> !open
  return %value : !open
}
func.func private @again(%saved: !open, %rows: !open, %go: tensor<i1>) -> tensor<i1> {
  return %go : tensor<i1>
}
func.func private @save(%saved: !open, %rows: !open, %go: tensor<i1>) -> (!open, !open, tensor<i1>) {
  %optional = "tf.If"(%go, %rows) {then_branch = @some, else_branch = @none} : (tensor<i1>, !open) -> !open
  %more = "tf.TensorListPushBack"(%saved, %optional) : (!open, !open) -> !open
  return %more, %rows, %go : !open, !open, tensor<i1>
}
func.func private @some(%rows: !open) -> !open {
  %some = "tf.OptionalFromValue"(%rows) : (!open) -> !open
  return %some : !open
}
func.func private @none(%rows: !open) -> !open {
  %none = "tf.OptionalNone"() : () -> !open
  return %none : !open
}

// -----

!two = tensor<!tf.variant<tensor<!tf.variant<tensor<2x3xf32>>>>>
!five = tensor<!tf.variant<tensor<!tf.variant<tensor<5x3xf32>>>>>
!open = tensor<!tf.variant>

// Where the branches disagree, only what they share stays known.
// CHECK-LABEL: func.func @branches_disagree
// CHECK: "tf.If"{{.*}} -> tensor<!tf.variant<tensor<!tf.variant<tensor<?x3xf32>>>>>
func.func @branches_disagree(%go: tensor<i1>, %a: !two, %b: !five) -> !open {
  %chosen = "tf.If"(%go, %a, %b) {then_branch = @first, else_branch = @second} : (tensor<i1>, !two, !five) -> !open
  return %chosen : !open
}
func.func private @first(%a: !open, %b: !open) -> !open {
  return %a : !open
}
func.func private @second(%a: !open, %b: !open) -> !open {
  return %b : !open
}
