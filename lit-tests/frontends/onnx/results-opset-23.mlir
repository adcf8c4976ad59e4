// RUN: tenon run %s --input 'empty=[]' --input 'counts=[2,1]' | FileCheck %s
// RUN: not tenon run %s --input 'empty=[]' --input 'counts=[2]' 2>&1 | FileCheck %s --check-prefix=SHORT
// RUN: opt-tool %s --legalize | FileCheck %s --check-prefix=STATIC --implicit-check-not=core.dispatch

// STATIC: func.func @main
module attributes {onnx.opset = 23} {
  func.func @main(%empty: tensor<?xf32>, %counts: tensor<?xi64>)
      -> (!core.any, !core.any, !core.any, !core.any, !core.any, !core.any, !core.any, !core.any, !core.any)
      attributes {inputs = ["empty", "counts"], outputs = ["cast", "hardmax", "kept", "ngrams", "state", "attended", "present", "tiled", "padded"]} {
    %none = "onnx.NoValue"() : () -> none

    // Before opset 24, an infinity does not saturate to float8_e4m3fnuz.
    // CHECK: cast: float8_e4m3fnuz[2] = [NaN, 240.0]
    %large = "onnx.Constant"() {value = dense<[0x7F800000, 1000.0]> : tensor<2xf32>} : () -> !core.any
    %cast = "onnx.Cast"(%large) {to = 18} : (!core.any) -> !core.any

    // CHECK: hardmax: float32[0] = []
    %hardmax = "onnx.Hardmax"(%empty) : (tensor<?xf32>) -> !core.any

    // A box of negative width is not suppressed by the one that it would mirror.
    // CHECK: kept: int64[2, 3]
    %boxes = "onnx.Constant"() {value = dense<[[[0.0, 0.0, 2.0, 2.0], [0.0, 0.0, -2.0, 2.0]]]> : tensor<1x2x4xf32>} : () -> !core.any
    %scores = "onnx.Constant"() {value = dense<[[[0.9, 0.8]]]> : tensor<1x1x2xf32>} : () -> !core.any
    %two = "onnx.Constant"() {value_ints = [2]} : () -> !core.any
    %kept = "onnx.NonMaxSuppression"(%boxes, %scores, %two) {center_point_box = 1} : (!core.any, !core.any, !core.any) -> !core.any

    // Weights are in the order of the pool, not of the output.
    // CHECK: ngrams: float32[2] = [5.0, 6.0]
    %tokens = "onnx.Constant"() {value_ints = [7, 7, 8]} : () -> !core.any
    %ngrams = "onnx.TfIdfVectorizer"(%tokens) {mode = "TFIDF", min_gram_length = 1, max_gram_length = 1, max_skip_count = 0,
      ngram_counts = [0], ngram_indexes = [1, 0], pool_int64s = [7, 8], weights = [3.0, 5.0]} : (!core.any) -> !core.any

    // A sequence of no steps ends in zeros, not in its initial state.
    // CHECK: state: float32[1, 2, 1] =
    // CHECK-NEXT: [0.0],
    // CHECK-NEXT: [2.0]
    %ones = "onnx.Constant"() {value = dense<1.0> : tensor<1x2x1xf32>} : () -> !core.any
    %weight = "onnx.Constant"() {value = dense<1.0> : tensor<1x1x1xf32>} : () -> !core.any
    %lengths = "onnx.Constant"() {value = dense<[0, 1]> : tensor<2xi32>} : () -> !core.any
    %rnn:2 = "onnx.RNN"(%ones, %weight, %weight, %none, %lengths, %ones) {activations = ["Relu"]}
      : (!core.any, !core.any, !core.any, none, !core.any, !core.any) -> (!core.any, !core.any)

    // The values keep a type of their own.
    // CHECK: attended: float32[1, 1, 1, 1] =
    // CHECK-NEXT: [3.0]
    // CHECK: present: float16[1, 1, 1, 1]
    %query = "onnx.Constant"() {value = dense<1.0> : tensor<1x1x1x1xf32>} : () -> !core.any
    %value = "onnx.Constant"() {value = dense<3.0> : tensor<1x1x1x1xf16>} : () -> !core.any
    %attention:3 = "onnx.Attention"(%query, %query, %value) : (!core.any, !core.any, !core.any) -> (!core.any, !core.any, !core.any)

    // The rank tells how many repeats or pads there are, so their length takes only a check.
    // CHECK: tiled: int32[4, 1]
    // CHECK: padded: int32[5] = [0, 0, 0, 1, 0]
    // SHORT: expected 2 {{repeats|pads}}, but their length is 1
    %column = "onnx.Constant"() {value = dense<1> : tensor<2x1xi32>} : () -> !core.any
    %tiled = "onnx.Tile"(%column, %counts) : (!core.any, tensor<?xi64>) -> !core.any
    %padded = "onnx.Pad"(%lengths, %counts) : (!core.any, tensor<?xi64>) -> !core.any

    return %cast, %hardmax, %kept, %ngrams, %rnn#1, %attention#0, %attention#2, %tiled, %padded
      : !core.any, !core.any, !core.any, !core.any, !core.any, !core.any, !core.any, !core.any, !core.any
  }
}
