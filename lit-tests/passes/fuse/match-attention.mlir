// RUN: opt-tool %s --split-input-file --check-semantics --to-core --match-attention --canonicalize | FileCheck %s
// RUN: opt-tool %s --split-input-file --default-pipeline

!heads = tensor<2x4x9x8xf32>
!any = !core.any
module attributes {onnx.opset = 18} {
  // As BERT has it: the heads are views, and the padding is a bias. Nothing is copied around the op.
  // CHECK-LABEL: func.func @padded
  // CHECK-NOT: core.matmul
  // CHECK: %[[Y:.*]] = core.attention
  // CHECK-SAME: : tensor<2x9x4x8xf32>
  // CHECK-NEXT: return %[[Y]]
  func.func @padded(%q: !heads, %k: !heads, %v: !heads, %bias: tensor<2x1x1x9xf32>) -> !any {
    %root = core.constant dense<2.828427> : tensor<f32>
    %kt = "onnx.Transpose"(%k) {perm = [0, 1, 3, 2]} : (!heads) -> !any
    %products = "onnx.MatMul"(%q, %kt) : (!heads, !any) -> !any
    %scaled = "onnx.Div"(%products, %root) : (!any, tensor<f32>) -> !any
    %scores = "onnx.Add"(%bias, %scaled) : (tensor<2x1x1x9xf32>, !any) -> !any
    %weights = "onnx.Softmax"(%scores) : (!any) -> !any
    %y = "onnx.MatMul"(%weights, %v) : (!any, !heads) -> !any
    %joined = "onnx.Transpose"(%y) {perm = [0, 2, 1, 3]} : (!any) -> !any
    return %joined : !any
  }

  // As PyTorch's SDPA has it: half of the scale on each factor, the keys transposed as a flat batch,
  // their heads repeated, a causal mask of finite numbers, and zeros for NaN. The op reads the
  // arguments themselves, and no matrix of 100 by 100 is left.
  // CHECK-LABEL: func.func @causal
  // CHECK-NOT: 100x100
  // CHECK: core.attention %arg0, %arg1, %arg2,
  // CHECK-SAME: {adds_fill = true, zeroes_nan_weights = true}
  func.func @causal(%q: tensor<1x4x100x2xf32>, %k: tensor<1x2x100x2xf32>, %v: tensor<1x2x100x2xf32>) -> !any {
    %scale = core.constant dense<0.84> : tensor<f32>
    %zero = core.constant dense<0.0> : tensor<f32>
    %lowest = core.constant dense<-3.4028235e38> : tensor<100x100xf32>
    %one = core.constant dense<1> : tensor<i64>
    %axis = core.constant dense<[2]> : tensor<1xi64>
    %twice = core.constant dense<[1, 2, 2, 100, 2]> : tensor<5xi64>
    %flat = core.constant dense<[4, 100, 2]> : tensor<3xi64>
    %turned = core.constant dense<[1, 4, 2, 100]> : tensor<4xi64>
    %full = core.constant dense<[1, 4, 100, 2]> : tensor<4xi64>
    %k1 = "onnx.Unsqueeze"(%k, %axis) : (tensor<1x2x100x2xf32>, tensor<1xi64>) -> !any
    %k2 = "onnx.Expand"(%k1, %twice) : (!any, tensor<5xi64>) -> !any
    %k3 = "onnx.Reshape"(%k2, %flat) : (!any, tensor<3xi64>) -> !any
    %k4 = "onnx.Transpose"(%k3) {perm = [0, 2, 1]} : (!any) -> !any
    %k5 = "onnx.Reshape"(%k4, %turned) : (!any, tensor<4xi64>) -> !any
    %ks = "onnx.Mul"(%k5, %scale) : (!any, tensor<f32>) -> !any
    %v1 = "onnx.Unsqueeze"(%v, %axis) : (tensor<1x2x100x2xf32>, tensor<1xi64>) -> !any
    %v2 = "onnx.Expand"(%v1, %twice) : (!any, tensor<5xi64>) -> !any
    %v3 = "onnx.Reshape"(%v2, %full) : (!any, tensor<4xi64>) -> !any
    %qs = "onnx.Mul"(%q, %scale) : (tensor<1x4x100x2xf32>, tensor<f32>) -> !any
    %products = "onnx.MatMul"(%qs, %ks) : (!any, !any) -> !any
    %mask = "onnx.Trilu"(%lowest, %one) : (tensor<100x100xf32>, tensor<i64>) -> !any
    %scores = "onnx.Add"(%products, %mask) : (!any, !any) -> !any
    %weights = "onnx.Softmax"(%scores) : (!any) -> !any
    %is_nan = "onnx.IsNaN"(%weights) : (!any) -> !any
    %safe = "onnx.Where"(%is_nan, %zero, %weights) : (!any, tensor<f32>, !any) -> !any
    %y = "onnx.MatMul"(%safe, %v3) : (!any, !any) -> !any
    return %y : !any
  }

