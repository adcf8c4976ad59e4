//! The ops that the runtime does: lists, optionals, strings, caches, changes of type, results and
//! dispatches.
//!
//! A routine takes a tensor as the address of a *view*, which says where its elements are, whose
//! they are, and their shape. It gives one back in words.

use std::ops::Range;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder};
use tenon_ir::{ElementType, Isolated, Loc, Op, OpId, StringOp, Type, Value};
use tenon_runtime::exec::routines::{self, Routine};
use tenon_runtime::exec::{RuntimeType, layout};

use super::bindings::{Binding, Buffer, Owner, Scalars, static_extents};
use super::{Emitter, Result, runtime_types};
use crate::clif::{Numeric, Scalar};
use crate::image::{StringSite, Symbol};

/// One argument of the routine that does an op.
#[derive(Clone, Copy)]
pub(super) enum Argument {
    /// The operand at this position, which is an index.
    Index(usize),
    /// The operand at this position, which is a list.
    Object(usize),
    /// A view of the operand at this position, or null if the op has none there.
    View(usize),
    Number(usize),
    Element(ElementType),
    Address(Symbol),
    /// The run-time type that the result must have.
    ResultType,
}

impl Argument {
    pub const NULL: Self = Self::Number(0);
    pub const NO_ELEMENT: Self = Self::Number(usize::MAX);
}

/// Two routines that do the same, to a view and to an object.
struct Overloads {
    on_tensor: Routine,
    on_object: Routine,
}

