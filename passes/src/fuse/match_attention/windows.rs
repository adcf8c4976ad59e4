//! Finds the range of keys to which a mask or a bias confines each query.
//!
//! Exporters compute a causal mask as a matrix: they compare positions, combine that with padding,
//! and turn it into numbers. Here such a tensor is taken as [`Piecewise`] along the keys, and the
//! same ops are applied to each piece. The pieces vary along the keys at most, so no matrix is
//! left.

use rustc_hash::FxHashMap;
use tenon_ir::Elementwise::{Abs, Add, And, Div, Le, Lt, Or, Rem};
use tenon_ir::build::Val;
use tenon_ir::ops::library::attention::{Attention, KEY_AXIS, QUERY_AXIS};
use tenon_ir::{ElementType, Elementwise, Op};

use super::positions::{Affine, FAR};
use super::views::{Kind, MAX_DEPTH, View, smallest, uniform, varies};

/// The most comparisons that one tensor may depend on. Each doubles its pieces.
const MAX_CUTS: usize = 4;
/// A bias below this is taken to be a mask. That only chooses which keys are worth skipping.
const MAX_HIDING_BIAS: f64 = -1000.0;

/// Moves the comparisons in the mask to the starts and the ends.
pub(super) fn with_mask_as_window<'b>(attention: &Attention<'b>) -> Option<Attention<'b>> {
    let window = Window::of(attention.mask, |outside| uniform(outside) == Some(0.0))?;
    Some(Attention { mask: window.inside, ..window.confine(attention) })
}

/// Splits a bias into a window, what it adds within that, and what it adds elsewhere.
pub(super) fn with_bias_as_window<'b>(attention: &Attention<'b>) -> Option<Attention<'b>> {
    // The op has one fill, which keys that are unseen already would have to share.
    if attention.hides_keys() || attention.masking.zeroes_unseen_weights {
        return None;
    }
    let is_small = |part| !varies(part, QUERY_AXIS) || !varies(part, KEY_AXIS);
    let window = Window::of(attention.bias, |it| is_small(it) && is_hiding(it, MAX_CUTS))?;
    let mut confined = window.confine(attention);
    confined.bias = window.inside;
    confined.fill = window.outside;
    confined.masking.adds_fill = true;
    Some(confined)
}

/// Whether a bias is a very negative constant, or that plus other terms.
fn is_hiding(bias: Val, depth: usize) -> bool {
    if let Some(constant) = uniform(bias) {
        return constant <= MAX_HIDING_BIAS;
    }
    match bias.producer() {
        Some((op, operands)) if op.is_view() => is_hiding(operands[0], depth),
        Some((Op::Map(Add), terms)) => {
            depth > 0 && terms.iter().any(|&it| is_hiding(it, depth - 1))
        }
        _ => false,
    }
}

/// A tensor that is `inside` for the keys from all `starts` up to all `ends`, and else `outside`.
struct Window<'b> {
    starts: Vec<Val<'b>>,
    ends: Vec<Val<'b>>,
    inside: Val<'b>,
    outside: Val<'b>,
}

impl<'b> Window<'b> {
    /// An operand of attention as a window whose outside `hides` its keys.
    fn of(operand: Val<'b>, hides: impl Fn(Val<'b>) -> bool) -> Option<Self> {
        let axis = operand.rank().ok()?.checked_sub(1)?;
        let Piecewise { cuts, pieces } = Analysis::default().piecewise(operand, axis, MAX_DEPTH);
        let inside = pieces.iter().position(|&piece| !hides(piece))?;
        let mut others = pieces.iter().enumerate().filter(|&(index, _)| index != inside);
        let (_, &outside) = others.next()?;
        if !hides(outside) || others.any(|(_, &piece)| piece != outside) {
            return None;
        }
        let mut window = Self { starts: vec![], ends: vec![], inside: pieces[inside], outside };
        for (bit, cut) in cuts.into_iter().enumerate() {
            let bounds = if inside >> bit & 1 == 1 { &mut window.starts } else { &mut window.ends };
            bounds.push(cut);
        }
        Some(window)
    }

    fn confine(&self, attention: &Attention<'b>) -> Attention<'b> {
        let own_starts = attention.has_starts().then_some(attention.starts);
        let own_ends = attention.has_ends().then_some(attention.ends);
        let starts = self.starts.iter().copied().chain(own_starts).reduce(Val::max);
        let ends = self.ends.iter().copied().chain(own_ends).reduce(Val::min);
        Attention {
            starts: starts.unwrap_or(attention.starts),
            ends: ends.unwrap_or(attention.ends),
            ..*attention
        }
    }
}

