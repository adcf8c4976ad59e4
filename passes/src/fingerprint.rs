//! Tells whether a function is still what it was, without keeping a copy.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;
use tenon_ir::{Func, Value};

/// A hash of a function's ops, their order, their handles and their types.
///
/// It costs one walk, and reads no weights: a constant keeps its own hash.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Fingerprint(u64);

impl Fingerprint {
    pub(crate) fn of(func: &Func) -> Self {
        let mut hasher = FxHasher::default();
        func.level().hash(&mut hasher);
        hash_definitions(func, func.args(func.body()), &mut hasher);
        for id in func.walk(func.body()) {
            (id, func.parent_region(id), func.op(id), func.operands(id)).hash(&mut hasher);
            hash_definitions(func, func.results(id), &mut hasher);
            for &region in func.regions(id) {
                hash_definitions(func, func.args(region), &mut hasher);
            }
        }
        Self(hasher.finish())
    }
}

fn hash_definitions(func: &Func, values: &[Value], hasher: &mut FxHasher) {
    for &value in values {
        (value, func.ty(value)).hash(hasher);
    }
}
