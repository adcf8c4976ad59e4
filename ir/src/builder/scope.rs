//! The stack of open regions. Each remembers the scalars that it has computed and what its checks
//! have shown.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::volume::Shapes;
use super::{Builder, Val};
use crate::analysis::{Poly, Range};
use crate::{Computation, Elementwise, Op, OpId, Point, Region, Type, Value};

/// A map that can forget its latest entries.
type Log<K, V> = IndexMap<K, V, FxBuildHasher>;

/// What value numbering finds a value by.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Key {
    Computation(Computation),
    /// Index arithmetic, however it was written.
    Poly(Poly),
}

/// Whether shared scalars move out of a region when all their operands are defined outside it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hoisting {
    /// Everything stays where it is built.
    Off,
    /// For the body of a loop that is known to run.
    On,
    /// For the body of a loop that may not run: only what cannot fail or touch memory moves.
    PureOnly,
}

/// A region that is being filled.
pub(super) struct Scope {
    region: Region,
    point: Point,
    hoisting: Hoisting,
    /// The table of value numbering.
    computed: Log<Key, Value>,
    /// Maps a value to the older or constant one that it equals.
    equal: Log<Value, Value>,
    /// What checks have shown, in order.
    bounds: Vec<(Value, Range)>,
    /// Where each value's latest entry in `bounds` is, or was before a rollback.
    bounded: FxHashMap<Value, usize>,
    pub(super) shapes: Shapes,
}

impl Scope {
    pub(super) fn at_end_of(region: Region) -> Self {
        Self {
            region,
            point: Point::End(region),
            hoisting: Hoisting::Off,
            computed: Log::default(),
            equal: Log::default(),
            bounds: Vec::new(),
            bounded: FxHashMap::default(),
            shapes: Shapes::default(),
        }
    }

    fn lets_out(&self, is_pure: bool) -> bool {
        match self.hoisting {
            Hoisting::Off => false,
            Hoisting::On => true,
            Hoisting::PureOnly => is_pure,
        }
    }

    fn bounds_of(&self, value: Value) -> Option<Range> {
        let &(bounded, range) = self.bounds.get(*self.bounded.get(&value)?)?;
        // After a rollback, the place may hold the entry of another value.
        (bounded == value).then_some(range)
    }
}

/// A state of the current region to come back to.
#[derive(Clone, Copy)]
pub struct Mark {
    ops: usize,
    values: usize,
    computed: usize,
    equal: usize,
    bounds: usize,
    shapes: usize,
    abandoned: usize,
}

impl Mark {
    /// Whether an op was built after the mark.
    pub fn precedes(self, id: OpId) -> bool {
        id.as_u32() as usize >= self.ops
    }

    /// Whether a value was defined after the mark.
    pub fn precedes_value(self, value: Value) -> bool {
        value.as_u32() as usize >= self.values
    }
}

impl Builder {
    /// Where the next op goes.
    #[doc(hidden)]
    pub fn point(&self) -> Point {
        self.with_scope(|scope| scope.point)
    }

    /// How many regions are open.
    #[doc(hidden)]
    pub fn depth(&self) -> usize {
        self.scopes.borrow().len()
    }

