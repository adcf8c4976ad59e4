//! NumPy's broadcasting, of extents that may be known only when the model runs.
//!
//! Two dynamic extents `a` and `b` broadcast to `a == 1 ? b : a`. A chain of ops on the same
//! tensors would nest that ever deeper, and lose sight of which extents are equal, so an extent
//! that already holds the other is kept as it is.

use crate::builder::{Builder, Result, Val, Vals};
use crate::{Elementwise, Op};

/// How many of the extents that went into a broadcast one are looked at, so that a long sum is not
/// quadratic.
const MAX_SOURCES: usize = 32;

impl Builder {
    /// The extents that NumPy's broadcasting gives. Broadcasting to them checks that they fit.
    pub fn broadcast_extents<'b>(&'b self, a: &[Val<'b>], b: &[Val<'b>]) -> Vec<Val<'b>> {
        self.common_shape(a, b).to_vec()
    }

    /// The tensors, broadcast to one shape.
    pub fn broadcast_together<'b>(&'b self, tensors: &[Val<'b>]) -> Result<Vec<Val<'b>>> {
        let mut tensors = tensors.to_vec();
        self.broadcast_in_place(&mut tensors)?;
        Ok(tensors)
    }

    pub(super) fn broadcast_in_place<'b>(&'b self, tensors: &mut [Val<'b>]) -> Result<()> {
        let mut shape = self.no_extents();
        for tensor in tensors.iter() {
            let extents = tensor.extents()?;
            if extents != shape {
                shape = self.common_shape(&shape, &extents);
            }
        }
        for tensor in tensors {
            if tensor.extents()? != shape {
                *tensor = tensor.broadcast(&shape);
            }
        }
        Ok(())
    }

    fn common_shape<'b>(&'b self, a: &[Val<'b>], b: &[Val<'b>]) -> Vals<'b> {
        let [longer, shorter] = if a.len() >= b.len() { [a, b] } else { [b, a] };
        let mut shape = self.joined(longer, &[]);
        // Axes align at the end.
        for (extent, &other) in shape[longer.len() - shorter.len()..].iter_mut().zip(shorter) {
            *extent = common_extent(*extent, other);
        }
        shape
    }
}

/// The extent that two extents broadcast to.
fn common_extent<'b>(a: Val<'b>, b: Val<'b>) -> Val<'b> {
    match (a.as_int(), b.as_int()) {
        (Some(1), _) => b,
        (Some(_), _) | (_, Some(1)) => a,
        (_, Some(_)) => b,
        (None, None) if a == b || includes(a, b) => a,
        (None, None) if includes(b, a) => b,
        (None, None) => a.equal(1).select(b, a),
    }
}

/// Whether `whole` is already the broadcast of all that `part` is the broadcast of.
fn includes<'b>(whole: Val<'b>, part: Val<'b>) -> bool {
    let included = sources(whole);
    if included.contains(&part) {
        return true;
    }
    let needed = sources(part);
    let is_complete = needed.len() < MAX_SOURCES;
    let mut leaves = needed.iter().filter(|&&source| broadcast_pair(source).is_none());
    is_complete && leaves.all(|leaf| included.contains(leaf))
}

/// An extent and, if [`common_extent`] made it, the nearest of those that went into it.
fn sources(extent: Val) -> Vals {
    let mut found = extent.builder().collect([extent]);
    let mut visited = 0;
    while visited < found.len() && found.len() < MAX_SOURCES {
        for source in broadcast_pair(found[visited]).into_iter().flatten() {
            if !found.contains(&source) {
                found.push(source);
            }
        }
        visited += 1;
    }
    found
}

/// `[b, a]` for an extent that is `a == 1 ? b : a`.
fn broadcast_pair(extent: Val) -> Option<[Val; 2]> {
    let [condition, b, a] = extent.made_by(&Op::Select)?[..] else {
        return None;
    };
    let (Elementwise::Eq, [left, right]) = condition.as_binary()? else {
        return None;
    };
    let tests_a = left == a && right.as_int() == Some(1) || right == a && left.as_int() == Some(1);
    tests_a.then(|| [b.resolved(), a.resolved()])
}
