//! Regions that run on the wide vectors of x86, and what they may hold.

use std::fmt;

use super::iteration::runs_in_place;
use crate::builder::{Error, Result};
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, attributes,
    only_in_place,
};
use crate::ops::fields::Field;
use crate::ops::operands::Operands;
use crate::ops::site::Site;
use crate::{Attr, ElementType, Elementwise, Func, Level, Op, OpId, Type, Value, ensure};

/// Runs its region once, as if its ops stood in its place, and gives the scalars that it yields.
///
/// The region compiles to a function of its own, with the vectors of `isa`. Cranelift cannot
/// express those, so another emitter takes it, which refuses each op that has an [`Obstacle`].
pub static WIDE: Definition = Definition {
    name: "loop.wide",
    signature: "() -> scalars..",
    levels: Level::Loop..=Level::Loop,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Flows,
    typing: Typing::Verifier(wide),
};

fn wide(site: &Site) -> Result<()> {
    attributes!(&Op::Wide { isa } = site.op());
    runs_in_place(site)?;
    ensure!(site.results().iter().all(|&result| site.ty(result).is_scalar()), "gives only scalars");
    let ops = site.func.walk(site.region()?);
    ensure!(ops.len() <= WideIsa::MAX_OPS, "holds more than {} ops", WideIsa::MAX_OPS);
    for id in ops {
        if let Some(obstacle) = isa.obstacle(site.func, id) {
            return Err(Error::invalid(format!("cannot be compiled: {obstacle}")));
        }
    }
    Ok(())
}

/// `a * b + c`, rounded once.
pub static FMA: Definition = Definition {
    name: "loop.fma",
    signature: "(a, b, c) -> scalar or vector",
    levels: Level::Loop..=Level::Loop,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(on_floats::<3>),
};

/// `x * 2^floor(exponent)`, rounded once.
pub static LDEXP: Definition = Definition {
    name: "loop.ldexp",
    signature: "(x, exponent) -> scalar or vector",
    levels: Level::Loop..=Level::Loop,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(on_floats::<2>),
};

fn on_floats<const N: usize>(site: &Site) -> Result<()> {
    let result = site.result()?;
    let element = site.number(result, "its result")?;
    ensure!(Elementwise::Sqrt.accepts(element), "is not defined for {element}");
    for &operand in site.exactly::<N>()? {
        site.has_type(operand, site.ty(result), "an operand")?;
    }
    ensure!(enclosing_isa(site).is_some(), "must be inside a 'loop.wide'");
    Ok(())
}

/// That of the `loop.wide` around an op.
pub(super) fn enclosing_isa(site: &Site) -> Option<WideIsa> {
    site.ancestors().find_map(|op| if let Op::Wide { isa } = op { Some(*isa) } else { None })
}

/// The instructions of a `loop.wide`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WideIsa {
    /// With FMA and F16C.
    Avx2,
    /// F, BW, DQ and VL.
    Avx512,
}

/// Why an op cannot stand in a `loop.wide`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    /// It is a call or holds references, which is Cranelift's job.
    Op(&'static str),
    /// It works on elements of less than a byte, on floats of one, or on strings.
    Element(ElementType),
    /// The runtime computes it.
    Routine(Elementwise, ElementType),
    /// No instruction computes it.
    Function(Elementwise, ElementType),
    /// No instruction casts from the first to the second.
    Cast(ElementType, ElementType),
    /// A vector has no lanes outside its vector loop.
    StrayVector,
}

impl WideIsa {
    /// The most ops in one region, which bounds the stack that its function takes.
    pub const MAX_OPS: usize = 1 << 14;