  // As Keras has it: the keys are the left factor, positions are running sums in 32 bits, and unseen
  // weights become zero. With a soft cap, and padding that stays a vector.
  // CHECK-LABEL: func.func @keys_first
  // CHECK-NOT: core.tanh
  // CHECK-NOT: 100x100
  // CHECK: core.attention
  // CHECK-SAME: {zeroes_unseen_weights = true}
  func.func @keys_first(%qt: tensor<2x100xf32>, %k: tensor<100x2xf32>, %vt: tensor<3x100xf32>,
      %is_real: tensor<100x1xi1>) -> !any {
    %cap = core.constant dense<5.0> : tensor<f32>
    %zero = core.constant dense<0.0> : tensor<f32>
    %fill = core.constant dense<-1.0e9> : tensor<f32>
    %ones = core.constant dense<1> : tensor<100x100xi32>
    %key = core.scan %ones {axis = 0, combine = "add"} : tensor<100x100xi32>
    %query = core.scan %ones {axis = 1, combine = "add"} : tensor<100x100xi32>
    %is_past = core.le %key, %query : tensor<100x100xi1>
    %is_seen = "onnx.And"(%is_past, %is_real) : (tensor<100x100xi1>, tensor<100x1xi1>) -> !any
    %products = "onnx.MatMul"(%k, %qt) : (tensor<100x2xf32>, tensor<2x100xf32>) -> !any
    %ratio = "onnx.Div"(%products, %cap) : (!any, tensor<f32>) -> !any
    %bent = "onnx.Tanh"(%ratio) : (!any) -> !any
    %capped = "onnx.Mul"(%bent, %cap) : (!any, tensor<f32>) -> !any
    %scores = "onnx.Where"(%is_seen, %capped, %fill) : (!any, !any, tensor<f32>) -> !any
    %weights = "onnx.Softmax"(%scores) {axis = 0} : (!any) -> !any
    %kept = "onnx.Where"(%is_seen, %weights, %zero) : (!any, !any, tensor<f32>) -> !any
    %y = "onnx.MatMul"(%vt, %kept) : (tensor<3x100xf32>, !any) -> !any
    return %y : !any
  }

  // CHECK-LABEL: func.func @half
  // CHECK-NOT: core.matmul
  // CHECK: core.attention
  func.func @half(%x: tensor<?x8xf16>) -> !any {
    %xt = "onnx.Transpose"(%x) : (tensor<?x8xf16>) -> !any
    %scores = "onnx.MatMul"(%x, %xt) : (tensor<?x8xf16>, !any) -> !any
    %weights = "onnx.Softmax"(%scores) : (!any) -> !any
    %y = "onnx.MatMul"(%weights, %x) : (!any, tensor<?x8xf16>) -> !any
    return %y : !any
  }
}

// -----

