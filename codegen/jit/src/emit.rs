//! Walks the ops of a function, and builds the native code of each.
//!
//! One [`Emitter`] builds each native function. The modules here add to it the ops of one family
//! each, and [`crate::clif`] picks the instructions.

mod arithmetic;
mod bindings;
mod buffers;
mod chunks;
mod control;
mod edges;
mod failure;
mod library;
mod list_rows;
mod loops;
mod objects;
mod outline;
mod ownership;
mod probe;
mod program;
mod runtime_types;
mod vector_loops;
mod wide_regions;

use cranelift_codegen::ir::{Block, InstBuilder, types};
use rustc_hash::FxHashMap;
use tenon_ir::{Diagnostic, Func, Level, Module, Op, OpId, Region, Type, Value, verify_func};
use tenon_runtime::exec::routines;
use tenon_runtime::target::Target;
use tenon_runtime::threads::Threads;

use self::bindings::Binding;
use self::chunks::SpillArea;
use self::objects::Argument;
use self::program::Program;
use crate::assemble;
use crate::clif::{ClifBuilder, ClifFunction, Scalar};
use crate::externals::Externals;
use crate::image::Image;
use crate::machine::{Backends, Machine, RegisterAllocation};
use crate::sites::Sites;

type Result<T> = std::result::Result<T, Diagnostic>;

/// How to emit. Neither option changes the code.
#[derive(Clone, Debug, Default)]
pub struct Options {
    listing: bool,
    threads: Threads,
}

impl Options {
    /// Keeps the text of each function, for [`Image::listings`].
    #[must_use]
    pub fn with_listing(self, listing: bool) -> Self {
        Self { listing, ..self }
    }

    /// Has Cranelift compile several functions at once on these threads.
    #[must_use]
    pub fn with_threads(self, threads: Threads) -> Self {
        Self { threads, ..self }
    }
}

/// Verifies a function of the `loop` level, and makes machine code of it. `module` gives the
/// numerics, and the functions that a `core.dispatch` calls.
pub fn emit(
    module: &Module,
    func: &Func,
    target: &Target,
    options: &Options,
) -> Result<(Image, Externals)> {
    let at_function = |message: String| Diagnostic::new(func.own_loc(), message);
    if func.level() != Level::Loop {
        return Err(at_function(format!(
            "cannot compile @{}: it is at the {} level, and code is made from the loop level",
            func.name(),
            func.level()
        )));
    }
    verify_func(module, func)?;

    let backends = Backends::new(target).map_err(at_function)?;
    let machine = Machine::new(*target, backends.with(RegisterAllocation::Backtracking));
    let mut program = Program::new(machine, module.numerics());
    let args = func.args(func.body());
    let arguments = runtime_types::of_values(func, args, func.own_loc())?;
    let mut emitter = Emitter::new(func, &mut program);
    emitter.bind_words(args, emitter.clif.environment());
    emitter.region_with_frame(func.body())?;
    let (entry, sites) = emitter.finish();
    let (functions, tables, externals) = program.finish(func.name(), entry);

    let mut listings = Vec::new();
    if options.listing {
        for function in &functions {
            listings.push(assemble::listing(&backends, function).map_err(at_function)?);
        }
    }
    let functions =
        assemble::assemble_all(&backends, functions, &options.threads).map_err(at_function)?;
    let image =
        Image { target: *target, functions, arguments, sites: sites.into(), tables, listings };
    Ok((image, externals))
}

/// Builds one native function.
struct Emitter<'a> {
    func: &'a Func,
    program: &'a mut Program,
    clif: ClifBuilder,
    bindings: FxHashMap<Value, Binding>,
    /// Those of the regions around here that hold chunks, the innermost last.
    spill_areas: Vec<SpillArea>,
    /// The address that `loop.slot` counts from, once the function has its frame.
    frame: Option<Scalar>,
    sites: Sites,
    /// The block that returns the number of a site, once something can fail.
    failure_exit: Option<Block>,
    /// Inside a vector loop, which of its stages is being emitted.
    vector_stage: Option<usize>,
}

