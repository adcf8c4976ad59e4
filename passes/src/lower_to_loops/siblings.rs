//! Merges reductions that read the same elements, such as the three sums of a cosine, so that each
//! is loaded once.

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::{Func, Op, OpId, Point, Region, Value};

/// More results than this leave each too few registers for its partial sums.
const MAX_RESULTS: usize = 3;

pub(super) fn merge_reductions(func: &mut Func, region: Region) {
    // The latest reduction, unless memory may have changed since, and the values that were not yet
    // known at its start.
    let mut host = None;
    let mut later = FxHashSet::default();
    // What has been loaded since memory last changed. Two reductions that each load a row's mean
    // must share one load.
    let mut loads = FxHashMap::default();
    for id in Vec::from_iter(func.ops(region)) {
        if *func.op(id) == Op::Load {
            let loaded = func.results(id)[0];
            let first = *loads
                .entry((func.operands(id).to_vec(), func.ty(loaded).clone()))
                .or_insert(loaded);
            if first != loaded {
                func.replace_op(id, &[first]);
                continue;
            }
        } else if func.has_effects(id) {
            loads.clear();
        }
        if !is_plain_reduction(func, id) {
            host = host.filter(|_| !func.has_effects(id));
            func.regions(id).to_vec().into_iter().for_each(|nested| merge_reductions(func, nested));
        } else if let Some(host) = host.filter(|&host| can_merge(func, host, id, &later)) {
            merge(func, host, id);
            later.extend(func.results(host));
            continue;
        } else {
            (host, later) = (Some(id), FxHashSet::default());
        }
        later.extend(func.results(id).iter().filter(|_| host.is_some()));
    }
}

fn is_plain_reduction(func: &Func, id: OpId) -> bool {
    let is_plain = |inner: OpId| match func.op(inner) {
        Op::Map(function) => {
            func.ty(func.results(inner)[0]).element().is_some_and(|it| !function.is_routine(it))
        }
        op => op.is_elementwise() || matches!(op, Op::Load | Op::Yield),
    };
    matches!(func.op(id), Op::For { .. }) && func.ops(func.regions(id)[0]).all(is_plain)
}

fn can_merge(func: &Func, host: OpId, id: OpId, later: &FxHashSet<Value>) -> bool {
    func.operands(host) == func.operands(id)
        && func.results(host).len() + func.results(id).len() <= MAX_RESULTS
        && func.inputs(id).iter().all(|input| !later.contains(input))
        && loaded(func, id).any(|memory| loaded(func, host).any(|other| other == memory))
}

fn loaded(func: &Func, id: OpId) -> impl Iterator<Item = Value> {
    func.ops(func.regions(id)[0])
        .filter(|&inner| *func.op(inner) == Op::Load)
        .map(|load| func.operands(load)[0])
}

fn merge(func: &mut Func, host: OpId, id: OpId) {
    let ([body, other], Op::For { combine, .. }, Op::For { combine: more, .. }) =
        ([host, id].map(|id| func.regions(id)[0]), func.op(host), func.op(id))
    else {
        return;
    };
    let Some(end) = func.last_op(body) else {
        return;
    };
    func.set_op(
        host,
        Op::For {
            combine: [&combine[..], more].concat().into(),
            vector: false,
            vectorize: false,
            schedule: Default::default(),
        },
    );
    func.replace_all_uses(func.args(other)[0], func.args(body)[0]);
    for inner in Vec::from_iter(func.ops(other)) {
        let is_twin = |&own: &OpId| {
            func.op(own) == func.op(inner) && func.operands(own) == func.operands(inner)
        };
        if *func.op(inner) == Op::Yield {
            func.set_operands(end, &[func.operands(end), func.operands(inner)].concat());
        } else if let Some(twin) = { func.ops(body).find(is_twin) } {
            func.replace_op(inner, &Vec::from(func.results(twin)));
        } else {
            func.move_op(inner, Point::Before(end));
        }
    }
    let results = Vec::from_iter(
        func.types(func.results(id)).into_iter().map(|ty| func.add_result(host, ty)),
    );
    func.replace_op(id, &results);
}
