//! Makes the random ops of a function that have one seed draw the same numbers.
//!
//! In TensorFlow each such op has a generator of its own, so they keep in step: that is how
//! examples and their labels are shuffled alike. `core.random` counts its draws by seed instead, so
//! these ops get one draw as a last operand.

use indexmap::IndexMap;
use tenon_ir::{Attr, ElementType, Func, NewOp, Op, OpId, Point, Type};

use super::calls::append_operands;
use crate::ops::{combined_seed, is_random};

pub(super) fn share_draws(func: &mut Func) {
    let mut by_seed = IndexMap::<i64, Vec<OpId>>::new();
    for id in func.ops(func.body()) {
        if let Some(seed) = seed_of(func.op(id)) {
            by_seed.entry(seed).or_default().push(id);
        }
    }
    for (seed, ops) in by_seed.into_iter().filter(|(_, ops)| ops.len() > 1) {
        let draw = NewOp::new(Op::Random { seed: Some(seed) }, &[], func.loc(ops[0]));
        let draw = func.insert_value(Point::Before(ops[0]), draw, Type::scalar(ElementType::U64));
        for id in ops {
            append_operands(func, id, &[draw]);
        }
    }
}

fn seed_of(op: &Op) -> Option<i64> {
    let Op::Source { name, attrs } = op else {
        return None;
    };
    if !name.strip_prefix("tf.").is_some_and(is_random) {
        return None;
    }
    let half = |name: &str| attrs.get(name).map_or(Some(0), Attr::as_int);
    combined_seed(half("seed")?, half("seed2")?)
}
