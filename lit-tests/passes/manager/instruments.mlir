// Each function goes through a nested pipeline before the next one starts.
// RUN: opt-tool %s -o %t -p 'func.func(cse,dce),inline' --mlir-print-ir-before-all 2>&1 | FileCheck %s --check-prefix=ORDER
// ORDER: IR Dump Before cse
// ORDER-NEXT: func.func @first
// ORDER: IR Dump Before dce
// ORDER-NEXT: func.func @first
// ORDER: IR Dump Before cse
// ORDER-NEXT: func.func @second
// ORDER: IR Dump Before dce
// ORDER: IR Dump Before inline
// ORDER-NEXT: module

// RUN: opt-tool %s -o %t --cse --dce --mlir-print-ir-after-all 2>&1 | FileCheck %s --check-prefix=AFTER --implicit-check-not=Dump
// AFTER-COUNT-2: IR Dump After cse
// AFTER-COUNT-2: IR Dump After dce

// RUN: opt-tool %s -o %t --cse --dce --inline --mlir-print-ir-before=dce --mlir-print-ir-after=inline 2>&1 \
// RUN:   | FileCheck %s --check-prefix=NAMED --implicit-check-not=Dump
// NAMED-COUNT-2: IR Dump Before dce
// NAMED: IR Dump After inline

// RUN: not opt-tool %s --mlir-print-ir-after=cse,dcee 2>&1 | FileCheck %s --check-prefix=TYPO
// TYPO: error: unknown pass 'dcee'; did you mean 'dce'?

// RUN: opt-tool %s -o %t --cse --dce --mlir-print-ir-after-all --mlir-print-ir-after-change 2>&1 \
// RUN:   | FileCheck %s --check-prefix=CHANGE --implicit-check-not=Dump
// RUN: opt-tool %s -o %t --cse --dce --mlir-print-ir-after-change 2>&1 \
// RUN:   | FileCheck %s --check-prefix=CHANGE --implicit-check-not=Dump
// CHANGE: IR Dump After cse
// CHANGE-NEXT: func.func @first

// RUN: not opt-tool %s --cse --inline=max-ops=1 --mlir-print-ir-after-failure 2>&1 \
// RUN:   | FileCheck %s --check-prefix=FAILURE --implicit-check-not=Dump
// FAILURE: IR Dump After inline Failed
// FAILURE: error: inlining @first

// RUN: opt-tool %s -o %t --cse --inline --mlir-timing 2>&1 | FileCheck %s --check-prefix=TIMING
// TIMING: Total Execution Time: {{[0-9.]+}} seconds
// TIMING: %) cse
// TIMING-NEXT: %) inline
// TIMING-NEXT: %) (verifier)
// TIMING-NEXT: (100.0%) Total

// RUN: opt-tool %s -o %t --cse --inline --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=STATISTICS
// STATISTICS: cse
// STATISTICS-NEXT: (S) 1 ops-merged
// STATISTICS-NEXT: inline
// STATISTICS-NEXT: (S) 1 calls-inlined

func.func @first(%x: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  %a = core.neg %x : tensor<f32>
  %b = core.neg %x : tensor<f32>
  return %a, %b : tensor<f32>, tensor<f32>
}

func.func @second(%x: tensor<f32>) {
  %y:2 = func.call @first(%x) : (tensor<f32>) -> (tensor<f32>, tensor<f32>)
  return
}