    /// Fills a new region. `build` gets its arguments, and must end it with a terminator.
    #[doc(hidden)]
    pub fn region<'b, T>(
        &'b self,
        args: &[Type],
        hoisting: Hoisting,
        build: impl FnOnce(&[Val<'b>]) -> T,
    ) -> (Region, T) {
        let region = self.func_mut().new_region();
        let args: Vec<_> =
            args.iter().map(|ty| self.val(self.func_mut().add_arg(region, ty.clone()))).collect();
        self.scopes.borrow_mut().push(Scope { hoisting, ..Scope::at_end_of(region) });
        let built = build(&args);
        self.scopes.borrow_mut().pop();
        (region, built)
    }

    /// Runs `build` with new ops going before an existing one, and with nothing known of what
    /// surrounds it.
    #[doc(hidden)]
    pub fn before<T>(&self, id: OpId, build: impl FnOnce() -> T) -> T {
        let scope =
            Scope { point: Point::Before(id), ..Scope::at_end_of(self.func().parent_region(id)) };
        let outer = self.scopes.replace(vec![scope]);
        let built = build();
        self.scopes.replace(outer);
        built
    }

    /// Runs `build` in the outermost open region where ops may go and all of `operands` are
    /// defined.
    #[doc(hidden)]
    pub fn hoisted<T>(&self, operands: &[Val], is_pure: bool, build: impl FnOnce() -> T) -> T {
        let depth = self.hoisting_depth(operands, is_pure);
        if depth == self.depth() {
            return build();
        }
        let inner = self.scopes.borrow_mut().split_off(depth);
        let built = build();
        self.scopes.borrow_mut().extend(inner);
        built
    }

    /// How many regions must stay open around an op with these operands.
    fn hoisting_depth(&self, operands: &[Val], is_pure: bool) -> usize {
        let func = self.func();
        let defines_an_operand = |scope: &Scope| {
            operands.iter().any(|operand| func.defining_region(operand.value()) == scope.region)
        };
        let scopes = self.scopes.borrow();
        let holder =
            scopes.iter().rposition(|scope| !scope.lets_out(is_pure) || defines_an_operand(scope));
        holder.expect("the outermost scope lets nothing out") + 1
    }

    /// The result of an op with no rule applied, built only if no open region has it yet.
    #[doc(hidden)]
    pub fn intern<'b>(&'b self, op: Op, operands: &[Val<'b>], ty: Type) -> Val<'b> {
        let values = operands.iter().map(|operand| operand.value());
        let key = Key::Computation(Computation::new(op.clone(), values, ty.element()));
        self.intern_as(key, op, operands, ty)
    }

    pub(super) fn intern_as<'b>(
        &'b self,
        key: Key,
        op: Op,
        operands: &[Val<'b>],
        ty: Type,
    ) -> Val<'b> {
        if let Some(known) = self.innermost(|scope| scope.computed.get(&key).copied()) {
            return self.val(known).resolved();
        }
        let is_pure = match op {
            Op::Map(Elementwise::Div | Elementwise::Rem) => {
                !self.func().may_divide_by_zero(operands[1].value())
            }
            _ => op.is_elementwise() || matches!(op, Op::Dim { .. } | Op::Advance),
        };
        self.hoisted(operands, is_pure, || {
            let result = self.emit_value(op, operands, ty);
            self.with_scope(|scope| scope.computed.insert(key, result.value()));
            result
        })
    }

    /// The state to which [`Self::roll_back`] can return.
    #[doc(hidden)]
    pub fn mark(&self) -> Mark {
        self.with_scope(|scope| Mark {
            ops: self.func().ops_created(),
            values: self.func().values_created(),
            computed: scope.computed.len(),
            equal: scope.equal.len(),
            bounds: scope.bounds.len(),
            shapes: scope.shapes.len(),
            abandoned: self.abandoned.borrow().len(),
        })
    }

    /// Erases what the current region has gained since a mark that was taken in it, and any kept
    /// error.
    #[doc(hidden)]
    pub fn roll_back(&self, mark: Mark) {
        let region = self.with_scope(|scope| {
            scope.computed.truncate(mark.computed);
            scope.equal.truncate(mark.equal);
            scope.bounds.truncate(mark.bounds);
            scope.shapes.truncate(mark.shapes);
            scope.region
        });
        self.error.take();
        self.erase_abandoned(mark.abandoned);
        loop {
            let last = self.func().last_op(region);
            // Constants are shared by the whole function, and stay.
            match last {
                Some(id) if mark.precedes(id) && !self.is_pooled(id) => self.func_mut().erase(id),
                _ => break,
            }
        }
    }

    /// Records that two scalars are equal from here to the end of the current region.
    pub(super) fn unify(&self, a: Val, b: Val) {
        // A constant stands for both if there is one, and otherwise the older, which is defined
        // wherever the other is.
        let mut pair = [a.resolved(), b.resolved()];
        pair.sort_by_key(|scalar| (scalar.as_int().is_none(), scalar.value()));
        let [kept, replaced] = pair;
        if kept == replaced || replaced.as_int().is_some() {
            return;
        }
        if kept.as_int().is_none() {
            self.bound(kept, self.range(replaced));
            self.rename_extent(replaced.value(), kept.value());
        }
        self.with_facts.borrow_mut().insert(replaced.value());
        self.with_scope(|scope| scope.equal.insert(replaced.value(), kept.value()));
    }

    /// Records that a scalar lies in a range from here to the end of the current region.
    pub(crate) fn bound(&self, scalar: Val, range: Range) {
        // A constant is its own best bound.
        if self.func().constant_int(scalar.value()).is_some() {
            return;
        }
        let range = range.intersect(self.range(scalar));
        self.with_facts.borrow_mut().insert(scalar.value());
        self.with_scope(|scope| {
            scope.bounded.insert(scalar.value(), scope.bounds.len());
            scope.bounds.push((scalar.value(), range));
        });
    }

    /// The bounds that [`Self::bound`] has recorded in the open regions.
    pub(super) fn checked_bounds(&self, value: Value) -> Option<Range> {
        if !self.has_facts(value) {
            return None;
        }
        self.innermost(|scope| scope.bounds_of(value))
    }

    #[inline]
    pub(super) fn resolve(&self, mut value: Value) -> Value {
        while self.has_facts(value)
            && let Some(equal) = self.innermost(|scope| scope.equal.get(&value).copied())
        {
            value = equal;
        }
        value
    }

    #[inline]
    fn has_facts(&self, value: Value) -> bool {
        self.with_facts.borrow().contains(value)
    }

    /// The answer of the innermost open region that has one.
    fn innermost<T>(&self, ask: impl FnMut(&Scope) -> Option<T>) -> Option<T> {
        self.scopes.borrow().iter().rev().find_map(ask)
    }

    pub(super) fn with_scope<T>(&self, read: impl FnOnce(&mut Scope) -> T) -> T {
        read(self.scopes.borrow_mut().last_mut().expect("the outermost scope stays open"))
    }
}

impl Val<'_> {
    /// The value that stands for all that are known to equal this one.
    #[inline]
    pub(crate) fn resolved(self) -> Self {
        self.builder().val(self.builder().resolve(self.value()))
    }
}