/// A tensor as a choice among [parts](super::views) of it, by the position of the key.
#[derive(Clone)]
struct Piecewise<'b> {
    /// Positions, which do not vary along the keys.
    cuts: Vec<Val<'b>>,
    /// Bit `i` of an index says whether the key is at or after `cuts[i]`.
    pieces: Vec<Val<'b>>,
}

impl<'b> Piecewise<'b> {
    fn whole(x: Val<'b>) -> Self {
        Self { cuts: Vec::new(), pieces: vec![smallest(x)] }
    }

    /// A boolean that changes at `cut`.
    fn step(cut: Val<'b>, is_true_after: bool) -> Self {
        let b = cut.builder();
        Self { cuts: vec![cut], pieces: vec![b.boolean(!is_true_after), b.boolean(is_true_after)] }
    }

    /// The step of `left < right` or `left <= right`, of which one must follow the key.
    fn comparison(function: Elementwise, left: Affine<'b>, right: Affine<'b>) -> Option<Self> {
        let bound = right.bounded_offset() - left.bounded_offset() + i64::from(function == Le);
        match (left.slope, right.slope) {
            // key < bound
            (1, 0) | (0, -1) => Some(Self::step(bound, false)),
            // -key < bound
            (-1, 0) | (0, 1) => Some(Self::step(bound.like(1) - bound, true)),
            _ => None,
        }
    }

    fn varies(&self, axis: usize) -> bool {
        !self.cuts.is_empty() || varies(self.pieces[0], axis)
    }

    /// A boolean that only depends on the query is a cut before or after all keys. So the padding
    /// of the queries and that of the keys never meet in a matrix.
    fn cut_by_query(self, axis: usize) -> Self {
        let is_seen = self.pieces[0];
        if self.varies(axis) || uniform(is_seen).is_some() {
            return self;
        }
        Self::step(is_seen.select(is_seen.builder().index(0), FAR), true)
    }

    /// Applies an elementwise op to each combination of pieces.
    fn map(op: &Op, operands: &[Self]) -> Option<Self> {
        let mut cuts = Vec::new();
        for &cut in operands.iter().flat_map(|operand| &operand.cuts) {
            if !cuts.contains(&cut) {
                cuts.push(cut);
            }
        }
        if cuts.is_empty() || cuts.len() > MAX_CUTS {
            return None;
        }
        // Equal operands must give one value, for equal pieces to be seen as such.
        let mut results = FxHashMap::default();
        let mut pieces = Vec::new();
        for index in 0..1 << cuts.len() {
            let chosen: Vec<_> = operands.iter().map(|it| it.piece(&cuts, index)).collect();
            let result = results.entry(Val::values(&chosen));
            pieces.push(*result.or_insert_with(|| apply_to_parts(op, &chosen)));
        }
        Some(Self { cuts, pieces })
    }

    /// The piece for an index whose bits stand for `cuts`, which include its own.
    fn piece(&self, cuts: &[Val<'b>], index: usize) -> Val<'b> {
        let mut own_index = 0;
        for (bit, own) in self.cuts.iter().enumerate() {
            let position = cuts.iter().position(|cut| cut == own).expect("they include its own");
            own_index |= (index >> position & 1) << bit;
        }
        self.pieces[own_index]
    }
}

/// An elementwise op, less what a constant operand decides.
fn apply_to_parts<'b>(op: &Op, parts: &[Val<'b>]) -> Val<'b> {
    let b = parts[0].builder();
    let truth =
        |part: Val| part.as_int().filter(|_| part.ty().element() == Some(ElementType::Bool));
    match (op, parts) {
        (Op::Select, &[condition, if_true, if_false]) if let Some(truth) = truth(condition) => {
            if truth == 1 {
                if_true
            } else {
                if_false
            }
        }
        (Op::Map(function @ (And | Or)), &[known, other] | &[other, known])
            if let Some(truth) = truth(known) =>
        {
            if (truth == 1) == (*function == Or) {
                known
            } else {
                other
            }
        }
        _ => b.expression(|| Ok(b.op(op.clone(), &b.broadcast_together(parts)?))),
    }
}

