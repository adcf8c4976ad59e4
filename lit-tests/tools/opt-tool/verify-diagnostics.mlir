// RUN: not opt-tool %s --split-input-file --verify-diagnostics -o %t 2>&1 | FileCheck %s --implicit-check-not=error:

// CHECK: error: expected error "never" was not produced
func.func @fine() { return } // expected-error {{never}}

// -----

// CHECK: error: unexpected error: expected 'func.func'
unannounced

// -----

// CHECK: error: unexpected error: expected 'func.func'
// CHECK: error: expected error "other words" was not produced
misquoted // expected-error {{other words}}

// -----

// CHECK: error: unexpected error: expected 'func.func'
// CHECK: error: expected error "func.func" was not produced
// expected-error @+2 {{func.func}}
misplaced

// -----

// CHECK: error: expected 'expected-error' or 'expected-remark', then
// expected-eror {{a typo checks nothing}}

// -----

announced
// expected-error @above {{func.func}}

// -----

announced
// expected-error@-1 {{func.func}}

// -----

// CHECK: error: expected remark "unsaid" was not produced
func.func @quiet() { return } // expected-remark {{unsaid}}
