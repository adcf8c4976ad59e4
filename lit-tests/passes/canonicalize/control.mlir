// Patterns can be chosen by name.
// RUN: opt-tool %s --canonicalize=disable-patterns=unary-of-unary,source-identity | FileCheck %s --check-prefix=DISABLED
// RUN: opt-tool %s --canonicalize=enable-patterns=neutral-operand | FileCheck %s --check-prefix=DISABLED
// DISABLED-NOT: core.mul
// DISABLED-COUNT-2: core.neg
// DISABLED: tf.Identity

// RUN: not opt-tool %s --canonicalize=enable-patterns=neutral-operant 2>&1 | FileCheck %s --check-prefix=TYPO
// TYPO: there is no pattern 'neutral-operant'; did you mean 'neutral-operand'?

// The limit holds over all functions. A rewrite counts once, however often its loop is rebuilt.
// RUN: opt-tool %s --canonicalize --max-rewrites=0 2>&1 | FileCheck %s --check-prefix=NONE
// NONE: note: no rewrite was made
// RUN: opt-tool %s --canonicalize --max-rewrites=1 | FileCheck %s --check-prefix=DISABLED
// RUN: opt-tool %s --canonicalize --max-rewrites=2 -o %t 2>&1 | FileCheck %s --check-prefix=TWO
// TWO: control.mlir:{{[0-9]+}}:{{[0-9]+}}: note: node "back": the last rewrite, number 2, was 'unary-of-unary' in 'canonicalize'
// RUN: opt-tool %s --canonicalize --max-rewrites=9 -o %t 2>&1 | FileCheck %s --check-prefix=ALL
// ALL: the last rewrite, number 3, was 'source-identity'

func.func @in_a_loop(%again: tensor<i1>, %x: tensor<4xf32>) -> tensor<4xf32> {
  %one = core.constant dense<1.0> : tensor<4xf32>
  %y = core.while %x : tensor<4xf32> (%state: tensor<4xf32>) {
    core.yield %again
  } (%state: tensor<4xf32>) {
    %same = core.mul %state, %one : tensor<4xf32>
    %negated = core.neg %same : tensor<4xf32>
    %back = core.neg %negated : tensor<4xf32> loc("back")
    %next = core.exp %back : tensor<4xf32>
    core.yield %next
  }
  return %y : tensor<4xf32>
}

func.func @source(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = "tf.Identity"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
