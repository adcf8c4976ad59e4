// RUN: opt-tool %s --split-input-file --verify-diagnostics --check-semantics --default-pipeline | FileCheck %s
// RUN: opt-tool %s --split-input-file --verify-diagnostics --check-semantics --legalize --expand-for-export \
// RUN:   | FileCheck %s --check-prefix=EXPANDED --implicit-check-not=core.attention

// A soft cap that only the run knows, grouped heads, and a bias and a mask that broadcast.
// CHECK-LABEL: func.func @all_operands
// CHECK: kernel.call attention
// EXPANDED-LABEL: func.func @all_operands
// EXPANDED: core.matmul
// EXPANDED: core.tanh
// EXPANDED: core.exp
// EXPANDED: core.matmul
func.func @all_operands(%q: tensor<2x4x3x5xf32>, %k: tensor<2x2x7x5xf32>, %v: tensor<1x2x7x6xf32>,
    %scale: tensor<1x1x1x1xf32>, %cap: tensor<1x1x1x1xf32>, %bias: tensor<1x4x1x7xf32>, %mask: tensor<2x1x3x7xi1>)
    -> tensor<2x3x4x6xf32> {
  %fill = core.constant dense<[[[[-1.5]], [[0xFF800000]], [[-1.0e9]], [[0.0]]]]> : tensor<1x4x1x1xf32>
  %starts = core.constant dense<[[[[-1], [2], [5]]]]> : tensor<1x1x3x1xi64>
  %ends = core.constant dense<[[[[9]]], [[[4]]]]> : tensor<2x1x1x1xi64>
  %y = core.attention %q, %k, %v, %scale, %cap, %bias, %mask, %starts, %ends, %fill {zeroes_masked_rows = true}
      : tensor<2x3x4x6xf32>
  %z = core.attention %q, %k, %v, %scale, %cap, %bias, %mask, %starts, %ends, %fill
      {adds_fill = true, zeroes_nan_weights = true, zeroes_unseen_weights = true} : tensor<2x3x4x6xf32>
  %sum = core.add %y, %z : tensor<2x3x4x6xf32>
  return %sum : tensor<2x3x4x6xf32>
}

// -----

module attributes {onnx.opset = 23} {
  // CHECK-LABEL: func.func @causal
  // CHECK-NOT: kernel.call matmul
  // CHECK: kernel.call attention
  // CHECK-NOT: kernel.call matmul
  // EXPANDED-LABEL: func.func @causal
  // EXPANDED-NOT: core.tanh
  // EXPANDED: return
  func.func @causal(%x: tensor<?x?x32xf32>) -> !core.any {
    %y = "onnx.Attention"(%x, %x, %x) {is_causal = 1, kv_num_heads = 2, q_num_heads = 2}
        : (tensor<?x?x32xf32>, tensor<?x?x32xf32>, tensor<?x?x32xf32>) -> !core.any
    return %y : !core.any
  }
}

// -----

func.func @misfit(%x: tensor<1x1x3x4xf32>, %one: tensor<1x1x1x1xf32>, %mask: tensor<1x1x3x2xi1>,
    %key: tensor<1x1x1x1xi64>) -> tensor<1x3x1x4xf32> {
  // expected-error @below {{cannot broadcast an extent of 2 to 3}}
  %y = core.attention %x, %x, %x, %one, %one, %one, %mask, %key, %key, %one : tensor<1x3x1x4xf32>
  return %y : tensor<1x3x1x4xf32>
}
