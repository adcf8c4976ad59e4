// RUN: opt-tool %s | opt-tool | FileCheck %s
// RUN: opt-tool %s --to-core --check-semantics | FileCheck %s --check-prefix=FOLDED

// A constant keeps any bytes, and cannot end its line or start a comment.
// CHECK-LABEL: func.func @main
// CHECK: dense<{{\[}}["a", ""], ["\22>\0A/\2F", "é\FF"]]> : tensor<2x2x!core.string>
// CHECK: dense<"same"> : tensor<3x!core.string>
// CHECK: core.string_case {{.*}} {upper = true} : tensor<2x2x!core.string>
// CHECK: core.list_new {{.*}} {element = !core.string} : !core.list<!core.string>

// Ops on constant strings fold, but not a regular expression.
// FOLDED: dense<{{\[}}["A", ""], ["\22>\0A/\2F", "é\FF"]]>
// FOLDED-NOT: core.string_case
// FOLDED: core.regex_matches
func.func @main(%x: tensor<3x!core.string>) -> (tensor<2x2x!core.string>, tensor<3xi1>, tensor<3xi1>, !core.list<!core.string>) {
  %odd = core.constant dense<[["a", ""], ["\">\n/\2F", "é\ff"]]> : tensor<2x2x!core.string>
  %same = core.constant dense<"same"> : tensor<3x!core.string>
  %loud = core.string_case %odd {upper = true} : tensor<2x2x!core.string>
  %equal = core.string_equal %x, %same : tensor<3xi1>
  %matches = core.regex_matches %same {pattern = "s.*"} : tensor<3xi1>
  %list = core.list_new 0 {element = !core.string} : !core.list<!core.string>
  return %loud, %equal, %matches, %list : tensor<2x2x!core.string>, tensor<3xi1>, tensor<3xi1>, !core.list<!core.string>
}
