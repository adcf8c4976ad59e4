// Each part stands alone, keeps its line numbers, and is printed even if another fails.
// RUN: not opt-tool %s --split-input-file 2>&1 | FileCheck %s
// RUN: opt-tool %s --split-input-file --allow-unregistered-dialect | FileCheck %s --check-prefix=ALLOWED

func.func @main() {
  "toy.print"() : () -> ()
  return
}

// -----

func.func @main() {
  return
}

// -----

func.func @main() {
  "toy.print"() : () -> () loc("greeting")
  return
}

// CHECK: func.func @main
// CHECK: split-input.mlir:6:3: error: 'toy.print' is of an unknown dialect
// CHECK-NEXT: "toy.print"() : () -> ()
// CHECK-NEXT: ^
// CHECK-NEXT: split-input.mlir:19:3: error: node "greeting": 'toy.print'
// ALLOWED: toy.print
// ALLOWED-COUNT-2: -----
// ALLOWED: toy.print
