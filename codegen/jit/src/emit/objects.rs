//! The ops that are one call of a routine: lists, optionals, changes of type, results, dispatches.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, types};
use tenon_ir::{Diagnostic, ElementType, Isolated, Loc, Op, OpId, TensorType, Type, Value};
use tenon_runtime::exec::routines::{self, Routine};
use tenon_runtime::exec::{RuntimeType, layout};

use super::binding::{Binding, Buffer, Owner, static_extents};
use super::{Emitter, Result};
use crate::clif::{Data, Word};

/// How an operand or an attribute reaches a routine.
enum Pass {
    /// The operand at this position: an index or an object.
    Plain(usize),
    /// The operand at this position as a view, or null if the op has none there.
    View(usize),
    Number(usize),
    /// What the result must be. The routine then returns words.
    Pattern,
}

impl Emitter<'_> {
    pub(super) fn object_op(&mut self, id: OpId) -> Result<()> {
        use Pass::{Number, Pattern, Plain, View};
        let (routine, passed): (Routine, &[Pass]) = match *self.func.op(id) {
            Op::Widen { .. } | Op::Narrow { .. } => return self.convert_op(id),
            Op::Random { seed } => return self.random_op(id, seed),
            Op::ListLength | Op::OptionalIsSome | Op::OptionalGet => return self.field_op(id),
            Op::OptionalSome => return self.some_op(id),
            Op::OptionalNone { .. } => (routines::optional(), &[Number(0)]),
            Op::NonZero => (routines::nonzero(), &[View(0), Pattern]),
            Op::ListNew { element } => (
                routines::list_new(),
                &[
                    Number(element.map_or(usize::MAX, |element| element as usize)),
                    Plain(0),
                    View(1),
                ],
            ),
            Op::ListFromTensor => (routines::list_from_tensor(), &[View(0), View(1)]),
            Op::ListDim { axis } => (routines::list_dim(), &[Plain(0), Number(axis)]),
            Op::ListIsWritten => (routines::list_is_written(), &[Plain(0), Plain(1)]),
            Op::ListGet { element } => (
                routines::list_get(),
                &[Plain(0), Plain(1), View(2), Number(element as usize), Pattern],
            ),
            Op::ListSet => (routines::list_set(), &[Plain(0), Plain(1), View(2)]),
            Op::ListInsert => (routines::list_insert(), &[Plain(0), Plain(1), View(2)]),
            Op::ListErase => (routines::list_erase(), &[Plain(0), Plain(1)]),
            Op::ListResize => (routines::list_resize(), &[Plain(0), Plain(1)]),
            Op::ListStack { element } => {
                (routines::list_stack(), &[Plain(0), View(1), Number(element as usize), Pattern])
            }
            Op::ListConcat { element, axis } => (
                routines::list_concat(),
                &[Plain(0), Number(axis), View(1), Number(element as usize), Pattern],
            ),
            _ => return Err(self.unsupported(id, "it has not been lowered to loops")),
        };
        let words = passed.iter().map(|pass| self.pass(id, pass)).collect::<Result<Vec<_>>>()?;
        let returned = self.call(id, routine, &words);
        let results = self.func.results(id);
        if matches!(self.func.ty(results[0]), Type::List(_) | Type::Optional(_)) {
            return self.define(id, Binding::Object(returned));
        }
        self.bind_words(results, returned);
        Ok(())
    }

    /// Hands over one operand of a `func.return`.
    pub(super) fn return_value(&mut self, id: OpId, position: usize) -> Result<()> {
        self.builder.free_scratch();
        let left = &self.func.operands(id)[position..];
        let (routine, word) =
            self.tensor_or_object(left[0], routines::return_tensor(), routines::return_object())?;
        self.call(id, routine, &[word, left.len().into()]);
        Ok(())
    }

    pub(super) fn dispatch_op(&mut self, id: OpId, body: &Isolated) -> Result<()> {
        for &operand in self.func.operands(id) {
            let (routine, word) =
                self.tensor_or_object(operand, routines::pass_tensor(), routines::pass_object())?;
            self.call(id, routine, &[word]);
            self.builder.free_scratch();
        }
        let site = self.program.dispatch_site(body);
        let results = self.func.results(id);
        let patterns = self.result_patterns(id)?;
        // An error from within names its own node.
        let words = self.call_at(
            &Loc::default(),
            routines::dispatch(),
            &[site.into(), patterns, results.len().into()],
        );
        self.bind_words(results, words);
        Ok(())
    }

    /// The address of a view of a buffer, in scratch memory.
    pub(super) fn describe(&mut self, buffer: &Buffer) -> Word {
        let extents = self.builder.spill_words(&buffer.extents);
        let fields = [
            (layout::VIEW_DATA, buffer.address),
            (layout::VIEW_OWNER, self.owner_word(buffer.owner)),
            (layout::VIEW_EXTENTS, extents.into()),
            (layout::VIEW_RANK, buffer.extents.len().into()),
            (layout::VIEW_ELEMENT, (buffer.element as usize).into()),
        ];
        let view = self.builder.scratch(layout::VIEW_SIZE);
        for (offset, word) in fields {
            let value = self.builder.index(word);
            self.builder.write(value, view, offset);
        }
        view.into()
    }

    fn pass(&mut self, id: OpId, pass: &Pass) -> Result<Word> {
        let operands = self.func.operands(id);
        match *pass {
            Pass::Plain(position) if self.func.ty(operands[position]).is_scalar() => {
                self.word(operands[position])
            }
            Pass::Plain(position) => self.object(operands[position]).map(Word::Held),
            Pass::View(position) => {
                operands.get(position).map_or(Ok(Word::Known(0)), |&operand| self.view(operand))
            }
            Pass::Number(number) => Ok(number.into()),
            Pass::Pattern => self.result_patterns(id),
        }
    }

    /// The address of a view of a scalar, a buffer or a boxed tensor.
    fn view(&mut self, tensor: Value) -> Result<Word> {
        match self.binding(tensor)? {
            Binding::Buffer(buffer) => Ok(self.describe(&buffer)),
            Binding::Object(boxed) if self.func.ty(tensor).as_tensor().is_some() => {
                Ok(self.builder.offset(boxed.into(), layout::BLOCK_PAYLOAD as i64))
            }
            _ => {
                let scalar = self.data(tensor)?;
                let register = self.builder.send(&scalar, false);
                let address = self.builder.spill(&register).into();
                Ok(self.describe(&Buffer {
                    element: scalar.element,
                    address,
                    owner: Owner::Nobody,
                    extents: [][..].into(),
                }))
            }
        }
    }

    /// The one of two routines that takes a value of this kind, and what it is passed.
    fn tensor_or_object(
        &mut self,
        value: Value,
        for_tensor: Routine,
        for_object: Routine,
    ) -> Result<(Routine, Word)> {
        match self.func.ty(value).rank() {
            Some(_) => Ok((for_tensor, self.view(value)?)),
            None => Ok((for_object, self.object(value)?.into())),
        }
    }

    fn result_patterns(&mut self, id: OpId) -> Result<Word> {
        let patterns = self
            .func
            .results(id)
            .iter()
            .map(|&result| pattern(self.func.ty(result), self.func.loc(id)));
        Ok(self.program.patterns_address(patterns.collect::<Result<_>>()?).into())
    }

    fn convert_op(&mut self, id: OpId) -> Result<()> {
        let operand = self.func.operands(id)[0];
        let results = self.func.results(id);
        let from = self.func.ty(operand);
        let to = self.func.ty(results[0]);
        let is_certain = matches!(self.func.op(id), Op::Widen { .. }) || is_implied(from, to);
        if is_certain && from.rank() == to.rank() {
            let binding =
                if from.is_scalar() { self.data(operand)?.into() } else { self.binding(operand)? };
            self.retain(&binding);
            return self.define(id, binding);
        }
        let patterns = self.result_patterns(id)?;
        let words = self.convert(id, operand, patterns)?;
        self.bind_words(results, words);
        Ok(())
    }

    fn convert(&mut self, id: OpId, value: Value, pattern: Word) -> Result<ir::Value> {
        let (routine, word) =
            self.tensor_or_object(value, routines::convert_tensor(), routines::convert_object())?;
        Ok(self.call(id, routine, &[word, pattern]))
    }

    fn some_op(&mut self, id: OpId) -> Result<()> {
        let any = self.program.patterns_address([RuntimeType::Any].into());
        let words = self.convert(id, self.func.operands(id)[0], any.into())?;
        let inner = self.builder.read(types::I64, words, 0);
        let optional = self.call(id, routines::optional(), &[inner.into()]);
        self.define(id, Binding::Object(optional))
    }

    /// The ops that start by reading one field of an object.
    fn field_op(&mut self, id: OpId) -> Result<()> {
        let op = self.func.op(id);
        let object = self.object(self.func.operands(id)[0])?;
        if *op == Op::ListLength {
            let length = self.builder.read(types::I64, object, layout::LIST_LENGTH);
            return self.define(id, Data::uniform(ElementType::I64, length));
        }
        let inner = self.builder.read(types::I64, object, layout::BLOCK_PAYLOAD);
        if *op == Op::OptionalIsSome {
            let is_some = self.builder.ins().icmp_imm_u(IntCC::NotEqual, inner, 0);
            return self.define(id, Data::uniform(ElementType::Bool, is_some));
        }
        let is_none = self.builder.ins().icmp_imm_u(IntCC::Equal, inner, 0);
        self.fail_if(id, is_none.into(), "the optional holds no value");
        let pattern = self.result_patterns(id)?;
        let words = self.call(id, routines::convert_object(), &[inner.into(), pattern]);
        self.bind_words(self.func.results(id), words);
        Ok(())
    }

    fn random_op(&mut self, id: OpId, seed: Option<i64>) -> Result<()> {
        let words = [usize::from(seed.is_some()).into(), Word::Known(seed.unwrap_or(0))];
        let bits = self.builder.call(routines::random(), &words);
        self.define(id, Data::uniform(ElementType::U64, bits))
    }
}