    fn name(self) -> &'static str {
        match self {
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
        }
    }

    /// The width of a vector register.
    pub fn register_bytes(self) -> usize {
        match self {
            Self::Avx2 => 32,
            Self::Avx512 => 64,
        }
    }

    /// How many of those there are.
    pub fn register_count(self) -> usize {
        match self {
            Self::Avx2 => 16,
            Self::Avx512 => 32,
        }
    }

    /// What keeps an op out of a region, whatever its own regions hold.
    pub fn obstacle(self, func: &Func, id: OpId) -> Option<Obstacle> {
        let op = func.op(id);
        let operands = func.operands(id);
        let results = func.results(id);
        let source = operands.first().and_then(|&operand| func.ty(operand).element());
        let own = match (op, source) {
            (&Op::Map(function), Some(element)) => self.function_obstacle(function, element),
            (&Op::Cast { to }, Some(from)) => {
                (!self.casts(from, to)).then_some(Obstacle::Cast(from, to))
            }
            (Op::If, _) if results.iter().all(|&result| func.ty(result).is_scalar()) => None,
            (Op::Ldexp, _) if self == Self::Avx512 => None,
            (Op::For { combine, vector, .. }, _) => self.loop_obstacle(func, id, combine, *vector),
            (
                Op::Constant { .. }
                | Op::Yield
                | Op::Check { .. }
                | Op::Bitcast { .. }
                | Op::Select
                | Op::Fma
                | Op::Splat
                | Op::Lanes
                | Op::AssumeNotNan
                | Op::Slot { .. }
                | Op::View
                | Op::Advance
                | Op::Load
                | Op::Store,
                _,
            ) => None,
            _ => return Some(Obstacle::Op(op.definition().name)),
        };

        let mut has_vectors = false;
        for &value in operands.iter().chain(results) {
            let ty = func.ty(value);
            has_vectors |= is_vector(func, value);
            let is_plain = ty.is_scalar() || matches!(ty, Type::Vector(_) | Type::Buffer(_));
            match ty.element().filter(|_| is_plain) {
                Some(element) if has_lanes(element) => {}
                Some(element) => return Some(Obstacle::Element(element)),
                None => return Some(Obstacle::Op(op.definition().name)),
            }
        }
        if has_vectors && !is_in_vector_loop(func, id) {
            return Some(Obstacle::StrayVector);
        }
        own
    }

    /// Whether each load and store of a vector loop can leave lanes out under a mask.
    pub fn can_mask(self, func: &Func, vector_loop: OpId) -> bool {
        let mut ops = func.regions(vector_loop).iter().flat_map(|&body| func.walk(body));
        ops.all(|id| match (func.op(id), func.operands(id)) {
            (Op::Load, &[buffer, _, stride]) | (Op::Store, &[_, buffer, _, stride]) => {
                // Masked moves of smaller elements came with AVX-512.
                let is_large = func.ty(buffer).element().is_some_and(|element| element.size() >= 4);
                func.constant_int(stride) == Some(1) && (is_large || self == Self::Avx512)
            }
            // A gather takes a mask, and a scatter does not.
            (Op::Store, &[x, ..]) => !is_vector(func, x),
            _ => true,
        })
    }

    fn loop_obstacle(
        self,
        func: &Func,
        id: OpId,
        combine: &[Elementwise],
        is_vector_loop: bool,
    ) -> Option<Obstacle> {
        if is_vector_loop && func.inputs(id).iter().any(|&input| is_vector(func, input)) {
            return Some(Obstacle::StrayVector);
        }
        let mut reductions = combine.iter().zip(func.results(id));
        reductions.find_map(|(&function, &result)| {
            self.function_obstacle(function, func.ty(result).element()?)
        })
    }

    fn function_obstacle(self, function: Elementwise, element: ElementType) -> Option<Obstacle> {
        if function.is_routine(element) {
            return Some(Obstacle::Routine(function, element));
        }
        let has_instruction = match function {
            Elementwise::Div | Elementwise::Rem => element.is_float(),
            Elementwise::Mul => element.size() > 1,
            Elementwise::Shr if element == ElementType::I64 => self == Self::Avx512,
            Elementwise::Shl | Elementwise::Shr => element.size() >= 4,
            _ => true,
        };
        (!has_instruction).then_some(Obstacle::Function(function, element))
    }

    fn casts(self, from: ElementType, to: ElementType) -> bool {
        use ElementType::{BF16, F16, F64, I32, I64, U32, U64};

        // On the way through `f32`, these would be rounded twice.
        let rounds_twice = matches!((from, to), (F64, F16 | BF16) | (I32 | U32 | I64 | U64, BF16));
        let is_large = |integer| matches!(integer, U32 | I64 | U64);
        let needs_avx512 = (is_large(from) && to.is_float()) || (from.is_float() && is_large(to));
        !rounds_twice && (self == Self::Avx512 || !needs_avx512)
    }
}

