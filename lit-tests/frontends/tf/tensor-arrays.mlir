// RUN: opt-tool %s --legalize | FileCheck %s

// The flow carries the list, which learns its items from the write.
// CHECK-LABEL: func.func @write_and_read
// CHECK: core.list_new {{.*}}: !core.list<f32>
// CHECK-NOT: core.list_resize
// CHECK: core.list_set {{.*}}: !core.list<tensor<2xf32>>
// CHECK: core.list_get {{.*}}: tensor<2xf32>
func.func @write_and_read(%i: tensor<i32>, %j: tensor<i32>, %item: tensor<2xf32>) -> tensor<*xf32> {
  %array:2 = "tf.TensorArrayV3"(%i) {dtype = f32} : (tensor<i32>) -> (tensor<!tf.resource>, tensor<!tf.variant>)
  %flow = "tf.TensorArrayWriteV3"(%array#0, %j, %item, %array#1) : (tensor<!tf.resource>, tensor<i32>, tensor<2xf32>, tensor<!tf.variant>) -> tensor<!tf.variant>
  %y = "tf.TensorArrayReadV3"(%array#0, %j, %flow) {dtype = f32} : (tensor<!tf.resource>, tensor<i32>, tensor<!tf.variant>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: func.func @dynamic_size
// CHECK: core.list_resize
// CHECK: core.list_set {{.*}}: !core.list<tensor<2xf32>>
// CHECK: core.list_length
func.func @dynamic_size(%i: tensor<i32>, %j: tensor<i32>, %item: tensor<2xf32>) -> tensor<*xi32> {
  %array:2 = "tf.TensorArrayV3"(%i) {dtype = f32, dynamic_size = true} : (tensor<i32>) -> (tensor<!tf.resource>, tensor<!tf.variant>)
  %flow = "tf.TensorArrayWriteV3"(%array#0, %j, %item, %array#1) : (tensor<!tf.resource>, tensor<i32>, tensor<2xf32>, tensor<!tf.variant>) -> tensor<!tf.variant>
  %y = "tf.TensorArraySizeV3"(%array#0, %flow) : (tensor<!tf.resource>, tensor<!tf.variant>) -> tensor<*xi32>
  return %y : tensor<*xi32>
}

// CHECK-LABEL: func.func @scatter_and_gather
// CHECK: core.list_new {{.*}}: !core.list<tensor<2xf32>>
// CHECK: core.list_set {{.*}}: !core.list<tensor<2xf32>>
// CHECK: core.list_stack {{.*}}: tensor<?x2xf32
func.func @scatter_and_gather(%i: tensor<i32>, %at: tensor<3xi32>, %rows: tensor<3x2xf32>) -> tensor<*xf32> {
  %array:2 = "tf.TensorArrayV3"(%i) {dtype = f32, element_shape = #tf.shape<2>} : (tensor<i32>) -> (tensor<!tf.resource>, tensor<!tf.variant>)
  %flow = "tf.TensorArrayScatterV3"(%array#0, %at, %rows, %array#1) : (tensor<!tf.resource>, tensor<3xi32>, tensor<3x2xf32>, tensor<!tf.variant>) -> tensor<!tf.variant>
  %y = "tf.TensorArrayGatherV3"(%array#0, %at, %flow) {dtype = f32} : (tensor<!tf.resource>, tensor<3xi32>, tensor<!tf.variant>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: func.func @split_and_concat
// CHECK: core.list_set {{.*}}: !core.list<tensor<?x2xf32>>
// CHECK: core.list_concat {{.*}}: tensor<?x2xf32
func.func @split_and_concat(%i: tensor<i32>, %rows: tensor<3x2xf32>, %lengths: tensor<2xi64>) -> (tensor<*xf32>, tensor<*xi64>) {
  %array:2 = "tf.TensorArrayV3"(%i) {dtype = f32} : (tensor<i32>) -> (tensor<!tf.resource>, tensor<!tf.variant>)
  %flow = "tf.TensorArraySplitV3"(%array#0, %rows, %lengths, %array#1) : (tensor<!tf.resource>, tensor<3x2xf32>, tensor<2xi64>, tensor<!tf.variant>) -> tensor<!tf.variant>
  %y:2 = "tf.TensorArrayConcatV3"(%array#0, %flow) {dtype = f32} : (tensor<!tf.resource>, tensor<!tf.variant>) -> (tensor<*xf32>, tensor<*xi64>)
  return %y#0, %y#1 : tensor<*xf32>, tensor<*xi64>
}
