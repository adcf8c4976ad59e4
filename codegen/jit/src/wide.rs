//! Walks the ops of a `loop.wide`, and builds them as one function of the [`x86`](crate::x86) back
//! end.
//!
//! The function takes an *environment*, which is an array of words. Its caller fills in what the
//! region reads from outside, and finds the region's results there afterwards. Like any other, the
//! function returns 0 or the number of the site at which it failed.

mod arithmetic;
mod control;
mod loops;
mod memory;
mod reductions;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use tenon_ir::ops::loops::WideIsa;
use tenon_ir::{Diagnostic, ElementType, Func, Op, OpId, Region, Type, Value};

use crate::clif::WORD_BYTES;
use crate::sites::Sites;
use crate::x86::{self, Builder, Reg, Shape, Simd, Vector, Word};

type Result<T> = std::result::Result<T, Diagnostic>;

/// What a word of the environment is for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Slot {
    /// A scalar from outside, an integer being extended to the whole word, or a buffer's address.
    Capture(Value),
    /// The address that `loop.slot` counts from.
    Frame,
    /// The run's context.
    Context,
    /// The function writes the result of this position here.
    Result(usize),
    /// Here it gathers the values that a failed check shows.
    Detail(OpId, usize),
}

pub(crate) struct WideFunction {
    pub code: x86::Function,
    pub environment: Vec<Slot>,
    pub sites: Sites,
}

/// Builds the region of a `loop.wide`.
pub(crate) fn emit(func: &Func, region: Region, isa: WideIsa) -> Result<WideFunction> {
    let mut emitter = Emitter {
        func,
        code: Builder::new(isa),
        bindings: FxHashMap::default(),
        environment: IndexSet::default(),
        sites: Sites::default(),
        stage: None,
    };
    for (position, &value) in emitter.region(region)?.iter().enumerate() {
        let place = emitter.place_of(Slot::Result(position));
        emitter.store_scalar(value, &place);
    }
    let Emitter { code, environment, sites, .. } = emitter;
    Ok(WideFunction { code: code.finish(), environment: environment.into_iter().collect(), sites })
}

/// The registers of one vector of the IR, in the order of its lanes.
type Parts = SmallVec<[Vector; 4]>;

/// What a value of the IR is in the function.
#[derive(Clone)]
enum Binding {
    /// An integer, a boolean, or the address of a buffer.
    Word(Word),
    Float(Vector),
    Vector(Parts),
}

/// One stage of a vector loop.
#[derive(Clone, Copy)]
struct Stage {
    number: usize,
    /// That of each part.
    shape: Shape,
    parts: usize,
    /// In a masked tail, how many lanes have an index.
    active_count: Option<Reg>,
    /// The last stage runs whatever the loop's condition is, and so may assume nothing.
    is_last: bool,
}

struct Emitter<'a> {
    func: &'a Func,
    code: Builder,
    /// Only of what the region computes. A constant or a capture is made again at each use.
    bindings: FxHashMap<Value, Binding>,
    environment: IndexSet<Slot, FxBuildHasher>,
    sites: Sites,
    /// Inside a vector loop, the stage that is being emitted.
    stage: Option<Stage>,
}