impl Emitter<'_> {
    /// An op that is one call of a routine.
    pub(super) fn routine_op(
        &mut self,
        id: OpId,
        routine: Routine,
        arguments: &[Argument],
    ) -> Result<()> {
        let mut words = Scalars::new();
        for &argument in arguments {
            words.push(self.argument(id, argument)?);
        }
        let returned = self.call_checked(id, routine, &words);
        let &[result] = self.func.results(id) else {
            return Ok(());
        };
        if matches!(self.func.ty(result), Type::List(_) | Type::Optional(_)) {
            self.bind(result, Binding::Object(returned));
        } else {
            self.bind_words(&[result], returned);
        }
        Ok(())
    }

    pub(super) fn string_op(&mut self, id: OpId, op: &StringOp) -> Result<()> {
        use Argument::{Address, ResultType, View};

        let [first] = self.operands(id);
        let keys = self.func.constant(first).filter(|_| tenon_strings::takes_keys(op));
        let keys = keys.map(|keys| self.program.add_constant(self.func, first, keys));
        let site = StringSite { op: op.clone(), keys, loc: self.func.loc(id).clone() };
        let call = self.program.add_string_call(site);
        let arguments = [Address(call), View(0), View(1), View(2), View(3), ResultType];
        self.routine_op(id, routines::call_string_kernel(), &arguments)
    }

    /// Gives some operands of a `func.return` to the runtime.
    pub(super) fn hand_over_results(&mut self, id: OpId, positions: Range<usize>) -> Result<()> {
        let results = self.func.operands(id);
        for position in positions {
            let hand_over = Overloads {
                on_tensor: routines::return_tensor(),
                on_object: routines::return_object(),
            };
            let left = results.len() - position;
            self.call_on_value(id, hand_over, results[position], Some(left.into()))?;
        }
        Ok(())
    }

    pub(super) fn dispatch_op(&mut self, id: OpId, body: &Isolated) -> Result<()> {
        for &operand in self.func.operands(id) {
            let pass = Overloads {
                on_tensor: routines::pass_tensor(),
                on_object: routines::pass_object(),
            };
            self.call_on_value(id, pass, operand, None)?;
        }
        let results = self.func.results(id);
        let site = self.program.add_dispatch(body);
        let site = self.clif.symbol_address(site);
        let arguments = [site.into(), self.result_types(id)?, results.len().into()];
        // An error from within names its own node.
        let words = self.call_checked_at(&Loc::default(), routines::dispatch(), &arguments);
        self.bind_words(results, words);
        Ok(())
    }

    /// `core.widen` and `core.narrow`.
    pub(super) fn convert_op(&mut self, id: OpId) -> Result<()> {
        let [operand] = self.operands(id);
        let from = self.func.ty(operand);
        let to = self.func.ty(self.result(id));
        let cannot_fail = matches!(self.func.op(id), Op::Widen { .. }) || implies(from, to);
        // Whether the rank is known decides between a buffer and an object.
        if cannot_fail && from.rank() == to.rank() {
            let binding = self.binding(operand)?;
            self.retain(&binding);
            return self.define(id, binding);
        }
        let to = self.result_types(id)?;
        let words = self.convert(id, operand, to)?;
        self.bind_words(self.func.results(id), words);
        Ok(())
    }

    pub(super) fn optional_some_op(&mut self, id: OpId) -> Result<()> {
        let [operand] = self.operands(id);
        // A value of any type is an object, which is what an optional holds.
        let any = self.types_address(vec![RuntimeType::Any]);
        let words = self.convert(id, operand, any)?;
        let boxed = self.clif.read_word(words, 0);
        let optional = self.call_checked(id, routines::optional(), &[boxed.into()]);
        self.define(id, Binding::Object(optional))
    }

    pub(super) fn optional_is_some_op(&mut self, id: OpId) -> Result<()> {
        let held = self.field_of_operand(id, layout::BLOCK_PAYLOAD)?;
        let is_some = self.clif.ins().icmp_imm_u(IntCC::NotEqual, held, 0);
        self.define(id, Numeric::uniform(ElementType::Bool, is_some))
    }

    pub(super) fn optional_get_op(&mut self, id: OpId) -> Result<()> {
        let held = self.field_of_operand(id, layout::BLOCK_PAYLOAD)?;
        let is_none = self.clif.ins().icmp_imm_u(IntCC::Equal, held, 0);
        self.fail_if(id, is_none.into(), "the optional holds no value");
        let to = self.result_types(id)?;
        let words = self.call_checked(id, routines::convert_object(), &[held.into(), to]);
        self.bind_words(self.func.results(id), words);
        Ok(())
    }

    pub(super) fn list_length_op(&mut self, id: OpId) -> Result<()> {
        let length = self.field_of_operand(id, layout::LIST_LENGTH)?;
        self.define(id, Numeric::index(length))
    }

    pub(super) fn random_op(&mut self, id: OpId, seed: Option<i64>) -> Result<()> {
        let is_seeded = usize::from(seed.is_some());
        let arguments = [is_seeded.into(), Scalar::Immediate(seed.unwrap_or(0))];
        let bits = self.clif.call_routine(routines::random(), &arguments);
        self.define(id, Numeric::uniform(ElementType::U64, bits))
    }

    pub(super) fn reserve_op(&mut self, id: OpId, stream: i64) -> Result<()> {
        let [count] = self.operands(id);
        let arguments = [Scalar::Immediate(stream), self.scalar(count)?];
        let reserved = self.clif.call_routine(routines::reserve(), &arguments);
        self.define(id, Numeric::uniform(ElementType::U64, reserved))
    }

    /// The address of a view of a buffer, in scratch memory.
    pub(super) fn view_of_buffer(&mut self, buffer: &Buffer) -> Scalar {
        let extents = self.clif.scratch_array(&buffer.extents);
        let fields = [
            (layout::VIEW_DATA, buffer.address),
            (layout::VIEW_OWNER, self.owner_address(buffer.owner)),
            (layout::VIEW_EXTENTS, extents.into()),
            (layout::VIEW_RANK, buffer.extents.len().into()),
            (layout::VIEW_ELEMENT, (buffer.element as usize).into()),
        ];
        let view = self.clif.scratch(layout::VIEW_SIZE);
        for (offset, field) in fields {
            let field = self.clif.word(field);
            self.clif.write(field, view, offset);
        }
        view.into()
    }

    /// The address of a view of a scalar, a buffer or a tensor of unknown rank.
    fn view_of_tensor(&mut self, tensor: Value) -> Result<Scalar> {
        match self.binding(tensor)? {
            Binding::Buffer(buffer) => Ok(self.view_of_buffer(&buffer)),
            Binding::Object(boxed) if self.func.ty(tensor).as_tensor().is_some() => {
                Ok(self.payload(boxed))
            }
            Binding::Numeric(numeric) if let Some(scalar) = numeric.as_uniform() => {
                let buffer = Buffer {
                    element: numeric.element,
                    address: self.clif.scratch_array(&[scalar]).into(),
                    owner: Owner::Nobody,
                    extents: Scalars::new(),
                };
                Ok(self.view_of_buffer(&buffer))
            }
            _ => Err(self.misused(tensor)),
        }
    }

    fn argument(&mut self, id: OpId, argument: Argument) -> Result<Scalar> {
        let operands = self.func.operands(id);
        match argument {
            Argument::Index(position) => self.scalar(operands[position]),
            Argument::Object(position) => Ok(self.object(operands[position])?.into()),
            Argument::View(position) => match operands.get(position) {
                Some(&operand) => self.view_of_tensor(operand),
                None => Ok(Scalar::ZERO),
            },
            Argument::Number(number) => Ok(number.into()),
            Argument::Element(element) => Ok((element as usize).into()),
            Argument::Address(symbol) => Ok(self.clif.symbol_address(symbol).into()),
            Argument::ResultType => self.result_types(id),
        }
    }

    /// Calls the routine that fits a value, with that value and at most one more argument.
    fn call_on_value(
        &mut self,
        id: OpId,
        overloads: Overloads,
        value: Value,
        extra: Option<Scalar>,
    ) -> Result<ir::Value> {
        let (routine, first) = match self.func.ty(value).rank() {
            Some(_) => (overloads.on_tensor, self.view_of_tensor(value)?),
            None => (overloads.on_object, self.object(value)?.into()),
        };
        let arguments: Scalars = std::iter::once(first).chain(extra).collect();
        let returned = self.call_checked(id, routine, &arguments);
        // An op may pass any number of values, so their views must not add up on the stack.
        self.clif.free_scratch();
        Ok(returned)
    }

    /// Gives the words of a value as the run-time type at an address, or fails if it has another.
    fn convert(&mut self, id: OpId, value: Value, to: Scalar) -> Result<ir::Value> {
        let convert = Overloads {
            on_tensor: routines::convert_tensor(),
            on_object: routines::convert_object(),
        };
        self.call_on_value(id, convert, value, Some(to))
    }

    /// The address of the run-time types of an op's results.
    fn result_types(&mut self, id: OpId) -> Result<Scalar> {
        let types = runtime_types::of_values(self.func, self.func.results(id), self.func.loc(id))?;
        Ok(self.types_address(types))
    }

    fn types_address(&mut self, types: Vec<RuntimeType>) -> Scalar {
        let symbol = self.program.add_types(types);
        self.clif.symbol_address(symbol).into()
    }

    /// Reads a word of the object that is an op's first operand.
    fn field_of_operand(&mut self, id: OpId, offset: usize) -> Result<ir::Value> {
        let [object] = self.operands(id);
        let object = self.object(object)?;
        Ok(self.clif.read_word(object, offset))
    }
}

/// Whether every scalar or buffer of one type also has another of the same rank.
fn implies(from: &Type, to: &Type) -> bool {
    let (Some(from), Some(to)) = (from.as_shaped(), to.as_shaped()) else {
        return false;
    };
    let mut extents = static_extents(from).zip(static_extents(to));
    from.element() == to.element() && extents.all(|(own, due)| due.is_none() || own == due)
}