/// Remembers the tensors that it has seen, with their axes of the keys.
#[derive(Default)]
struct Analysis<'b>(FxHashMap<(Val<'b>, usize), Piecewise<'b>>);

impl<'b> Analysis<'b> {
    fn piecewise(&mut self, x: Val<'b>, axis: usize, depth: usize) -> Piecewise<'b> {
        if let Some(known) = self.0.get(&(x, axis)) {
            return known.clone();
        }
        let found = self.by_producer(x, axis, depth).unwrap_or_else(|| Piecewise::whole(x));
        self.0.insert((x, axis), found.clone());
        found
    }

    /// `None` if it has no cuts.
    fn by_producer(&mut self, x: Val<'b>, axis: usize, depth: usize) -> Option<Piecewise<'b>> {
        let depth = depth.checked_sub(1)?;
        if let Some((source, view)) = View::behind(x) {
            return self.through(&view, source, axis, depth);
        }
        let (op, operands) = x.producer()?;
        // A piece that no key selects must not make the run fail.
        let may_fail = matches!(op, Op::Map(Div | Rem)) && !x.element().ok()?.is_float();
        if !op.is_elementwise() || may_fail {
            return None;
        }
        if let (&Op::Map(function @ (Lt | Le)), &[left, right]) = (&op, &operands[..])
            && let Some(steps) = compare_positions(function, left, right, axis)
        {
            return Some(steps);
        }
        let mut operands: Vec<_> =
            operands.iter().map(|&it| self.piecewise(it, axis, depth)).collect();
        let is_boolean = x.element().ok()? == ElementType::Bool;
        if matches!(op, Op::Map(And | Or))
            && is_boolean
            && operands.iter().any(|it| it.varies(axis))
        {
            operands = operands.into_iter().map(|operand| operand.cut_by_query(axis)).collect();
        }
        Piecewise::map(&op, &operands)
    }

    fn through(
        &mut self,
        view: &View<'b>,
        source: Val<'b>,
        axis: usize,
        depth: usize,
    ) -> Option<Piecewise<'b>> {
        let source_axis = view.source_axis(axis)?;
        let Piecewise { cuts, pieces } = self.piecewise(source, source_axis, depth);
        let moved = |cut: Val<'b>| match view.kind {
            _ if view.keeps(axis) => cut,
            Kind::Slice { start, .. } => cut - start,
            // If the run finds one key to repeat, then all are on its side of the cut.
            _ => (source.dim(source_axis).equal(1) & cut.greater(0)).select(FAR, cut),
        };
        (!cuts.is_empty()).then(|| Piecewise {
            cuts: cuts.iter().map(|&cut| view.apply(moved(cut))).collect(),
            pieces: pieces.iter().map(|&piece| view.apply(piece)).collect(),
        })
    }
}

/// `left < right` or `left <= right`, for positions or for the distance between two.
fn compare_positions<'b>(
    function: Elementwise,
    left: Val<'b>,
    right: Val<'b>,
    axis: usize,
) -> Option<Piecewise<'b>> {
    let affine = |x| Affine::of(x, Some(axis), MAX_DEPTH);
    let both_signs = |x: Val<'b>| {
        let signed = affine(x.made_by(&Op::Map(Abs))?[0])?;
        Some([signed, signed.negated(x.element().ok()?)?])
    };
    let compare = |left, right| Piecewise::comparison(function, left, right);
    if let (Some(distances), Some(limit)) = (both_signs(left), affine(right)) {
        let [first, second] = distances.map(|distance| compare(distance, limit));
        return Piecewise::map(&Op::Map(And), &[first?, second?]);
    }
    if let (Some(limit), Some(distances)) = (affine(left), both_signs(right)) {
        let [first, second] = distances.map(|distance| compare(limit, distance));
        return Piecewise::map(&Op::Map(Or), &[first?, second?]);
    }
    compare(affine(left)?, affine(right)?)
}
