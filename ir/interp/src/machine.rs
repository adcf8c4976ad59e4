//! Runs functions and regions. A value is dropped at its last use, and nesting is bounded.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tenon_ir::limits::MAX_NESTING;
use tenon_ir::{Func, Isolated, Module, Op, OpId, Region, Value};
use tenon_runtime::exec::Dispatcher;
use tenon_runtime::host::{Run, RunError, Tensor};

use crate::array::{Elements, misfit};
use crate::datum::Datum;
use crate::meter::Meter;
use crate::{Result, list, tensor_ops};

/// What running one op costs besides its elements, in elements.
const WORK_PER_OP: usize = 16;

/// For each op, the values of its region that nothing after it reads.
type LastUses = FxHashMap<OpId, Vec<Value>>;

pub struct Machine<'m, 'r> {
    module: &'m Module,
    meter: &'m Meter<'m>,
    run: &'m mut Run<'r>,
    dispatcher: &'m dyn Dispatcher,
    last_uses: FxHashMap<Arc<str>, Rc<LastUses>>,
    depth: usize,
}

/// One call of a function.
struct Frame<'f, 'a> {
    func: &'f Func,
    last_uses: Rc<LastUses>,
    values: FxHashMap<Value, Datum<'a>>,
}

impl<'m, 'r> Machine<'m, 'r> {
    pub fn new(
        module: &'m Module,
        meter: &'m Meter,
        run: &'m mut Run<'r>,
        dispatcher: &'m dyn Dispatcher,
    ) -> Self {
        Self { module, meter, run, dispatcher, last_uses: FxHashMap::default(), depth: 0 }
    }

    pub fn call<'a>(&mut self, func: &Func, args: Vec<Datum<'a>>) -> Result<Vec<Datum<'a>>> {
        let last_uses = self
            .last_uses
            .entry(func.name().clone())
            .or_insert_with(|| last_uses(func).into())
            .clone();
        self.region(&mut Frame { func, last_uses, values: FxHashMap::default() }, func.body(), args)
    }

    fn region<'a>(
        &mut self,
        frame: &mut Frame<'_, 'a>,
        region: Region,
        args: Vec<Datum<'a>>,
    ) -> Result<Vec<Datum<'a>>> {
        ensure!(self.depth <= MAX_NESTING, "regions and calls nest more than {MAX_NESTING} deep");
        let func = frame.func;
        frame.bind(func.args(region), args)?;
        for id in func.ops(region) {
            self.meter.spend(WORK_PER_OP)?;
            let locate = |message: &str| func.loc(id).describe(message);
            let operands = frame.operands(id)?;
            let results = match func.op(id) {
                Op::Return | Op::Yield => return Ok(operands),
                Op::Dispatch { body, .. } => self.dispatch(body, &operands)?,
                Op::If | Op::Switch | Op::While | Op::Call { .. } => {
                    self.depth += 1;
                    let results = self.control_flow(frame, id, operands)?;
                    self.depth -= 1;
                    frame.release(id);
                    results
                }
                op => self.plain(op, operands).map_err(|error| error.map_message(locate))?,
            };
            frame.bind(func.results(id), results).map_err(|error| error.map_message(locate))?;
        }
        Err(RunError::internal("a region has no terminator"))
    }

    fn control_flow<'a>(
        &mut self,
        frame: &mut Frame<'_, 'a>,
        id: OpId,
        mut operands: Vec<Datum<'a>>,
    ) -> Result<Vec<Datum<'a>>> {
        match (frame.func.op(id), frame.func.regions(id), &operands[..]) {
            (Op::If, &[then, otherwise], [Datum::Tensor(condition)]) => {
                self.region(frame, if condition.truth()? { then } else { otherwise }, Vec::new())
            }
            (Op::Switch, regions @ [.., default], [Datum::Tensor(index)]) => {
                let chosen =
                    usize::try_from(index.index()?).ok().and_then(|index| regions.get(index));
                self.region(frame, *chosen.unwrap_or(default), Vec::new())
            }
            (Op::While, &[condition, body], _) => loop {
                match &self.region(frame, condition, operands.clone())?[..] {
                    [Datum::Tensor(again)] if !again.truth()? => return Ok(operands),
                    [Datum::Tensor(_)] => {}
                    _ => fail!("a loop's condition must yield one boolean"),
                }
                operands = self.region(frame, body, operands)?;
            },
            (Op::Call { callee }, ..) => match self.module.func(callee) {
                Some(callee) => self.call(callee, operands),
                None => fail!("there is no function {callee:?}"),
            },
            (op, ..) => fail!("{} has the wrong operands or regions", op.name()),
        }
    }

    fn dispatch<'a>(&mut self, body: &Isolated, args: &[Datum<'a>]) -> Result<Vec<Datum<'a>>> {
        let args = self.meter.export_strings(args.iter().map(Datum::to_value).collect())?;
        let held = std::mem::replace(&mut self.run.memory_held, self.meter.live());
        let results = self.dispatcher.dispatch(body.id(), &args, self.run);
        self.run.memory_held = held;
        let results = results?;
        for result in &results {
            self.meter.keep_strings(result)?;
        }
        results.into_iter().map(|result| Datum::from_value(self.meter, result)).collect()
    }

    /// Runs an op that runs no others.
    #[inline(never)]
    fn plain<'a>(&mut self, op: &Op, operands: Vec<Datum<'a>>) -> Result<Vec<Datum<'a>>> {
        let tensors = |operands: &mut dyn Iterator<Item = Datum<'a>>| -> Result<Vec<_>> {
            operands.map(Datum::into_tensor).collect()
        };
        let mut rest = operands.into_iter();
        let result = match (op, rest.next()) {
            (Op::Random { seed }, None) => {
                Tensor::scalar(self.run.random.draw(*seed, self.run.seeded_runs)).into()
            }
            (Op::Reserve { stream }, Some(Datum::Tensor(count))) => {
                let count = count.as_slice::<u64>().map_err(misfit)?[0];
                Tensor::scalar(self.run.random.reserve(*stream, count, self.run.seeded_runs)).into()
            }
            (Op::Widen { .. }, Some(x)) => x,
            (Op::Narrow { to }, Some(x)) => x.narrow(to)?,
            (Op::OptionalNone { .. }, None) => Datum::Optional(None),
            (Op::OptionalSome, Some(x)) => Datum::Optional(Some(x.into())),
            (Op::OptionalIsSome, Some(Datum::Optional(inner))) => {
                Tensor::scalar(inner.is_some()).into()
            }
            (Op::OptionalGet, Some(Datum::Optional(Some(inner)))) => *inner,
            (Op::OptionalGet, Some(Datum::Optional(None))) => fail!("the optional is empty"),
            (Op::ListSet | Op::ListInsert, Some(Datum::List(first)))
                if let [Datum::Tensor(at), Datum::List(item)] = rest.as_slice() =>
            {
                list::nest(self.meter, op, first, at, item.clone())?
            }
            (_, Some(Datum::List(first))) => {
                list::apply(self.meter, op, first, &tensors(&mut rest)?)?
            }
            (Op::ListNew { .. } | Op::ListFromTensor, first) => {
                list::create(self.meter, op, &tensors(&mut first.into_iter().chain(rest))?)?
            }
            (_, first) => {
                let result = tensor_ops::apply(
                    self.meter,
                    op,
                    &tensors(&mut first.into_iter().chain(rest))?,
                )?;
                return Ok(result.into_iter().map(Datum::Tensor).collect());
            }
        };
        Ok(vec![result])
    }
}

