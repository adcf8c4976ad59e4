//! Which products of weights are folded. The weights must be too large to spell out in a lit test.

use tenon_passes::{PassManager, Pipeline, Registry};

/// Whether the square of a constant matrix is computed before any run.
fn square_is_folded(side: usize, element: &str) -> bool {
    let ty = format!("tensor<{side}x{side}x{element}>");
    let bytes = "0000803f00000040".repeat(side * side / 2);
    let text = format!(
        "func.func @main() -> {ty} {{
          %w = core.constant dense<\"0x{bytes}\"> : {ty}
          %y = core.matmul %w, %w : {ty}
          return %y : {ty}
        }}"
    );
    let mut module = tenon_ir::text::parse("test", &text).unwrap();
    let pipeline = Pipeline::parse("to-core", &Registry::standard()).unwrap();
    PassManager::default().run(&pipeline, &mut module).unwrap();
    let func = module.func("main").unwrap();
    func.walk(func.body()).into_iter().all(|id| *func.op(id) != tenon_ir::Op::MatMul)
}

#[test]
fn a_product_is_folded_unless_that_would_hold_up_the_load() {
    assert!(square_is_folded(200, "f32"));
    assert!(!square_is_folded(1700, "f32"));
    // Only the interpreter could fold this one.
    assert!(!square_is_folded(200, "i32"));
}
