// RUN: opt-tool %s --legalize | FileCheck %s

// With no element shape, a list has only its element type until something is written.
// CHECK-LABEL: func.func @empty
// CHECK: core.list_new {{.*}}: !core.list<f32>
func.func @empty() -> tensor<!tf.variant> {
  %any = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %y = "tf.EmptyTensorList"(%any, %any) {element_dtype = f32} : (tensor<i32>, tensor<i32>) -> tensor<!tf.variant>
  return %y : tensor<!tf.variant>
}

// CHECK-LABEL: func.func @reserve
// CHECK: core.check {{.*}}negative
// CHECK: core.list_new {{.*}}: !core.list<tensor<2xf32>>
func.func @reserve(%i: tensor<i32>) -> tensor<!tf.variant> {
  %shape = "tf.Const"() {value = dense<2> : tensor<1xi32>} : () -> tensor<1xi32>
  %y = "tf.TensorListReserve"(%shape, %i) {element_dtype = f32} : (tensor<1xi32>, tensor<i32>) -> tensor<!tf.variant>
  return %y : tensor<!tf.variant>
}

// CHECK-LABEL: func.func @from_tensor
// CHECK: core.list_from_tensor {{.*}}: !core.list<tensor<2xf32>>
func.func @from_tensor(%rows: tensor<3x2xf32>) -> tensor<!tf.variant> {
  %any = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %y = "tf.TensorListFromTensor"(%rows, %any) {element_dtype = f32} : (tensor<3x2xf32>, tensor<i32>) -> tensor<!tf.variant>
  return %y : tensor<!tf.variant>
}

// CHECK-LABEL: func.func @push
// CHECK: core.list_insert {{.*}}: !core.list<tensor<2xf32>>
func.func @push(%list: tensor<!tf.variant<tensor<2xf32>>>, %item: tensor<2xf32>) -> tensor<!tf.variant> {
  %y = "tf.TensorListPushBack"(%list, %item) : (tensor<!tf.variant<tensor<2xf32>>>, tensor<2xf32>) -> tensor<!tf.variant>
  return %y : tensor<!tf.variant>
}

// CHECK-LABEL: func.func @pop
// CHECK: core.check {{.*}}cannot pop
// CHECK: core.list_get {{.*}}: tensor<2xf32>
// CHECK: core.list_resize {{.*}}: !core.list<tensor<2xf32>>
func.func @pop(%list: tensor<!tf.variant<tensor<2xf32>>>) -> (tensor<!tf.variant>, tensor<*xf32>) {
  %any = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %y:2 = "tf.TensorListPopBack"(%list, %any) {element_dtype = f32} : (tensor<!tf.variant<tensor<2xf32>>>, tensor<i32>) -> (tensor<!tf.variant>, tensor<*xf32>)
  return %y#0, %y#1 : tensor<!tf.variant>, tensor<*xf32>
}

// The type of the items is the join of all that is written.
// CHECK-LABEL: func.func @set_widens
// CHECK: core.list_set {{.*}}: !core.list<tensor<?xf32>>
func.func @set_widens(%list: tensor<!tf.variant<tensor<2xf32>>>, %i: tensor<i32>, %item: tensor<5xf32>) -> tensor<!tf.variant> {
  %y = "tf.TensorListSetItem"(%list, %i, %item) : (tensor<!tf.variant<tensor<2xf32>>>, tensor<i32>, tensor<5xf32>) -> tensor<!tf.variant>
  return %y : tensor<!tf.variant>
}

