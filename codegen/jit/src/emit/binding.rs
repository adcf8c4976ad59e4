//! What each value of the IR is in native code, and how it crosses an edge or comes out of words.

use cranelift_codegen::ir::{self, Block, types};
use smallvec::SmallVec;
use tenon_ir::{Dense, Diagnostic, ElementType, Elementwise, Op, OpId, TensorType, Type, Value};
use tenon_runtime::exec::layout;

use super::{Emitter, Result};
use crate::clif::{Data, Registers, Word, scalar_type};
use crate::family::ALWAYS_ALIGNED;

#[derive(Clone)]
pub(super) enum Binding {
    Data(Data),
    /// Two floats whose product its one user may fuse with an addition.
    Product(Box<[Data; 2]>),
    Buffer(Buffer),
    /// The address of a counted block.
    Object(ir::Value),
}

#[derive(Clone)]
pub(super) struct Buffer {
    pub element: ElementType,
    pub address: Word,
    pub owner: Owner,
    pub extents: SmallVec<[Word; 4]>,
}

#[derive(Clone, Copy)]
pub(super) enum Owner {
    /// The memory is a frame's, or is lent to an outlined region.
    Nobody,
    /// The memory outlives the run.
    Lasting,
    /// A block, or null for nobody.
    Held(ir::Value),
}

impl From<Data> for Binding {
    fn from(data: Data) -> Self {
        Self::Data(data)
    }
}

impl From<Buffer> for Binding {
    fn from(buffer: Buffer) -> Self {
        Self::Buffer(buffer)
    }
}

impl<'a> Emitter<'a> {
    pub(super) fn bind(&mut self, value: Value, binding: impl Into<Binding>) {
        self.bindings.insert(value, binding.into());
    }

    /// Binds the one result of an op.
    pub(super) fn define(&mut self, id: OpId, binding: impl Into<Binding>) -> Result<()> {
        self.bind(self.func.results(id)[0], binding);
        Ok(())
    }

    pub(super) fn bind_index(&mut self, value: Value, word: impl Into<Word>) {
        self.bind(value, Data::uniform(ElementType::I64, word));
    }

    pub(super) fn binding(&mut self, value: Value) -> Result<Binding> {
        let words = self.builder.words();
        if let Some(binding) = self
            .bindings
            .get(&value)
            .cloned()
            .or_else(|| self.parked.get(&mut self.builder, words, value))
        {
            return Ok(binding);
        }
        match (self.func.producer(value), self.func.ty(value)) {
            (Some((Op::Constant { value: constant }, _)), ty) if ty.is_scalar() => {
                Ok(Data::uniform(constant.element(), Word::Known(constant.bits(0) as i64)).into())
            }
            (Some((Op::Constant { value: constant }, _)), Type::Buffer(_))
                if !constant.is_splat() =>
            {
                self.constant_buffer(value, constant).map(Into::into)
            }
            (Some((Op::View, operands)), _) => self.view_of(operands).map(Into::into),
            _ => Err(self.misplaced(value)),
        }
    }

    pub(super) fn data(&mut self, value: Value) -> Result<Data> {
        match self.binding(value)? {
            Binding::Data(data) => Ok(data),
            Binding::Product(factors) => {
                Ok(self.builder.map(Elementwise::Mul, &factors.each_ref()))
            }
            _ => Err(self.misplaced(value)),
        }
    }

    pub(super) fn word(&mut self, value: Value) -> Result<Word> {
        self.data(value)?.as_uniform().ok_or_else(|| self.misplaced(value))
    }

    pub(super) fn words(&mut self, values: &[Value]) -> Result<SmallVec<[Word; 4]>> {
        values.iter().map(|&value| self.word(value)).collect()
    }

    pub(super) fn condition(&mut self, value: Value) -> Result<ir::Value> {
        self.word(value).map(|word| self.builder.hold(word, ElementType::Bool))
    }

    pub(super) fn buffer(&mut self, value: Value) -> Result<Buffer> {
        if let Binding::Buffer(buffer) = self.binding(value)? {
            Ok(buffer)
        } else {
            Err(self.misplaced(value))
        }
    }

    pub(super) fn object(&mut self, value: Value) -> Result<ir::Value> {
        if let Binding::Object(object) = self.binding(value)? {
            Ok(object)
        } else {
            Err(self.misplaced(value))
        }
    }

    pub(super) fn owner_word(&mut self, owner: Owner) -> Word {
        match owner {
            Owner::Nobody => Word::Known(0),
            Owner::Lasting => self
                .builder
                .read(types::I64, self.builder.context(), layout::CONTEXT_STATIC_OWNER)
                .into(),
            Owner::Held(block) => block.into(),
        }
    }