impl<'a> Emitter<'a> {
    fn new(func: &'a Func, program: &'a mut Program) -> Self {
        Self {
            func,
            clif: program.begin_function(),
            program,
            bindings: FxHashMap::default(),
            spill_areas: Vec::new(),
            frame: None,
            sites: Sites::default(),
            failure_exit: None,
            vector_stage: None,
        }
    }

    fn finish(mut self) -> (ClifFunction, Sites) {
        let success = self.clif.word(Scalar::ZERO);
        self.clif.ins().return_(&[success]);
        if let Some(exit) = self.failure_exit {
            let site = self.clif.add_parameter(exit, types::I64);
            self.clif.switch_to(exit);
            self.clif.ins().return_(&[site]);
        }
        (self.clif.finish(), self.sites)
    }

    /// Emits the ops of a region, and gives what it yields. After a `core.fail`, which yields
    /// nothing, code goes on in a block that cannot be reached.
    fn region(&mut self, region: Region) -> Result<Option<&'a [Value]>> {
        for id in self.func.ops(region) {
            if self.vector_stage.is_some() || !self.makes_vector(id) {
                self.op(id)?;
            } else {
                self.leave_to_vector_loops(id)?;
            }
        }
        self.close_spill_area(region)?;
        Ok(self.func.yielded(region))
    }

    fn op(&mut self, id: OpId) -> Result<()> {
        use Argument::{Element, Index, Number, Object, ResultType, View};

        self.clif.free_scratch();
        match *self.func.op(id) {
            // A constant is materialised where it is used. The other two are read by the op whose
            // region they stand in.
            Op::Constant { .. } | Op::Yield | Op::Frame { .. } => Ok(()),

            Op::Map(function) => self.map_op(id, function),
            Op::Cast { to } => self.cast_op(id, to),
            Op::Bitcast { to } => self.bitcast_op(id, to),
            Op::Select => self.select_op(id),
            Op::Splat => self.splat_op(id),
            Op::Lanes => self.lanes_op(id),
            Op::AssumeNotNan => self.assume_not_nan_op(id),

            Op::If => self.if_op(id),
            Op::Switch => self.switch_op(id),
            Op::While => self.with_spills_loaded(id, |emitter| emitter.while_op(id)),
            Op::For { ref combine, vector, ref schedule, vectorize: _ } => {
                self.with_spills_loaded(id, |emitter| emitter.for_op(id, combine, vector, schedule))
            }
            Op::Parallel => self.parallel_op(id),
            Op::Chunk => self.chunk_op(id),
            Op::Wide { isa } => self.wide_op(id, isa),
            Op::Check { ref message } => self.check_op(id, message),
            Op::Fail { ref message } => self.fail_op(id, message),
            Op::Return => self.return_op(id),
            Op::Dispatch { ref body, .. } => self.dispatch_op(id, body),
            Op::LibraryCall { ref callee } => self.library_call_op(id, callee),
            Op::Probe { step, begins } => self.probe_op(step, begins),

            Op::Alloc => self.alloc_op(id),
            Op::Slot { offset } => self.slot_op(id, offset),
            Op::Retain => self.retain_op(id),
            Op::Release => self.release_op(id),
            Op::Unique => self.unique_op(id),
            Op::Dim { axis } => self.dim_op(id, axis),
            Op::View => self.view_op(id),
            Op::Advance => self.advance_op(id),
            Op::Load => self.load_op(id),
            Op::Store => self.store_op(id),
            Op::Copy => self.copy_op(id),
            Op::Apply { function } => self.apply_op(id, function),
            Op::SumExp => self.sum_exp_op(id),

            Op::Widen { .. } | Op::Narrow { .. } => self.convert_op(id),
            Op::Random { seed } => self.random_op(id, seed),
            Op::Reserve { stream } => self.reserve_op(id, stream),
            Op::NonZero => self.routine_op(id, routines::nonzero(), &[View(0), ResultType]),

            Op::Strings(ref op) => self.string_op(id, op),

            Op::OptionalNone { .. } => self.routine_op(id, routines::optional(), &[Argument::NULL]),
            Op::OptionalSome => self.optional_some_op(id),
            Op::OptionalIsSome => self.optional_is_some_op(id),
            Op::OptionalGet => self.optional_get_op(id),

            Op::ListNew { element } => {
                let element = element.map_or(Argument::NO_ELEMENT, Element);
                self.routine_op(id, routines::list_new(), &[element, Index(0), View(1)])
            }
            Op::ListFromTensor => {
                self.routine_op(id, routines::list_from_tensor(), &[View(0), View(1)])
            }
            Op::ListLength => self.list_length_op(id),
            Op::ListDim { axis } => {
                self.routine_op(id, routines::list_dim(), &[Object(0), Number(axis)])
            }
            Op::ListIsWritten => {
                self.routine_op(id, routines::list_is_written(), &[Object(0), Index(1)])
            }
            Op::ListGet { element } => {
                let arguments = [Object(0), Index(1), View(2), Element(element), ResultType];
                self.routine_op(id, routines::list_get(), &arguments)
            }
            Op::ListGetList => {
                self.routine_op(id, routines::list_get_list(), &[Object(0), Index(1)])
            }
            Op::ListSet if self.func.ty(self.result(id)).is_nested_list() => {
                self.routine_op(id, routines::list_set_list(), &[Object(0), Index(1), Object(2)])
            }
            Op::ListInsert if self.func.ty(self.result(id)).is_nested_list() => {
                self.routine_op(id, routines::list_insert_list(), &[Object(0), Index(1), Object(2)])
            }
            Op::ListSet => self.list_write_op(id, routines::list_set()),
            Op::ListInsert => self.list_write_op(id, routines::list_insert()),
            Op::ListErase => self.routine_op(id, routines::list_erase(), &[Object(0), Index(1)]),
            Op::ListResize => self.routine_op(id, routines::list_resize(), &[Object(0), Index(1)]),
            Op::ListStack { element } => {
                let arguments = [Object(0), View(1), Element(element), ResultType];
                self.routine_op(id, routines::list_stack(), &arguments)
            }
            Op::ListConcat { element, axis } => {
                let arguments = [Object(0), Number(axis), View(1), Element(element), ResultType];
                self.routine_op(id, routines::list_concat(), &arguments)
            }

            Op::CacheRead { cache } => {
                self.routine_op(id, routines::cache_read(), &[Number(cache), ResultType])
            }
            Op::CacheLength { cache } => {
                self.routine_op(id, routines::cache_length(), &[Number(cache)])
            }
            Op::CacheResize { cache, appends: _ } => {
                self.routine_op(id, routines::cache_resize(), &[Number(cache), Index(0)])
            }
            Op::CacheWrite { cache, wrap, appends: _ } => {
                let arguments = [Number(cache), View(0), View(1), Number(wrap.into())];
                self.routine_op(id, routines::cache_write(), &arguments)
            }

            Op::Fma | Op::Ldexp => unreachable!("the verifier keeps it inside a wide region"),
            tenon_ir::above_loops!() => unreachable!("the verifier keeps it from the loop level"),
        }
    }

    /// The one result of an op.
    fn result(&self, id: OpId) -> Value {
        self.func.results(id)[0]
    }

    /// The first `N` operands of an op, which the verifier has counted.
    fn operands<const N: usize>(&self, id: OpId) -> [Value; N] {
        *self.func.operands(id).first_chunk().expect("the op is verified")
    }

    fn makes_vector(&self, id: OpId) -> bool {
        self.func.results(id).iter().any(|&result| self.is_vector(result))
    }

    fn is_vector(&self, value: Value) -> bool {
        matches!(self.func.ty(value), Type::Vector(_))
    }

    fn unsupported(&self, id: OpId, cause: &str) -> Diagnostic {
        let name = self.func.op(id).name();
        Diagnostic::new(self.func.loc(id), format!("cannot compile '{name}': {cause}"))
    }
}
