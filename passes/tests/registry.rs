//! What the standard passes make of source ops, with and without their dialect.

use tenon_ir::lower::{Dialect, Lowering};
use tenon_passes::{PassManager, Pipeline, Registry};

const PROGRAM: &str = r#"
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %unused = "toy.negate"(%x) : (tensor<?xf32>) -> tensor<?xf32>
  %negated = "toy.negate"(%x) : (tensor<?xf32>) -> tensor<?xf32>
  %back = "toy.negate"(%negated) : (tensor<?xf32>) -> tensor<?xf32>
  return %back : tensor<?xf32>
}"#;

fn negations_after(passes: &str, registry: &Registry) -> Result<usize, String> {
    let mut module = tenon_ir::text::parse("toy.mlir", PROGRAM).unwrap();
    let pipeline = Pipeline::parse(passes, registry).unwrap();
    PassManager::default()
        .run(&pipeline, &mut module)
        .map_err(|error| error.message().to_owned())?;
    Ok(module.to_string().matches("toy.negate").count())
}

#[test]
fn without_a_dialect_its_ops_stay() {
    let registry = Registry::standard();
    assert_eq!(negations_after("func.func(canonicalize,dce,cse)", &registry), Ok(3));
    let refusal = "the operator toy.negate is not supported";
    assert_eq!(negations_after("to-core", &registry), Err(refusal.into()));
}

#[test]
fn a_lowering_is_all_that_the_passes_need() {
    let mut registry = Registry::standard();
    let negate = Lowering::new("negate", |node| Ok(-node.operand(0)?));
    registry.add_dialect(Dialect::new("toy", None, [negate]));
    assert_eq!(negations_after("dce", &registry), Ok(2));
    assert_eq!(negations_after("canonicalize", &registry), Ok(0));
}
