// No random input gets past the check. The output of a run, which has the input's name, does.
// RUN: not opt-tool %s --check-semantics --cse 2>&1 | FileCheck %s --check-prefix=RANDOM
// RUN: tenon run %s --input key=1234 --output %t.npz
// RUN: opt-tool %s --check-semantics --check-inputs=%t.npz --cse | FileCheck %s
// RANDOM: give other inputs with --check-inputs: {{.*}}wrong key
// CHECK: func.func @main

func.func @main(%key: tensor<i64>) -> tensor<i64> attributes {inputs = ["key"], outputs = ["key"]} {
  %right = core.constant dense<1234> : tensor<i64>
  %fits = core.eq %key, %right : tensor<i1>
  core.check %fits {message = "wrong key"}
  return %key : tensor<i64>
}
