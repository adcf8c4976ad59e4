// The bodies that JAX writes are recognised: none falls back to a loop, to all pairs, or to windows.

// RUN: tenon import %S/../../../frontends/stablehlo/tests/cases/reductions/model.mlirbc | opt-tool --legalize | FileCheck %s --check-prefix=REDUCE
// REDUCE: inputs = ["x", "k"]
// REDUCE-NOT: core.while
// REDUCE: return

// RUN: tenon import %S/../../../frontends/stablehlo/tests/cases/sorting/model.mlirbc | opt-tool --legalize | FileCheck %s --check-prefix=SORT
// SORT-NOT: core.reduce
// SORT: return

// RUN: tenon explain %S/../../../frontends/stablehlo/tests/cases/transformer/model.mlirbc | FileCheck %s --check-prefix=ATTENTION
// ATTENTION: kernel.call attention

// RUN: tenon import %S/../../../frontends/stablehlo/tests/cases/windows/model.mlirbc | opt-tool --legalize | FileCheck %s --check-prefix=SCAN
// SCAN-COUNT-3: core.scan