// CHECK-LABEL: func.func @get
// CHECK: core.list_get {{.*}}: tensor<2xf32>
func.func @get(%list: tensor<!tf.variant<tensor<2xf32>>>, %i: tensor<i32>) -> tensor<*xf32> {
  %any = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %y = "tf.TensorListGetItem"(%list, %i, %any) {element_dtype = f32} : (tensor<!tf.variant<tensor<2xf32>>>, tensor<i32>, tensor<i32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: func.func @length
// CHECK: core.list_length
// CHECK: core.cast {{.*}}: tensor<i32>
func.func @length(%list: tensor<!tf.variant<tensor<2xf32>>>) -> tensor<*xi32> {
  %y = "tf.TensorListLength"(%list) : (tensor<!tf.variant<tensor<2xf32>>>) -> tensor<*xi32>
  return %y : tensor<*xi32>
}

// CHECK-LABEL: func.func @element_shape
// CHECK: core.constant {{.*}}dense<2> : tensor<1xi32>
func.func @element_shape(%list: tensor<!tf.variant<tensor<2xf32>>>) -> tensor<*xi32> {
  %y = "tf.TensorListElementShape"(%list) {shape_type = i32} : (tensor<!tf.variant<tensor<2xf32>>>) -> tensor<*xi32>
  return %y : tensor<*xi32>
}

// CHECK-LABEL: func.func @resize
// CHECK: core.list_resize {{.*}}: !core.list<tensor<2xf32>>
func.func @resize(%list: tensor<!tf.variant<tensor<2xf32>>>, %i: tensor<i32>) -> tensor<!tf.variant> {
  %y = "tf.TensorListResize"(%list, %i) : (tensor<!tf.variant<tensor<2xf32>>>, tensor<i32>) -> tensor<!tf.variant>
  return %y : tensor<!tf.variant>
}

// CHECK-LABEL: func.func @stack
// CHECK: core.list_stack {{.*}}: tensor<?x2xf32
func.func @stack(%list: tensor<!tf.variant<tensor<2xf32>>>) -> tensor<*xf32> {
  %any = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %y = "tf.TensorListStack"(%list, %any) {element_dtype = f32} : (tensor<!tf.variant<tensor<2xf32>>>, tensor<i32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: func.func @gather
// CHECK: core.while
// CHECK: core.list_get {{.*}}: tensor<2xf32>
// CHECK: core.list_stack {{.*}}: tensor<?x2xf32
func.func @gather(%list: tensor<!tf.variant<tensor<2xf32>>>, %at: tensor<3xi32>) -> tensor<*xf32> {
  %any = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %y = "tf.TensorListGather"(%list, %at, %any) {element_dtype = f32} : (tensor<!tf.variant<tensor<2xf32>>>, tensor<3xi32>, tensor<i32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: func.func @scatter
// CHECK: core.list_new
// CHECK: core.while
// CHECK: core.list_set {{.*}}: !core.list<tensor<2xf32>>
func.func @scatter(%rows: tensor<3x2xf32>, %at: tensor<3xi32>, %i: tensor<i32>) -> tensor<!tf.variant> {
  %any = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %y = "tf.TensorListScatterV2"(%rows, %at, %any, %i) {element_dtype = f32} : (tensor<3x2xf32>, tensor<3xi32>, tensor<i32>, tensor<i32>) -> tensor<!tf.variant>
  return %y : tensor<!tf.variant>
}

// CHECK-LABEL: func.func @scatter_into
// CHECK: core.list_resize
// CHECK: core.while
// CHECK: core.list_set {{.*}}: !core.list<tensor<2xf32>>
func.func @scatter_into(%list: tensor<!tf.variant<tensor<2xf32>>>, %rows: tensor<3x2xf32>, %at: tensor<3xi32>) -> tensor<!tf.variant> {
  %y = "tf.TensorListScatterIntoExistingList"(%list, %rows, %at) : (tensor<!tf.variant<tensor<2xf32>>>, tensor<3x2xf32>, tensor<3xi32>) -> tensor<!tf.variant>
  return %y : tensor<!tf.variant>
}

// CHECK-LABEL: func.func @split
// CHECK: core.slice
// CHECK: core.list_set {{.*}}: !core.list<tensor<?x2xf32>>
// CHECK: core.check {{.*}}the lengths add up to
func.func @split(%rows: tensor<3x2xf32>, %lengths: tensor<2xi64>) -> tensor<!tf.variant> {
  %any = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %y = "tf.TensorListSplit"(%rows, %any, %lengths) {element_dtype = f32} : (tensor<3x2xf32>, tensor<i32>, tensor<2xi64>) -> tensor<!tf.variant>
  return %y : tensor<!tf.variant>
}

// CHECK-LABEL: func.func @concat
// CHECK: core.list_concat {{.*}}: tensor<?x2xf32
// CHECK: core.list_stack {{.*}}: tensor<?xi64
func.func @concat(%list: tensor<!tf.variant<tensor<?x2xf32>>>) -> (tensor<*xf32>, tensor<*xi64>) {
  %any = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %none = "tf.Const"() {value = dense<> : tensor<0xi64>} : () -> tensor<0xi64>
  %y:2 = "tf.TensorListConcatV2"(%list, %any, %none) {element_dtype = f32} : (tensor<!tf.variant<tensor<?x2xf32>>>, tensor<i32>, tensor<0xi64>) -> (tensor<*xf32>, tensor<*xi64>)
  return %y#0, %y#1 : tensor<*xf32>, tensor<*xi64>
}

// CHECK-LABEL: func.func @join
// CHECK: core.list_resize
// CHECK: core.list_is_written
// CHECK: core.list_set {{.*}}: !core.list<tensor<2xf32>>
func.func @join(%list: tensor<!tf.variant<tensor<2xf32>>>, %other: tensor<!tf.variant<tensor<2xf32>>>) -> tensor<!tf.variant> {
  %y = "tf.TensorListConcatLists"(%list, %other) {element_dtype = f32} : (tensor<!tf.variant<tensor<2xf32>>>, tensor<!tf.variant<tensor<2xf32>>>) -> tensor<!tf.variant>
  return %y : tensor<!tf.variant>
}

// CHECK-LABEL: func.func @zeros_like
// CHECK: core.while
// CHECK: core.list_is_written
// CHECK: core.list_set {{.*}}: !core.list<tensor<2xf32>>
func.func @zeros_like(%list: tensor<!tf.variant<tensor<2xf32>>>) -> tensor<!tf.variant> {
  %y = "tf.ZerosLike"(%list) : (tensor<!tf.variant<tensor<2xf32>>>) -> tensor<!tf.variant>
  return %y : tensor<!tf.variant>
}

// CHECK-LABEL: func.func @add
// CHECK: core.check {{.*}}cannot add lists
// CHECK: core.add {{.*}}: tensor<2xf32>
// CHECK: core.list_set {{.*}}: !core.list<tensor<2xf32>>
func.func @add(%list: tensor<!tf.variant<tensor<2xf32>>>, %other: tensor<!tf.variant<tensor<2xf32>>>) -> tensor<!tf.variant> {
  %y = "tf.AddN"(%list, %other) : (tensor<!tf.variant<tensor<2xf32>>>, tensor<!tf.variant<tensor<2xf32>>>) -> tensor<!tf.variant>
  return %y : tensor<!tf.variant>
}
