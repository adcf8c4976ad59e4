// RUN: not opt-tool %s --cse --inline=max-ops=1 --mlir-pass-pipeline-crash-reproducer=%t 2>&1 | FileCheck %s --check-prefix=WROTE
// RUN: not opt-tool %t --run-reproducer --dump-pass-pipeline 2>&1 | FileCheck %s --check-prefix=WHOLE
// WROTE: note: wrote a reproducer
// WHOLE: builtin.module(func.func(cse),inline{max-ops=1})
// WHOLE: error: inlining @twins grows

// A local one starts just before the pass that failed.
// RUN: not opt-tool %s --cse --inline=max-ops=1 --mlir-pass-pipeline-crash-reproducer=%t --mlir-pass-pipeline-local-reproducer
// RUN: not opt-tool %t --run-reproducer --dump-pass-pipeline --mlir-print-ir-before-all 2>&1 | FileCheck %s --check-prefix=LOCAL
// LOCAL: builtin.module(inline{max-ops=1})
// LOCAL: return %0, %0
// LOCAL: error: inlining @twins grows

// RUN: not opt-tool %s --run-reproducer 2>&1 | FileCheck %s --check-prefix=NONE
// NONE: error: this is no reproducer

func.func @main(%x: tensor<f32>) {
  %y:2 = func.call @twins(%x) : (tensor<f32>) -> (tensor<f32>, tensor<f32>)
  return
}

func.func private @twins(%x: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  %a = core.neg %x : tensor<f32>
  %b = core.neg %x : tensor<f32>
  return %a, %b : tensor<f32>, tensor<f32>
}