impl Func {
    /// The size of the widest element that a vector loop holds in its lanes, by which a `loop.wide`
    /// divides its registers.
    #[doc(hidden)]
    pub fn widest_lane_bytes(&self, vector_loop: OpId) -> usize {
        let mut widest = 1;
        for id in self.regions(vector_loop).iter().flat_map(|&body| self.walk(body)) {
            let op = self.op(id);
            // What a loop yields goes into lanes even if it is a scalar.
            let is_term =
                *op == Op::Yield && self.parent_op(self.parent_region(id)) == Some(vector_loop);
            for &value in self.operands(id).iter().chain(self.results(id)) {
                if let Some(element) = self.ty(value).element()
                    && (is_term || is_vector(self, value))
                    && !self.is_widened_by_its_user(value)
                {
                    // A cast of a 16-bit float goes by way of `f32`.
                    let is_cast = matches!(op, Op::Cast { .. });
                    widest =
                        widest.max(if is_cast { element.compute_type() } else { element }.size());
                }
            }
        }
        widest
    }

    /// Whether a vector is a cast to 8 bytes that its one user does by itself, so that the rest of
    /// the loop keeps all its lanes. A store casts 4 bytes half by half, as for the result of an
    /// argmax. A gather extends each of its positions as it takes it.
    #[doc(hidden)]
    pub fn is_widened_by_its_user(&self, value: Value) -> bool {
        let (Some((Op::Cast { to }, &[source])), [only]) = (self.producer(value), self.uses(value))
        else {
            return false;
        };
        let &Type::Vector(from) = self.ty(source) else {
            return false;
        };
        match (self.op(only.op), self.operands(only.op)) {
            (Op::Store, &[stored, _, _, stride]) => {
                let is_widening = from.size() == 4 && to.size() == 8;
                is_widening && stored == value && self.constant_int(stride) == Some(1)
            }
            (Op::Load, [_, _]) => from.is_integer() && from.size() < to.size(),
            _ => false,
        }
    }

    /// Whether an op gathers bytes from a table that has one for each value of its positions, which
    /// are unsigned bytes. A wide region does that by shuffles.
    #[doc(hidden)]
    pub fn is_byte_look_up(&self, id: OpId) -> bool {
        use ElementType::{I8, U8};

        let (Op::Load, &[table, positions]) = (self.op(id), self.operands(id)) else {
            return false;
        };
        let (Some((_, &[bytes])), Type::Buffer(table)) = (self.producer(positions), self.ty(table))
        else {
            return false;
        };
        self.is_widened_by_its_user(positions)
            && *self.ty(bytes) == Type::Vector(U8)
            && matches!(table.element(), I8 | U8)
            && table.static_count() > Some(u8::MAX.into())
    }
}

/// Whether a type fills whole bytes, and is no float of 8 bits.
fn has_lanes(element: ElementType) -> bool {
    let least_bits = if element.is_float() { 16 } else { 8 };
    // A constant string cannot be an immediate, since its handle differs from process to process.
    let is_number = element != ElementType::Str;
    element == ElementType::Bool || is_number && element.bits() >= least_bits
}

fn is_vector(func: &Func, value: Value) -> bool {
    matches!(func.ty(value), Type::Vector(_))
}

fn is_in_vector_loop(func: &Func, id: OpId) -> bool {
    func.ancestors(id).any(|around| matches!(func.op(around), Op::For { vector: true, .. }))
}

impl fmt::Display for WideIsa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Op(name) => write!(f, "it holds a '{name}'"),
            Self::Element(element) => write!(f, "no instruction takes {element}"),
            Self::Routine(function, element) => {
                write!(f, "it calls the runtime for {} of {element}", function.mnemonic())
            }
            Self::Function(function, element) => {
                write!(f, "no vector instruction gives {} of {element}", function.mnemonic())
            }
            Self::Cast(from, to) => write!(f, "no vector instruction casts {from} to {to}"),
            Self::StrayVector => f.write_str("a vector comes from outside its vector loop"),
        }
    }
}

impl Field for WideIsa {
    const EXPECTED: &str = "\"avx2\" or \"avx512\"";

    fn to_attr(&self) -> Option<Attr> {
        Some(self.name().into())
    }

    fn from_attr(attr: Option<&Attr>) -> Option<Self> {
        let name = attr?.as_str()?;
        [Self::Avx2, Self::Avx512].into_iter().find(|isa| isa.name() == name)
    }
}