    /// The registers that take `values` over an edge to `targets`.
    pub(super) fn send(&mut self, values: &[Value], targets: &[Value]) -> Result<Registers> {
        let mut registers = Registers::new();
        for (&value, &target) in values.iter().zip(targets) {
            match self.func.ty(target) {
                Type::Buffer(shaped) => {
                    let Buffer { address, owner, extents, .. } = self.buffer(value)?;
                    let dynamic = extents
                        .into_iter()
                        .zip(static_extents(shaped))
                        .filter(|(_, known)| known.is_none());
                    let words = [address, self.owner_word(owner)]
                        .into_iter()
                        .chain(dynamic.map(|pair| pair.0));
                    registers.extend(words.map(|word| self.builder.index(word)));
                }
                ty if ty.is_scalar() || self.is_vector(target) => {
                    let data = self.data(value)?;
                    registers.extend(self.builder.send(&data, !ty.is_scalar()));
                }
                _ => registers.push(self.object(value)?),
            }
        }
        Ok(registers)
    }

    /// Binds `targets` to new parameters of a block, which take what [`Self::send`] gives.
    pub(super) fn receive(&mut self, block: Block, targets: &[Value]) {
        for &target in targets {
            let mut next = || self.builder.add_parameter(block, types::I64);
            let binding = match self.func.ty(target) {
                Type::Buffer(shaped) => {
                    let address = next().into();
                    let owner = Owner::Held(next());
                    let extents = static_extents(shaped)
                        .map(|known| known.unwrap_or_else(|| next().into()))
                        .collect();
                    Buffer { element: shaped.element(), address, owner, extents }.into()
                }
                Type::Vector(element) => self.builder.receive(block, *element, true).into(),
                Type::Tensor(scalar) if scalar.rank() == Some(0) => {
                    self.builder.receive(block, scalar.element(), false).into()
                }
                _ => Binding::Object(next()),
            };
            self.bind(target, binding);
        }
    }

    /// Binds values to the words that the runtime has put at an address.
    pub(super) fn bind_words(&mut self, values: &[Value], address: ir::Value) {
        let mut offset = 0;
        for &value in values {
            let binding;
            (binding, offset) = self.read_words(self.func.ty(value), address, offset);
            self.bind(value, binding);
        }
    }

    /// The value whose words start at an offset, and the offset after them.
    pub(super) fn read_words(
        &mut self,
        ty: &Type,
        address: ir::Value,
        offset: usize,
    ) -> (Binding, usize) {
        let mut read = |ty, index: usize| self.builder.read(ty, address, offset + 8 * index);
        match ty {
            Type::Buffer(shaped) => {
                let address = read(types::I64, 0).into();
                let owner = Owner::Held(read(types::I64, 1));
                let extent = |(known, index): (Option<Word>, _)| {
                    known.unwrap_or_else(|| read(types::I64, index).into())
                };
                let extents: SmallVec<_> = static_extents(shaped).zip(2..).map(extent).collect();
                let end = offset + 8 * (2 + extents.len());
                (Buffer { element: shaped.element(), address, owner, extents }.into(), end)
            }
            Type::Tensor(scalar) if ty.is_scalar() => (
                Data::uniform(scalar.element(), read(scalar_type(scalar.element()), 0)).into(),
                offset + 8,
            ),
            _ => (Binding::Object(read(types::I64, 0)), offset + 8),
        }
    }

    /// The constant that a buffer is or is a view of, and the position in it where the buffer
    /// starts.
    pub(super) fn constant_behind(&self, mut buffer: Value) -> Option<(&'a Dense, i64)> {
        let mut position = 0i64;
        while let (Op::View, &[source, offset, ..]) = self.func.producer(buffer)? {
            (buffer, position) = (source, position.checked_add(self.func.constant_int(offset)?)?);
        }
        Some((self.func.constant(buffer)?, position))
    }

    /// Whether a buffer is read only by loads, copies and library kernels, which need no alignment.
    fn may_be_misaligned(&self, buffer: Value) -> bool {
        let mut pending = vec![buffer];
        while let Some(buffer) = pending.pop() {
            for user in self.func.uses(buffer) {
                match self.func.op(user.op) {
                    Op::View | Op::Advance => pending.extend(self.func.results(user.op)),
                    Op::Load | Op::Copy | Op::Dim { .. } | Op::LibraryCall { .. } => {}
                    _ => return false,
                }
            }
        }
        true
    }

    fn constant_buffer(&mut self, value: Value, constant: &Dense) -> Result<Buffer> {
        let must_align = constant.len() * constant.element().size() <= ALWAYS_ALIGNED
            || !self.may_be_misaligned(value);
        let no_memory = || {
            Diagnostic::new(self.func.own_loc(), format!("out of memory for a {}", constant.ty()))
        };
        Ok(Buffer {
            element: constant.element(),
            address: self
                .program
                .constant_address(constant, must_align)
                .ok_or_else(no_memory)?
                .into(),
            owner: Owner::Lasting,
            extents: constant.shape().iter().copied().map(Word::Known).collect(),
        })
    }

    pub(super) fn misplaced(&self, value: Value) -> Diagnostic {
        let loc = self.func.def(value).map_or(self.func.own_loc(), |id| self.func.loc(id));
        Diagnostic::new(
            loc,
            format!("cannot compile this use of a value of type {}", self.func.ty(value)),
        )
    }
}

pub(super) fn static_extents(shaped: &TensorType) -> impl Iterator<Item = Option<Word>> {
    shaped.dims().into_iter().flatten().map(|dim| dim.as_static().map(Word::Known))
}
