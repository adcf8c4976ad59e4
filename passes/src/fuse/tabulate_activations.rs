//! `tabulate-activations`: replaces a costly function from bytes to bytes by a table of its 256
//! values.
//!
//! ```mlir
//! %wide = core.cast %x {to = f32}
//! %s = core.sigmoid (core.mul %wide, %scale)          %index = core.cast %x {to = i64}
//! %level = core.round (core.div %s, %step)      =>    %y = core.gather %table, %index
//! %y = core.cast %level {to = ui8}
//! ```
//!
//! A QDQ graph writes each sigmoid, SiLU, GELU or hard swish so. The table is what folding the same ops gives.

use rustc_hash::FxHashMap;
use tenon_ir::ElementType::{self, I8, I64, U8};
use tenon_ir::build::{Builder, Result, Val};
use tenon_ir::{Dense, Diagnostic, Func, Level, Op, OpId, Value};

use super::replace::replace_all;
use crate::evaluate::evaluate;
use crate::{Context, Pass};

/// The most ops in one function.
const MAX_OPS: usize = 64;
/// Fewer ops of plain arithmetic run on vectors about as quickly as a look-up.
const MIN_PLAIN_OPS: usize = 12;
const TABLE_SHAPE: [i64; 1] = [1 << u8::BITS];

pub(super) fn pass() -> Pass {
    Pass::on_functions("tabulate-activations", "Looks up costly functions of one byte", run)
        .at(Level::Core..=Level::Core)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> std::result::Result<(), Diagnostic> {
    let count = replace_all(func, "look-up", &look_ups(func), look_up)?;
    context.count("activations-tabulated", count);
    Ok(())
}

/// Elementwise ops whose operands are uniform constants, one tensor of bytes, and each other.
struct Chain {
    bytes: Value,
    /// Each comes after those that it reads. The last gives the result.
    ops: Vec<OpId>,
}

struct LookUp {
    bytes: Value,
    /// In the order of the bytes' bit patterns.
    table: Dense,
}

/// A SiLU has two: its quantised sigmoid, and the whole. The first then has no use left.
fn look_ups(func: &Func) -> Vec<(OpId, LookUp)> {
    let mut chains = FxHashMap::default();
    let mut found = Vec::new();
    for id in func.walk(func.body()) {
        let Some(chain) = Chain::ending_in(func, id, &chains) else {
            continue;
        };
        let result = func.results(id)[0];
        if holds_bytes(func, result)
            && chain.is_costly(func)
            && let Some(table) = chain.table(func)
        {
            found.push((id, LookUp { bytes: chain.bytes, table }));
        }
        chains.insert(result, chain);
    }
    found
}

impl Chain {
    /// `chains` has those that end in earlier values.
    fn ending_in(func: &Func, id: OpId, chains: &FxHashMap<Value, Self>) -> Option<Self> {
        if !func.op(id).is_elementwise() {
            return None;
        }
        let mut bytes = None;
        let mut ops = Vec::new();
        for &operand in func.operands(id) {
            let source = match chains.get(&operand) {
                Some(chain) => {
                    let new: Vec<_> = chain.ops.iter().filter(|op| !ops.contains(*op)).collect();
                    ops.extend(new);
                    chain.bytes
                }
                None if func.uniform_constant(operand).is_some() => continue,
                None if holds_bytes(func, operand) => operand,
                None => return None,
            };
            if *bytes.get_or_insert(source) != source {
                return None;
            }
        }
        ops.push(id);
        (ops.len() <= MAX_OPS).then_some(Self { bytes: bytes?, ops })
    }

    fn is_costly(&self, func: &Func) -> bool {
        let is_routine = |&id: &OpId| match *func.op(id) {
            Op::Map(function) => function.is_routine(element_of(func, func.operands(id)[0])),
            _ => false,
        };
        self.ops.len() >= MIN_PLAIN_OPS || self.ops.iter().any(is_routine)
    }

    /// `None` if an op fails for some byte, which may be one that never occurs.
    fn table(&self, func: &Func) -> Option<Dense> {
        let patterns: Vec<_> = (0..=u8::MAX).collect();
        let mut last = Dense::new(element_of(func, self.bytes), &TABLE_SHAPE, patterns).ok()?;
        let mut tables = FxHashMap::from_iter([(self.bytes, last.clone())]);
        for &id in &self.ops {
            let table_of = |&operand: &Value| {
                tables.get(&operand).cloned().or_else(|| {
                    let number = func.uniform_constant(operand)?;
                    Dense::splat(element_of(func, operand), &TABLE_SHAPE, number).ok()
                })
            };
            let operands: Option<Vec<_>> = func.operands(id).iter().map(table_of).collect();
            last = evaluate(func.op(id), &operands?)?;
            tables.insert(func.results(id)[0], last.clone());
        }
        Some(last)
    }
}

fn holds_bytes(func: &Func, value: Value) -> bool {
    matches!(func.ty(value).element(), Some(I8 | U8)) && !func.ty(value).is_scalar()
}

fn element_of(func: &Func, tensor: Value) -> ElementType {
    func.ty(tensor).element().expect("an elementwise op takes tensors")
}

fn look_up<'b>(b: &'b Builder, found: &LookUp) -> Result<Val<'b>> {
    let positions = b.val(found.bytes).cast(U8).cast(I64);
    let gather = Op::Gather { follows: [None].as_slice().into(), wrap: false };
    Ok(b.op(gather, &[b.constant(found.table.clone()), positions]))
}
