// RUN: opt-tool %s --split-input-file --legalize --verify-diagnostics

func.func @rotary_attention(%x: tensor<1x2x8xf32>, %w: tensor<8x24xf32>) -> !core.any {
  // expected-error @+1 {{attribute 'do_rotary' is not supported}}
  %0 = "onnx.com.microsoft::Attention"(%x, %w) {do_rotary = 1, num_heads = 1}
      : (tensor<1x2x8xf32>, tensor<8x24xf32>) -> !core.any
  func.return %0 : !core.any
}

// -----

func.func @mask_of_rank_4(%x: tensor<1x2x8xf32>, %w: tensor<8x24xf32>, %m: tensor<1x1x2x2xi32>) -> !core.any {
  %none = "onnx.NoValue"() : () -> none
  // expected-error @+1 {{a mask of rank 4 is not supported}}
  %0 = "onnx.com.microsoft::Attention"(%x, %w, %none, %m) {num_heads = 1}
      : (tensor<1x2x8xf32>, tensor<8x24xf32>, none, tensor<1x1x2x2xi32>) -> !core.any
  func.return %0 : !core.any
}

// -----

func.func @packed_query(%x: tensor<1x2x8xf32>) -> !core.any {
  // expected-error @+1 {{without 'value', is not supported}}
  %0 = "onnx.com.microsoft::MultiHeadAttention"(%x) {num_heads = 1}
      : (tensor<1x2x8xf32>) -> !core.any
  func.return %0 : !core.any
}

// -----

func.func @shared_buffer(%x: tensor<1x2x8xf32>, %n: tensor<1xi32>) -> !core.any {
  %none = "onnx.NoValue"() : () -> none
  // expected-error @+1 {{the operand 'past_sequence_length' is not supported}}
  %0 = "onnx.com.microsoft::MultiHeadAttention"(%x, %x, %x, %none, %none, %none, %none, %none, %n) {num_heads = 1}
      : (tensor<1x2x8xf32>, tensor<1x2x8xf32>, tensor<1x2x8xf32>, none, none, none, none, none, tensor<1xi32>) -> !core.any
  func.return %0 : !core.any
}

// -----

func.func @causal_with_surplus_keys(%x: tensor<1x2x8xf32>, %k: tensor<1x3x8xf32>) -> !core.any {
  // expected-error @+1 {{'unidirectional' is not supported for 2 queries and 3 new keys}}
  %0 = "onnx.com.microsoft::MultiHeadAttention"(%x, %k, %k) {num_heads = 1, unidirectional = 1}
      : (tensor<1x2x8xf32>, tensor<1x3x8xf32>, tensor<1x3x8xf32>) -> !core.any
  func.return %0 : !core.any
}

// -----

func.func @quantized_cache(%x: tensor<1x2x8xf32>, %n: tensor<1xi32>) -> !core.any {
  %none = "onnx.NoValue"() : () -> none
  // expected-error @+1 {{attribute 'k_quant_type' is "PER_TENSOR"}}
  %0 = "onnx.com.microsoft::GroupQueryAttention"(%x, %x, %x, %none, %none, %n, %n) {k_quant_type = "PER_TENSOR", kv_num_heads = 1, num_heads = 1}
      : (tensor<1x2x8xf32>, tensor<1x2x8xf32>, tensor<1x2x8xf32>, none, none, tensor<1xi32>, tensor<1xi32>) -> !core.any
  func.return %0 : !core.any
}

// -----

func.func @windowed_cache(%x: tensor<1x2x8xf32>, %n: tensor<1xi32>) -> !core.any {
  %none = "onnx.NoValue"() : () -> none
  // expected-error @+1 {{attribute 'sliding_window_cache' is not supported}}
  %0 = "onnx.com.microsoft::GroupQueryAttention"(%x, %x, %x, %none, %none, %n, %n) {kv_num_heads = 1, num_heads = 1, sliding_window_cache = 1}
      : (tensor<1x2x8xf32>, tensor<1x2x8xf32>, tensor<1x2x8xf32>, none, none, tensor<1xi32>, tensor<1xi32>) -> !core.any
  func.return %0 : !core.any
}

// -----

func.func @half_a_past(%x: tensor<1x2x8xf32>, %n: tensor<1xi32>) -> !core.any {
  %none = "onnx.NoValue"() : () -> none
  // expected-error @+1 {{'past_key' and 'past_value' must be given together}}
  %0 = "onnx.com.microsoft::GroupQueryAttention"(%x, %x, %x, %x, %none, %n, %n) {kv_num_heads = 1, num_heads = 1}
      : (tensor<1x2x8xf32>, tensor<1x2x8xf32>, tensor<1x2x8xf32>, tensor<1x2x8xf32>, none, tensor<1xi32>, tensor<1xi32>) -> !core.any
  func.return %0 : !core.any
}

// -----

func.func @wide_cache(%x: tensor<1x2x8xf32>, %p: tensor<1xi64>, %c: tensor<4x4xf32>) -> !core.any {
  // expected-error @+1 {{'cos_cache' has an extent of 4 on axis 1, where 2 is needed}}
  %0 = "onnx.com.microsoft::RotaryEmbedding"(%x, %p, %c, %c) {num_heads = 1, rotary_embedding_dim = 4}
      : (tensor<1x2x8xf32>, tensor<1xi64>, tensor<4x4xf32>, tensor<4x4xf32>) -> !core.any
  func.return %0 : !core.any
}

// -----

func.func @unknown_activation(%c: tensor<4x4xf32>) -> !core.any {
  // expected-error @+1 {{attribute 'activation' is "ParametricSoftplus"}}
  %0 = "onnx.com.microsoft::FusedGemm"(%c, %c) {activation = "ParametricSoftplus"}
      : (tensor<4x4xf32>, tensor<4x4xf32>) -> !core.any
  func.return %0 : !core.any
}

// -----

func.func @bias_of_a_scalar(%s: tensor<f32>) -> !core.any {
  // expected-error @+1 {{out of range for rank 0}}
  %0 = "onnx.com.microsoft::BiasGelu"(%s, %s)
      : (tensor<f32>, tensor<f32>) -> !core.any
  func.return %0 : !core.any
}