// The op of a frontend, whose mask is a sliding window.
// CHECK-LABEL: func.func @sliding
// CHECK-NOT: 100x100
// CHECK: core.attention
!x = tensor<1x1x100x4xf32>
!square = tensor<100x100xi64>
module attributes {onnx.opset = 23} {
  func.func @sliding(%x: !x) -> !core.any {
    %reach = core.constant dense<3> : !square
    %positions = core.iota 100 : tensor<100xi64>
    %keys = core.broadcast %positions, 100, 100 : !square
    %queries = core.transpose %keys {perm = [1, 0]} : !square
    %difference = core.sub %queries, %keys : !square
    %distance = core.abs %difference : !square
    %mask = core.le %distance, %reach : tensor<100x100xi1>
    %y = "onnx.Attention"(%x, %x, %x, %mask) : (!x, !x, !x, tensor<100x100xi1>) -> !core.any
    return %y : !core.any
  }
}

// -----

!x = tensor<9x9xf32>
module attributes {onnx.opset = 18} {
  // CHECK-LABEL: func.func @weights_are_read
  // CHECK-NOT: core.attention
  func.func @weights_are_read(%q: !x, %k: !x, %v: !x) -> (!x, !x) {
    %scores = core.matmul %q, %k : !x
    %weights = "onnx.Softmax"(%scores) : (!x) -> !x
    %y = core.matmul %weights, %v : !x
    return %y, %weights : !x, !x
  }

  // CHECK-LABEL: func.func @scores_are_read
  // CHECK-NOT: core.attention
  func.func @scores_are_read(%q: !x, %k: !x, %v: !x) -> (!x, !x) {
    %scores = core.matmul %q, %k : !x
    %weights = "onnx.Softmax"(%scores) : (!x) -> !x
    %y = core.matmul %weights, %v : !x
    return %y, %scores : !x, !x
  }

  // CHECK-LABEL: func.func @softmax_over_queries
  // CHECK-NOT: core.attention
  func.func @softmax_over_queries(%q: !x, %k: !x, %v: !x) -> !x {
    %scores = core.matmul %q, %k : !x
    %weights = "onnx.Softmax"(%scores) {axis = 0} : (!x) -> !x
    %y = core.matmul %weights, %v : !x
    return %y : !x
  }

  // CHECK-LABEL: func.func @weights_are_rounded
  // CHECK-NOT: core.attention
  func.func @weights_are_rounded(%q: !x, %k: !x, %v: !x) -> !x {
    %scores = core.matmul %q, %k : !x
    %weights = "onnx.Softmax"(%scores) : (!x) -> !x
    %narrow = core.cast %weights {to = f16} : tensor<9x9xf16>
    %wide = core.cast %narrow {to = f32} : !x
    %y = core.matmul %wide, %v : !x
    return %y : !x
  }

  // CHECK-LABEL: func.func @other_weights_are_zeroed
  // CHECK-NOT: core.attention
  func.func @other_weights_are_zeroed(%q: !x, %k: !x, %v: !x, %is_kept: tensor<9x9xi1>) -> !x {
    %zero = core.constant dense<0.0> : !x
    %scores = core.matmul %q, %k : !x
    %weights = "onnx.Softmax"(%scores) : (!x) -> !x
    %kept = core.select %is_kept, %weights, %zero : !x
    %y = core.matmul %kept, %v : !x
    return %y : !x
  }
}

// -----

!x = tensor<9x9xf32>
module attributes {onnx.opset = 18, tenon.numerics = "strict"} {
  // CHECK-LABEL: func.func @strict
  // CHECK-NOT: core.attention
  func.func @strict(%q: !x, %k: !x, %v: !x) -> !x {
    %scores = core.matmul %q, %k : !x
    %weights = "onnx.Softmax"(%scores) : (!x) -> !x
    %y = core.matmul %weights, %v : !x
    return %y : !x
  }
}
