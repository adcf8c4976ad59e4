//! What the passes know of `loop.wide`: which machines have it, and which ops it takes once their
//! maths is written out.

mod math;

use tenon_ir::ops::loops::{Obstacle, WideIsa};
use tenon_ir::{ElementType, Elementwise, Func, OpId};
use tenon_runtime::target::{Isa, Target};

pub(crate) use self::math::{expand, has_expansion};

/// `None` where Cranelift's vectors are as wide as the machine's.
pub(crate) fn isa_of(target: &Target) -> Option<WideIsa> {
    match target.isa {
        Isa::Avx2 => Some(WideIsa::Avx2),
        Isa::Avx512 => Some(WideIsa::Avx512),
        Isa::Sse2 | Isa::Neon => None,
    }
}

/// Whether a vector loop calls the runtime for a function, rather than have it written out.
pub(crate) fn calls_routine(function: Elementwise, element: ElementType, target: &Target) -> bool {
    function.is_routine(element) && !(isa_of(target).is_some() && math::is_known(function, element))
}

/// An op and all that it holds.
pub(crate) fn with_nested(func: &Func, id: OpId) -> Vec<OpId> {
    let mut ops = vec![id];
    for &region in func.regions(id) {
        ops.extend(func.walk(region));
    }
    ops
}

/// The first thing that keeps an op, with all that it holds, out of a wide region.
pub(crate) fn first_obstacle(func: &Func, id: OpId, isa: WideIsa) -> Option<Obstacle> {
    let mut obstacles = with_nested(func, id).into_iter().filter_map(|id| isa.obstacle(func, id));
    obstacles.find(|obstacle| match *obstacle {
        Obstacle::Routine(function, element) => !math::is_known(function, element),
        _ => true,
    })
}

/// A bound on the ops that an op and all that it holds come to in a wide region.
pub(crate) fn expanded_size(func: &Func, id: OpId) -> usize {
    let size = |id| if has_expansion(func, id) { math::MAX_EXPANDED_OPS } else { 1 };
    with_nested(func, id).into_iter().map(size).sum()
}

/// Whether a loop will go into a wide region once it is a vector loop.
pub(crate) fn takes_once_widened(func: &Func, id: OpId, isa: WideIsa) -> bool {
    // Widening adds splats and lane numbers, a few for each op at most.
    let is_small = 4 * expanded_size(func, id) < WideIsa::MAX_OPS;
    is_small && first_obstacle(func, id, isa).is_none()
}
