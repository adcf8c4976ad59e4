// RUN: opt-tool %s --split-input-file --legalize | FileCheck %s

// The invariant %limit is read from outside the loop, and the value that grows is widened.
// CHECK-LABEL: func.func @loop
// CHECK-SAME: %[[LIMIT:[a-z0-9_]+]]: tensor<i32>)
// CHECK: core.while {{.*}} : tensor<i32>, tensor<?x4xf32
// CHECK: core.lt %{{[a-z0-9_]+}}, %[[LIMIT]]
// CHECK: core.concat
// CHECK-NOT: func.func
func.func @loop(%rows: tensor<1x4xf32>, %limit: tensor<i32>) -> tensor<*xf32> {
  %zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %end:3 = "tf.StatelessWhile"(%zero, %rows, %limit) {body = @double, cond = @below} : (tensor<i32>, tensor<1x4xf32>, tensor<i32>) -> (tensor<*xi32>, tensor<*xf32>, tensor<*xi32>)
  return %end#1 : tensor<*xf32>
}
func.func private @below(%i: tensor<*xi32>, %rows: tensor<*xf32>, %limit: tensor<*xi32>) -> tensor<*xi1> {
  %more = "tf.Less"(%i, %limit) : (tensor<*xi32>, tensor<*xi32>) -> tensor<*xi1>
  return %more : tensor<*xi1>
}
func.func private @double(%i: tensor<*xi32>, %rows: tensor<*xf32>, %limit: tensor<*xi32>) -> (tensor<*xi32>, tensor<*xf32>, tensor<*xi32>) {
  %zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %next = "tf.AddV2"(%i, %one) : (tensor<*xi32>, tensor<i32>) -> tensor<*xi32>
  %twice = "tf.ConcatV2"(%rows, %rows, %zero) : (tensor<*xf32>, tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
  return %next, %twice, %limit : tensor<*xi32>, tensor<*xf32>, tensor<*xi32>
}

// -----

// CHECK-LABEL: func.func @conditional
// CHECK: core.if {{.*}} : tensor<3xf32>
// CHECK: core.neg
// CHECK: core.exp
func.func @conditional(%go: tensor<i1>, %x: tensor<3xf32>) -> tensor<*xf32> {
  %y = "tf.If"(%go, %x) {then_branch = @negate, else_branch = @raise} : (tensor<i1>, tensor<3xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// A condition that is no scalar holds unless it is empty, which is known here.
// CHECK-LABEL: func.func @condition_is_a_vector
// CHECK-NEXT: core.neg
// CHECK-NEXT: return
func.func @condition_is_a_vector(%x: tensor<3xf32>) -> tensor<*xf32> {
  %y = "tf.StatelessIf"(%x, %x) {then_branch = @negate, else_branch = @raise} : (tensor<3xf32>, tensor<3xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// One function may serve as several branches.
// CHECK-LABEL: func.func @case
// CHECK: core.switch {{.*}} : tensor<3xf32>
// CHECK: core.neg
// CHECK: core.exp
// CHECK: core.neg
func.func @case(%which: tensor<i32>, %x: tensor<3xf32>) -> tensor<*xf32> {
  %y = "tf.StatelessCase"(%which, %x) {branches = [@negate, @raise, @negate]} : (tensor<i32>, tensor<3xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: func.func @negative_index_takes_the_last_branch
// CHECK-NEXT: core.exp
// CHECK-NEXT: return
func.func @negative_index_takes_the_last_branch(%x: tensor<3xf32>) -> tensor<*xf32> {
  %which = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %y = "tf.Case"(%which, %x) {branches = [@negate, @raise]} : (tensor<i32>, tensor<3xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// Each call has the types of its own arguments.
// CHECK-LABEL: func.func @calls
// CHECK-NEXT: core.neg {{.*}} : tensor<3xf32>
// CHECK-NEXT: core.neg {{.*}} : tensor<2x2xf32>
// CHECK-NEXT: return
func.func @calls(%x: tensor<3xf32>, %y: tensor<2x2xf32>) -> (tensor<*xf32>, tensor<*xf32>) {
  %a = "tf.PartitionedCall"(%x) {f = @negate} : (tensor<3xf32>) -> tensor<*xf32>
  %b = "tf.StatefulPartitionedCall"(%y) {f = @negate} : (tensor<2x2xf32>) -> tensor<*xf32>
  return %a, %b : tensor<*xf32>, tensor<*xf32>
}

func.func private @negate(%x: tensor<*xf32>) -> tensor<*xf32> {
  %y = "tf.Neg"(%x) : (tensor<*xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}
func.func private @raise(%x: tensor<*xf32>) -> tensor<*xf32> {
  %y = "tf.Exp"(%x) : (tensor<*xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// -----

// Braces in the text stay text.
// CHECK-LABEL: func.func @assertion
// CHECK-SAME: (%[[OK:[a-z0-9_]+]]: tensor<i1>, %[[N:[a-z0-9_]+]]: tensor<i32>
// CHECK-NEXT: core.check %[[OK]], %[[N]] {{.*}}assertion failed: too many {{[{][{]steps[}][}]}}: {} [...]
func.func @assertion(%ok: tensor<i1>, %n: tensor<i32>, %x: tensor<3xf32>) {
  "tf.Assert"(%ok, %n, %x) {message = ["too many {steps}:", unit, unit]} : (tensor<i1>, tensor<i32>, tensor<3xf32>) -> ()
  return
}