/// Whether every scalar or buffer of one type has another.
fn is_implied(from: &Type, to: &Type) -> bool {
    let Some((from, to)) = from.as_shaped().zip(to.as_shaped()) else {
        return false;
    };
    from.element() == to.element()
        && static_extents(from)
            .zip(static_extents(to))
            .all(|(own, due)| due.is_none() || own == due)
}

/// A type as the runtime knows it.
pub(super) fn pattern(ty: &Type, loc: &Loc) -> Result<RuntimeType> {
    let shape = |shaped: &TensorType| {
        Some(shaped.dims()?.iter().map(|dim| dim.as_static().unwrap_or(-1)).collect())
    };
    Ok(match ty {
        Type::Any => RuntimeType::Any,
        Type::Tensor(shaped) if shaped.rank().is_none_or(|rank| rank == 0) => {
            RuntimeType::Tensor(shaped.element(), shape(shaped))
        }
        Type::Buffer(shaped) => RuntimeType::Tensor(shaped.element(), shape(shaped)),
        Type::List(list) => RuntimeType::List(list.element(), list.item().and_then(shape)),
        Type::Optional(inner) => RuntimeType::Optional(match &**inner {
            Type::Tensor(shaped) => RuntimeType::Tensor(shaped.element(), shape(shaped)).into(),
            inner => pattern(inner, loc)?.into(),
        }),
        _ => {
            return Err(Diagnostic::new(loc, format!("cannot compile a value of type {ty}")));
        }
    })
}
