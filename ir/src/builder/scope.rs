//! The stack of open regions. Each remembers the scalars that it has computed and what its checks
//! have shown.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::range::Range;
use super::volume::Shapes;
use super::{Builder, Poly, Val};
use crate::{Op, OpId, Point, Region, Type, Value};

/// A map that can forget its latest entries.
type Log<K, V> = IndexMap<K, V, FxBuildHasher>;

/// How a computed value is found again.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Key {
    Op(Op, SmallVec<[Value; 4]>, Option<crate::ElementType>),
    Poly(Poly),
}

/// Whether shared scalars move out of a region when all their operands are defined outside it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hoisting {
    Off,
    /// For the body of a loop that is known to run.
    On,
    /// For the body of a loop that may not run: only what cannot fail or touch memory moves.
    PureOnly,
}

pub(super) struct Scope {
    region: Region,
    point: Point,
    hoisting: Hoisting,
    computed: Log<Key, Value>,
    /// Maps a value to the older or constant one that it equals.
    equal: Log<Value, Value>,
    bounds: Vec<(Value, Range)>,
    /// Where each value's latest entry in `bounds` is, or was before a rollback.
    bounded: rustc_hash::FxHashMap<Value, usize>,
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
            bounded: Default::default(),
            shapes: Shapes::default(),
        }
    }
}

/// A state of the current region to come back to.
#[derive(Clone, Copy)]
pub struct Mark {
    ops: usize,
    computed: usize,
    equal: usize,
    bounds: usize,
    shapes: usize,
}

impl Mark {
    /// Whether an op was built after the mark.
    pub fn precedes(self, id: OpId) -> bool {
        id.as_u32() as usize >= self.ops
    }
}

impl Builder {
    /// Where the next op goes.
    pub fn point(&self) -> Point {
        self.with_scope(|scope| scope.point)
    }

    /// How many regions are open.
    pub fn depth(&self) -> usize {
        self.scopes.borrow().len()
    }

    /// Fills a new region. `build` gets its arguments, and must end it with a terminator.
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
    pub fn hoisted<T>(&self, operands: &[Val], is_pure: bool, build: impl FnOnce() -> T) -> T {
        let inner = {
            let mut scopes = self.scopes.borrow_mut();
            let func = self.func();
            let keeps = |scope: &Scope| {
                let lets_out = scope.hoisting == Hoisting::On
                    || scope.hoisting == Hoisting::PureOnly && is_pure;
                !lets_out
                    || operands
                        .iter()
                        .any(|operand| func.defining_region(operand.value()) == scope.region)
            };
            let home = scopes.iter().rposition(keeps).unwrap_or(0);
            scopes.split_off(home + 1)
        };
        let built = build();
        self.scopes.borrow_mut().extend(inner);
        built
    }

    /// The result of an op with no rule applied, built only if no open region has it yet.
    pub fn intern<'b>(&'b self, op: Op, operands: &[Val<'b>], ty: Type) -> Val<'b> {
        let key = Key::Op(
            op.clone(),
            operands.iter().map(|operand| operand.value()).collect(),
            ty.element(),
        );
        self.intern_as(key, op, operands, ty)
    }

    pub(super) fn intern_as<'b>(
        &'b self,
        key: Key,
        op: Op,
        operands: &[Val<'b>],
        ty: Type,
    ) -> Val<'b> {
        if let Some(known) =
            self.scopes.borrow().iter().rev().find_map(|scope| scope.computed.get(&key).copied())
        {
            return self.val(known).resolved();
        }
        let is_pure = match op {
            Op::Map(crate::Elementwise::Div | crate::Elementwise::Rem) => {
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

    pub fn mark(&self) -> Mark {
        let ops = self.func().ops_created();
        self.with_scope(|scope| Mark {
            ops,
            computed: scope.computed.len(),
            equal: scope.equal.len(),
            bounds: scope.bounds.len(),
            shapes: scope.shapes.len(),
        })
    }

    /// Erases what the current region has gained since a mark that was taken in it, and any kept
    /// error.
    pub fn roll_back(&self, mark: Mark) {
        let region = self.with_scope(|scope| {
            scope.computed.truncate(mark.computed);
            scope.equal.truncate(mark.equal);
            scope.bounds.truncate(mark.bounds);
            scope.shapes.truncate(mark.shapes);
            scope.region
        });
        self.error.take();
        let is_new = |&id: &OpId| mark.precedes(id) && !self.is_pooled(id);
        while let Some(id) = { self.func().last_op(region) }.filter(is_new) {
            self.func_mut().erase(id);
        }
    }

    /// Records that two scalars are equal from here to the end of the current region.
    pub(super) fn unify(&self, a: Val, b: Val) {
        let a = a.resolved();
        let b = b.resolved();
        let preference = |scalar: Val| (scalar.as_int().is_none(), scalar.value());
        let (kept, replaced) = if preference(a) < preference(b) { (a, b) } else { (b, a) };
        if a != b && replaced.as_int().is_none() {
            self.bound(kept, self.range(replaced));
            if kept.as_int().is_none() {
                self.rename_extent(replaced.value(), kept.value());
            }
            self.with_scope(|scope| scope.equal.insert(replaced.value(), kept.value()));
        }
    }

    /// Records that a scalar lies in a range from here to the end of the current region.
    pub(crate) fn bound(&self, scalar: Val, range: Range) {
        let range = range.intersect(self.range(scalar));
        self.with_scope(|scope| {
            scope.bounded.insert(scalar.value(), scope.bounds.len());
            scope.bounds.push((scalar.value(), range));
        });
    }

    pub(super) fn known_bounds(&self, value: Value) -> Option<Range> {
        let entry = |scope: &Scope| scope.bounds.get(*scope.bounded.get(&value)?).copied();
        self.scopes
            .borrow()
            .iter()
            .rev()
            .filter_map(entry)
            .find(|entry| entry.0 == value)
            .map(|entry| entry.1)
    }

    pub(super) fn resolve(&self, mut value: Value) -> Value {
        let scopes = self.scopes.borrow();
        while let Some(&equal) = scopes.iter().rev().find_map(|scope| scope.equal.get(&value)) {
            value = equal;
        }
        value
    }

    pub(super) fn with_scope<T>(&self, read: impl FnOnce(&mut Scope) -> T) -> T {
        read(self.scopes.borrow_mut().last_mut().expect("the outermost scope stays open"))
    }
}

impl Val<'_> {
    /// The value that stands for all that are known to equal this one.
    pub(crate) fn resolved(self) -> Self {
        self.builder().val(self.builder().resolve(self.value()))
    }
}
