// RUN: opt-tool %s --dump-pass-pipeline --pass-pipeline='builtin.module(inline{max-ops=5},func.func(cse,dce))' 2>&1 \
// RUN:   | FileCheck %s --check-prefix=FULL
// RUN: opt-tool %s --dump-pass-pipeline --pass-pipeline=' inline { max-ops = "5" } , func.func( cse , dce ) ' 2>&1 \
// RUN:   | FileCheck %s --check-prefix=FULL
// FULL: builtin.module(inline{max-ops=5},func.func(cse,dce))

// A function pass at the module's level runs on every function.
// RUN: opt-tool %s --dump-pass-pipeline --pass-pipeline='builtin.module(cse,func.func())' 2>&1 \
// RUN:   | FileCheck %s --check-prefix=IMPLICIT
// IMPLICIT: builtin.module(func.func(cse),func.func())

// RUN: not opt-tool %s --pass-pipeline='builtin.module(inlin)' 2>&1 | FileCheck %s --check-prefix=MISSPELT
// MISSPELT: <pipeline>:1:16: error: unknown pass 'inlin'; did you mean 'inline'?
// MISSPELT-NEXT: builtin.module(inlin)
// MISSPELT-NEXT: ^

// RUN: not opt-tool %s --pass-pipeline='zebra' 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: error: unknown pass 'zebra'{{$}}

// RUN: not opt-tool %s --pass-pipeline='builtin.module(func.func(inline))' 2>&1 | FileCheck %s --check-prefix=NESTED
// NESTED: error: 'inline' runs on builtin.module, never inside func.func

// RUN: not opt-tool %s --pass-pipeline='builtin.module(core.while(cse))' 2>&1 | FileCheck %s --check-prefix=ANCHOR
// RUN: not opt-tool %s --pass-pipeline='func.func(func.func(cse))' 2>&1 | FileCheck %s --check-prefix=ANCHOR
// ANCHOR: error: nothing would run in this '{{core.while|func.func}}'

// RUN: not opt-tool %s --pass-pipeline='inline{maxops=5}' 2>&1 | FileCheck %s --check-prefix=OPTION
// OPTION: error: 'inline' has no option 'maxops'; did you mean 'max-ops'?

// RUN: not opt-tool %s --pass-pipeline='inline{max-ops=many}' 2>&1 | FileCheck %s --check-prefix=VALUE
// VALUE: error: option 'max-ops' cannot be 'many'

// RUN: not opt-tool %s --pass-pipeline='builtin.module(cse' 2>&1 | FileCheck %s --check-prefix=OPEN
// OPEN: <pipeline>:1:19: error: expected ',' or ')'

// RUN: not opt-tool %s --pass-pipeline='cse,' 2>&1 | FileCheck %s --check-prefix=COMMA
// COMMA: error: expected a pass

// RUN: not opt-tool %s --pass-pipeline='builtin.module(cse),dce' 2>&1 | FileCheck %s --check-prefix=TRAILING
// TRAILING: error: unexpected text