impl<'a> Emitter<'a> {
    /// Emits the ops of a region, and gives what it yields.
    fn region(&mut self, region: Region) -> Result<&'a [Value]> {
        for id in self.func.ops(region) {
            self.op(id)?;
        }
        Ok(self.func.yielded(region).expect("no op of a wide region fails for certain"))
    }

    fn op(&mut self, id: OpId) -> Result<()> {
        let operands = self.func.operands(id);
        let binding = match *self.func.op(id) {
            Op::Constant { .. } | Op::Yield => return Ok(()),
            Op::If => return self.if_op(id),
            Op::For { ref combine, vector, ref schedule, vectorize: _ } => {
                return self.for_op(id, combine, vector, schedule);
            }
            Op::Check { ref message } => {
                self.check_op(id, message);
                return Ok(());
            }
            Op::Store => {
                self.store_op(operands);
                return Ok(());
            }

            Op::Map(function) => self.map_op(function, operands),
            Op::Cast { .. } if self.func.is_widened_by_its_user(self.func.results(id)[0]) => {
                self.binding(operands[0])
            }
            Op::Cast { to } => self.cast_op(operands[0], to),
            Op::Bitcast { to } => self.bitcast_op(operands[0], to),
            Op::Select => self.select_op(operands),
            Op::Fma => self.lanewise_op(operands, |simd, x| simd.multiply_add(x[0], x[1], x[2])),
            Op::Ldexp => self.lanewise_op(operands, |simd, x| simd.ldexp(x[0], x[1])),
            Op::Splat => Binding::Vector(self.parts(operands[0])),
            Op::Lanes => self.lanes_op(id),
            Op::AssumeNotNan => self.assume_not_nan_op(operands[0]),

            Op::Slot { offset } => self.slot_op(id, offset)?,
            Op::View | Op::Advance => Binding::Word(self.element_place(operands[0], operands[1])),
            Op::Load => self.load_op(id),
            ref other => unreachable!("the verifier keeps '{}' out of a wide region", other.name()),
        };
        self.bindings.insert(self.func.results(id)[0], binding);
        Ok(())
    }

    fn binding(&mut self, value: Value) -> Binding {
        if let Some(binding) = self.bindings.get(&value) {
            return binding.clone();
        }
        let element = self.element_of(value);
        let is_scalar = self.func.ty(value).is_scalar();
        if is_scalar && let Some(constant) = self.func.constant(value) {
            return self.scalar_constant(element, constant.bits(0));
        }
        let offset = self.offset_of(Slot::Capture(value));
        if is_scalar && element.is_float() {
            Binding::Float(self.code.float_argument(element, offset))
        } else {
            Binding::Word(self.code.word_argument(offset))
        }
    }

    fn scalar_constant(&mut self, element: ElementType, bits: u64) -> Binding {
        if element.is_float() {
            Binding::Float(self.code.simd(Shape::SCALAR).constant_bits(element, bits))
        } else {
            Binding::Word(self.code.wrap((bits as i64).into(), element))
        }
    }

    /// An integer or a boolean scalar, or the address of a buffer.
    fn word(&mut self, value: Value) -> Word {
        match self.binding(value) {
            Binding::Word(word) => word,
            Binding::Float(_) | Binding::Vector(_) => {
                unreachable!("the verifier has seen its type")
            }
        }
    }

    /// A value with all the lanes of the stage. A scalar is the same in each.
    fn parts(&mut self, value: Value) -> Parts {
        let element = self.element_of(value);
        let splat = if let Some(constant) = self.func.constant(value) {
            self.simd().constant_bits(element, constant.bits(0))
        } else {
            match self.binding(value) {
                Binding::Vector(parts) => return parts,
                Binding::Float(scalar) => self.simd().broadcast(scalar),
                Binding::Word(word) => self.simd().splat_word(element, &word),
            }
        };
        Parts::from_elem(splat, self.stage().parts)
    }

    fn stage(&self) -> Stage {
        self.stage.expect("the verifier keeps vectors inside vector loops")
    }

    /// Builds instructions on one part of a vector of the stage.
    fn simd(&mut self) -> Simd<'_> {
        let shape = self.stage().shape;
        self.code.simd(shape)
    }

    /// In a masked tail, the mask of the lanes that have an index.
    fn active(&mut self) -> Option<Vector> {
        let count = self.stage().active_count?;
        Some(self.simd().first_lanes(&count.into()))
    }

    fn offset_of(&mut self, slot: Slot) -> usize {
        let (number, _) = self.environment.insert_full(slot);
        number * WORD_BYTES
    }

    /// The address of a word of the environment.
    fn place_of(&mut self, slot: Slot) -> Word {
        let offset = self.offset_of(slot);
        self.code.environment(offset)
    }

    /// What the caller has put in a word of the environment.
    fn passed(&mut self, slot: Slot) -> Word {
        let offset = self.offset_of(slot);
        self.code.word_argument(offset)
    }

    fn element_of(&self, value: Value) -> ElementType {
        self.func.ty(value).element().expect("the verifier has seen that it has elements")
    }

    fn is_vector(&self, value: Value) -> bool {
        matches!(self.func.ty(value), Type::Vector(_))
    }
}
