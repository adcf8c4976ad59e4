//! `dce`: removes what is unused and has no effect, at any level.
//!
//! ```mlir
//! %unused = "onnx.Relu"(%x) : (tensor<?xf32>) -> tensor<?xf32>
//! %checked = "onnx.Add"(%x, %y) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
//! return %x
//! ```
//!
//! becomes
//!
//! ```mlir
//! %checked = "onnx.Add"(%x, %y) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
//! return %x
//! ```
//!
//! A source op goes only if its lowering has no effect. That of the `Add` checks that the extents
//! fit, and so may fail the run. An op with no lowering may do anything, and stays.

use crate::Pass;
use crate::dead_code::remove_dead_code_among;
use crate::source_facts::SourceFacts;

pub(crate) fn pass() -> Pass {
    Pass::on_functions("dce", "Removes what is unused and has no effect", |func, context| {
        let facts = SourceFacts::of(func, &[], context);
        let erased = remove_dead_code_among(func, &|id| facts.is_harmless(id));
        context.count("ops-erased", erased);
        Ok(())
    })
}