impl<'a> Frame<'_, 'a> {
    fn bind(&mut self, values: &[Value], data: Vec<Datum<'a>>) -> Result<()> {
        ensure!(
            values.len() == data.len(),
            "expected {} values, but found {}",
            values.len(),
            data.len()
        );
        for (&value, datum) in values.iter().zip(data) {
            let ty = self.func.ty(value);
            // To check each item of a list at each step of a loop would take quadratic time.
            let fits = matches!(datum, Datum::List(_)) || datum.has_type(ty);
            if !fits {
                return Err(RunError::internal(format_args!(
                    "a value of type {ty} turned out to be {}",
                    datum.describe()
                )));
            }
            if !self.func.uses(value).is_empty() {
                self.values.insert(value, datum);
            }
        }
        Ok(())
    }

    /// An op without regions gets the frame's last reference to what it reads last.
    fn operands(&mut self, id: OpId) -> Result<Vec<Datum<'a>>> {
        let operands =
            self.func.operands(id).iter().map(|operand| self.values.get(operand).cloned());
        let Some(operands) = operands.collect() else {
            return Err(RunError::internal("a value is read before it is defined"));
        };
        if self.func.regions(id).is_empty() {
            self.release(id);
        }
        Ok(operands)
    }

    fn release(&mut self, id: OpId) {
        for value in self.last_uses.get(&id).into_iter().flatten() {
            self.values.remove(value);
        }
    }
}

fn last_uses(func: &Func) -> LastUses {
    let mut last_reader = FxHashMap::default();
    for id in func.walk(func.body()) {
        for &operand in func.operands(id) {
            last_reader.extend(
                func.ancestor_in(func.defining_region(operand), id).map(|reader| (operand, reader)),
            );
        }
    }
    let mut last_uses = LastUses::default();
    for (value, reader) in last_reader {
        last_uses.entry(reader).or_default().push(value);
    }
    last_uses
}
