//! Estimates what a kernel costs, which decides how many threads it gets.

use tenon_ir::build::{Builder, Val};
use tenon_ir::{ElementType, Elementwise, Func, Op, OpId, Region, Value};

/// What a call of a maths routine costs per element, in simple operations.
const ROUTINE_WORK: i64 = 8;

/// Roughly how many scalar operations a `kernel.fused` takes, as a value that is known before it.
pub(super) fn work<'b>(b: &'b Builder, source: &Func, kernel: OpId) -> Val<'b> {
    work_within(b, source, source.regions(kernel)[0], kernel)
}

fn work_within<'b>(b: &'b Builder, source: &Func, kernel: Region, id: OpId) -> Val<'b> {
    let mut flat = 0;
    let mut nested = b.index(0);
    for inner in source.ops(source.regions(id)[0]) {
        let element = source.results(inner).first().and_then(|&result| source.ty(result).element());
        match (source.op(inner), element) {
            (Op::Fold { .. }, _) => nested = nested + work_within(b, source, kernel, inner),
            (Op::CopyBlock, _) => nested = nested + b.val(source.operands(inner)[4]),
            (Op::Map(function), Some(element)) if function.is_routine(element) => {
                flat += ROUTINE_WORK
            }
            (Op::Map(_), Some(ElementType::I64)) | (Op::Yield, _) => {}
            _ => flat += 1,
        }
    }
    let extent = |&extent: &Value| match source.is_defined_within(kernel, extent) {
        true => b.index(band_height(source, extent).unwrap_or(1)),
        false => b.val(extent),
    };
    // An iteration takes time even if all the loops and copies inside it turn out to be empty.
    b.product(&Vec::from_iter(source.operands(id).iter().map(extent))) * (nested + flat.max(1))
}

/// The one kind of extent that a kernel computes itself is that of a band of rows, the last of
/// which may be short.
fn band_height(source: &Func, extent: Value) -> Option<i64> {
    let (Op::Map(Elementwise::Min), bounds) = source.producer(extent)? else {
        return None;
    };
    bounds.iter().find_map(|&bound| source.constant_int(bound))
}
