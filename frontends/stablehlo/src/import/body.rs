//! The ops of one function.

use std::sync::Arc;

use tenon_ir::{Attr, Attrs, Func, Loc, NewOp, Op, Point, Region, Type, Value};

use super::{Symbols, properties};
use crate::bytecode::{Block, File, OpName, RawOp};
use crate::ops::composed_in_core;
use crate::{Result, damaged};

/// The attributes that are no properties, and yet say what a custom call does. MLIR lets any other
/// be dropped.
const EXTRA_ATTRS: [&str; 3] = ["error_message", "mhlo.attributes", "mhlo.backend_config"];

const TUPLE: &str = "stablehlo.tuple";

/// A private function.
pub(super) fn function(
    file: &File,
    symbols: &Symbols,
    name: &Arc<str>,
    body: &Block,
) -> Result<Func> {
    let mut importer =
        Importer { file, symbols, func: Func::new(name.clone()), values: Vec::new() };
    let region = importer.func.body();
    importer.block(body, region)?;
    let mut func = importer.func;
    // Backwards, since a tuple may be an item of a later one.
    for id in func.walk(func.body()).into_iter().rev() {
        let is_unused = func.results(id).iter().all(|&tuple| func.uses(tuple).is_empty());
        if func.op(id).name() == TUPLE && is_unused {
            func.erase(id);
        }
    }
    func.set_result_types(
        func.types(func.yielded(region).expect("an imported block ends in a return")),
    );
    func.set_public(false);
    Ok(func)
}

/// `properties` is a row of [`properties::of`].
pub(super) fn attrs(file: &File, op: &RawOp, properties: &str) -> Result<Attrs> {
    let names: Vec<_> = properties.split_whitespace().collect();
    file.attrs_of(op, &names, |name| {
        name != "_" && names.contains(&name) || EXTRA_ATTRS.contains(&name)
    })
}

struct Importer<'a> {
    file: &'a File<'a>,
    symbols: &'a Symbols,
    func: Func,
    /// The values of the open blocks by their numbers; `None` until one is defined.
    values: Vec<Option<Value>>,
}

impl Importer<'_> {
    fn block(&mut self, block: &Block, region: Region) -> Result<()> {
        let first = self.values.len();
        let count =
            block.args.len() + block.ops.iter().map(|op| op.result_types.len()).sum::<usize>();
        self.values.resize(first + count, None);
        let mut numbers = first..;
        for (&(ty, _), number) in block.args.iter().zip(&mut numbers) {
            self.values[number] = Some(self.func.add_arg(region, self.file.ty(ty)?));
        }
        for op in &block.ops {
            if self.is_terminated(region) {
                return Err(damaged("an op follows the end of its region"));
            }
            for (result, number) in self.op(op, region)?.into_iter().zip(&mut numbers) {
                self.values[number] = Some(result);
            }
        }
        self.values.truncate(first);
        if self.is_terminated(region) { Ok(()) } else { Err(damaged("a region has no end")) }
    }

    fn is_terminated(&self, region: Region) -> bool {
        self.func.last_op(region).is_some_and(|id| self.func.op(id).is_terminator())
    }

    /// Appends an op, and gives its results.
    fn op(&mut self, raw: &RawOp, region: Region) -> Result<Vec<Value>> {
        let operand = |&number: &usize| self.values.get(number).copied().flatten();
        let operands: Option<Vec<_>> = raw.operands.iter().map(operand).collect();
        let operands =
            operands.ok_or_else(|| damaged("a value is used where it is not defined"))?;
        let name = self.file.op_name(raw)?;
        if only_places_data(name) && operands.len() == raw.result_types.len() {
            return Ok(operands);
        }
        let op = self.translate(raw, name, region == self.func.body())?;
        if let Some(item) = self.item_of_tuple(&op, &operands)
            && raw.result_types.len() == 1
        {
            return Ok(vec![item]);
        }
        let loc = self
            .file
            .location_name(raw.loc)?
            .map_or(Loc::default(), |name| Loc::default().with_node(name));
        let types =
            raw.result_types.iter().map(|&ty| self.file.ty(ty)).collect::<Result<Vec<Type>>>()?;
        if op.is_terminator() && !types.is_empty()
            || op.dialect() == "func" && !raw.regions.is_empty()
        {
            return Err(damaged(format!("a {} is malformed", op.name())));
        }
        let new = NewOp::new(op, &operands, &loc).results(types).regions(self.regions(raw)?);
        let id = self.func.insert(Point::End(region), new);
        Ok(self.func.results(id).to_vec())
    }

    /// What an op gives, if it only takes an item out of a tuple that another op has put together.
    fn item_of_tuple(&self, op: &Op, operands: &[Value]) -> Option<Value> {
        let (maker, items) = self.func.producer(*operands.first()?)?;
        if op.name() != "stablehlo.get_tuple_element" || maker.name() != TUPLE {
            return None;
        }
        items.get(usize::try_from(op.attrs().get("index")?.as_int()?).ok()?).copied()
    }

    fn regions(&mut self, raw: &RawOp) -> Result<Vec<Region>> {
        let outer = raw.is_isolated.then(|| std::mem::take(&mut self.values));
        let mut regions = Vec::new();
        for block in &raw.regions {
            let region = self.func.new_region();
            self.block(block, region)?;
            regions.push(region);
        }
        if let Some(outer) = outer {
            self.values = outer;
        }
        Ok(regions)
    }

    fn translate(&self, raw: &RawOp, name: &OpName, is_outermost: bool) -> Result<Op> {
        let OpName { dialect, name } = name;
        if &**dialect != "vhlo" {
            return Err(format!("the op {dialect}.{name} is not part of StableHLO"));
        }
        let Some((properties, (plain, _version))) =
            properties::of(name).zip(name.rsplit_once("_v"))
        else {
            return Ok(Op::source(format!("vhlo.{name}"), Attrs::new()));
        };
        let mut attrs = attrs(self.file, raw, properties)?;
        if plain == "composite"
            && attrs.get("name").and_then(Attr::as_str).is_some_and(composed_in_core)
        {
            attrs.remove("decomposition");
        }
        for key in ["callee", "decomposition", "called_computations"] {
            if let Some(names) = attrs.get_mut(key) {
                *names = self.resolve(names)?;
            }
        }
        Ok(match (plain, attrs.get("callee")) {
            ("return", _) if is_outermost => Op::Return,
            ("return", _) => Op::source("stablehlo.Yield", attrs),
            ("call", Some(Attr::Symbol(callee))) => Op::Call { callee: callee.clone() },
            _ if plain.contains('.') => return Err(damaged(format!("there is no op vhlo.{name}"))),
            _ => Op::source(format!("stablehlo.{plain}"), attrs),
        })
    }

    /// Turns the names of functions into symbols.
    fn resolve(&self, names: &Attr) -> Result<Attr> {
        match names {
            Attr::Array(names) => {
                names.iter().map(|name| self.resolve(name)).collect::<Result<_>>().map(Attr::Array)
            }
            _ => {
                let symbol = names.as_str().and_then(|name| self.symbols.get(name));
                symbol
                    .cloned()
                    .map(Attr::Symbol)
                    .ok_or_else(|| damaged("an op names a function that is not defined"))
            }
        }
    }
}

/// Whether an op only says how its operand is spread over devices, or is a change of spelling
/// around such an op.
fn only_places_data(name: &OpName) -> bool {
    matches!(
        (&*name.dialect, &*name.name),
        ("sdy", "sharding_constraint" | "reshard") | ("builtin", "unrealized_conversion_cast")
    )
}
