//! Branches and loops, in `scf`. Each body is written once, and the values that it gives decide the
//! op's types.

use tenon_ir::ElementType::I64;

use crate::writer::{Val, Writer, joined, scalar, types_of};

/// The values that a region takes or gives.
pub type Vals<'w> = Vec<Val<'w>>;

impl<'w> Writer {
    pub fn branch(
        &'w self,
        condition: Val<'w>,
        then: impl FnOnce() -> Vals<'w>,
        otherwise: impl FnOnce() -> Vals<'w>,
    ) -> Vals<'w> {
        let (then, yielded) = self.block(then);
        let (otherwise, _) = self.block(otherwise);
        let results = self.fresh_like(&yielded);
        let types = types_of(&yielded);
        self.define(
            &results,
            format_args!("scf.if {condition} -> ({types}) {{\n{then}}} else {{\n{otherwise}}}"),
        );
        results
    }

    /// One value: `then` if the condition holds, else `otherwise`.
    pub fn guarded(
        &'w self,
        condition: Val<'w>,
        then: impl FnOnce() -> Val<'w>,
        otherwise: Val<'w>,
    ) -> Val<'w> {
        self.branch(condition, || vec![then()], || vec![otherwise])[0]
    }

    /// Runs `arm(index)` or, if the index is not below `last`, `arm(last)`.
    pub fn switch(
        &'w self,
        index: Val<'w>,
        last: usize,
        arm: impl Fn(usize) -> Vals<'w>,
    ) -> Vals<'w> {
        // MLIR's lowering compares only the low 32 bits.
        let index = index.is_below(last).select(index, last).as_index();
        let cases: String = (0..last)
            .map(|case| format!("case {case} {{\n{}}}\n", self.block(|| arm(case)).0))
            .collect();
        let (default, yielded) = self.block(|| arm(last));
        let results = self.fresh_like(&yielded);
        let arrow = if yielded.is_empty() { "" } else { "->" };
        let types = types_of(&yielded);
        self.define(
            &results,
            format_args!(
                "scf.index_switch {index} {arrow} {types}\n{cases}default {{\n{default}}}"
            ),
        );
        results
    }

    pub fn repeat_while(
        &'w self,
        start: &[Val<'w>],
        condition: impl FnOnce(&[Val<'w>]) -> Val<'w>,
        step: impl FnOnce(&[Val<'w>]) -> Vals<'w>,
    ) -> Vals<'w> {
        let [tested, stepped, results] = [(); 3].map(|()| self.fresh_like(start));
        let (before, ()) = self
            .capture(|| self.terminate(&format!("scf.condition({})", condition(&tested)), &tested));
        let (after, _) = self.block(|| step(&stepped));
        let bound = bindings(&tested, start);
        let types = types_of(start);
        let args = self.arguments(&stepped);
        let header = format!("scf.while ({bound}) : ({types}) -> ({types})");
        self.define(
            &results,
            format_args!("{header} {{\n{before}}} do {{\n^bb0({args}):\n{after}}}"),
        );
        results
    }

    /// Steps from `start` once for each `i64` from 0 up to `count`.
    pub fn repeat(
        &'w self,
        count: Val<'w>,
        start: &[Val<'w>],
        step: impl FnOnce(Val<'w>, &[Val<'w>]) -> Vals<'w>,
    ) -> Vals<'w> {
        let index = self.fresh(scalar(I64));
        let state = self.fresh_like(start);
        let results = self.fresh_like(start);
        let zero = self.int(0);
        let one = self.int(1);
        let (body, _) = self.block(|| step(index, &state));
        let carried = match start {
            [] => String::new(),
            _ => format!("iter_args({}) -> ({})", bindings(&state, start), types_of(start)),
        };
        self.define(
            &results,
            format_args!(
                "scf.for {index} = {zero} to {count} step {one} {carried} : i64 {{\n{body}}}"
            ),
        );
        results
    }

    /// Steps from `start` once for each position of a shape, in row-major order.
    pub fn sweep(
        &'w self,
        extents: &[Val<'w>],
        start: &[Val<'w>],
        step: &dyn Fn(&[Val<'w>], &[Val<'w>]) -> Vals<'w>,
    ) -> Vals<'w> {
        let Some((&outer, inner)) = extents.split_first() else {
            return step(&[], start);
        };
        self.repeat(outer, start, |index, state| {
            self.sweep(inner, state, &|position, state| step(&[&[index], position].concat(), state))
        })
    }

    /// The arguments of a block.
    pub fn arguments(&self, args: &[Val]) -> String {
        joined(args.iter().map(|arg| format!("{arg}: {} {}", arg.spelled_type(), self.loc())))
    }

    fn block(&'w self, body: impl FnOnce() -> Vals<'w>) -> (String, Vals<'w>) {
        self.capture(|| {
            let yielded = body();
            self.terminate("scf.yield", &yielded);
            yielded
        })
    }
}

fn bindings(names: &[Val], values: &[Val]) -> String {
    joined(names.iter().zip(values).map(|(name, value)| format!("{name} = {value}")))
}
