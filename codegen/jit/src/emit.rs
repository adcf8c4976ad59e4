//! Walks the ops of a function, and builds the native code of each.

mod arithmetic;
mod binding;
mod buffers;
mod call;
mod control;
mod failure;
mod loops;
mod objects;
mod outline;
mod probe;
mod rows;
mod stretches;
mod unroll;

use cranelift_codegen::ir::{self, Block, InstBuilder, types};
use rustc_hash::FxHashMap;
use tenon_ir::{Diagnostic, Func, Op, OpId, Region, Value};
use tenon_runtime::exec::RuntimeType;

use crate::clif::{Builder, Word};
use crate::code::Target;
use crate::program::{Program, Sites};
use binding::Binding;
use stretches::Parked;

type Result<T> = std::result::Result<T, Diagnostic>;

/// Adds a function and its outlined regions to `program`. Returns its sites, and what its arguments
/// must be.
pub(crate) fn entry(
    func: &Func,
    target: &'static Target,
    program: &mut Program,
) -> Result<(Sites, Vec<RuntimeType>)> {
    let args = func.args(func.body());
    let mut emitter = Emitter::new(func, target, program, false);
    let patterns = args
        .iter()
        .map(|&arg| objects::pattern(func.ty(arg), func.own_loc()))
        .collect::<Result<_>>()?;
    emitter.bind_words(args, emitter.builder.words());
    let (body, sites) = emitter.function(func.body())?;
    program.add(func.name(), body);
    Ok((sites, patterns))
}

/// Builds one native function.
struct Emitter<'a> {
    func: &'a Func,
    program: &'a mut Program,
    builder: Builder,
    bindings: FxHashMap<Value, Binding>,
    /// What earlier stretches of a long region have left in this function's words.
    parked: Parked,
    sites: Sites,
    /// The block that returns the number of a site, once something can fail.
    exit: Option<Block>,
    /// The addresses of the frames around here. `loop.slot` counts from the last.
    frames: Vec<Word>,
    is_outlined: bool,
    is_in_while: bool,
    is_in_vector_loop: bool,
}

impl<'a> Emitter<'a> {
    fn new(
        func: &'a Func,
        target: &'static Target,
        program: &'a mut Program,
        is_outlined: bool,
    ) -> Self {
        Self {
            func,
            builder: Builder::new(target, program.numerics()),
            program,
            bindings: FxHashMap::default(),
            parked: Parked::default(),
            sites: Sites::default(),
            exit: None,
            frames: Vec::new(),
            is_outlined,
            is_in_while: false,
            is_in_vector_loop: false,
        }
    }

    /// Finishes the function, whose body is a region with its arguments bound.
    fn function(mut self, region: Region) -> Result<(ir::Function, Sites)> {
        self.framed_region(region)?;
        Ok(self.finish())
    }

    fn finish(mut self) -> (ir::Function, Sites) {
        let success = self.builder.index(0);
        self.builder.ins().return_(&[success]);
        if let Some(exit) = self.exit {
            let site = self.builder.add_parameter(exit, types::I64);
            self.builder.switch_to(exit);
            self.builder.ins().return_(&[site]);
        }
        (self.builder.finish(), self.sites)
    }

    /// Emits the ops of a region, and returns what it yields. After a `core.fail`, which yields
    /// nothing, code goes on in a block that cannot be reached.
    fn region(&mut self, region: Region) -> Result<Option<&'a [Value]>> {
        if self.is_long(region) {
            self.long_region(region)?;
        } else {
            self.func.ops(region).try_for_each(|id| self.needed_op(id))?;
        }
        Ok(self.func.yielded(region))
    }

    fn needed_op(&mut self, id: OpId) -> Result<()> {
        // A vector has no lanes outside its loops, which each compute it again.
        if self.is_in_vector_loop || !self.makes_vector(id) { self.op(id) } else { Ok(()) }
    }

    fn op(&mut self, id: OpId) -> Result<()> {
        self.builder.free_scratch();
        match self.func.op(id) {
            // Constants are made where they are used, and yields by the op around them.
            Op::Constant { .. } | Op::Yield => Ok(()),
            Op::Map(_)
            | Op::Cast { .. }
            | Op::Bitcast { .. }
            | Op::Select
            | Op::Splat
            | Op::Lanes => self.arithmetic(id),
            Op::Check { message } => self.check_op(id, message),
            Op::Fail { message } => self.fail_op(id, message),
            Op::If => self.if_op(id),
            Op::Switch => self.switch_op(id),
            Op::While => self.while_op(id),
            Op::For { combine, vector, .. } => self.for_op(id, combine, *vector),
            Op::Parallel => self.parallel_op(id),
            Op::LibraryCall { callee } => self.library_call_op(id, callee),
            Op::Dim { axis } => self.dim_op(id, *axis),
            Op::View => self.view_op(id),
            Op::Advance => self.advance_op(id),
            Op::Alloc => self.alloc_op(id),
            Op::Frame { .. } => Ok(()),
            Op::Slot { offset } => self.slot_op(id, *offset),
            Op::Retain => self.retain_op(id),
            Op::Release => self.release_op(id),
            Op::Unique => self.unique_op(id),
            Op::Load => self.load_op(id),
            Op::Store => self.store_op(id),
            Op::Copy => self.copy_op(id),
            Op::Apply { function } => self.apply_op(id, *function),
            Op::SumExp => self.sum_exp_op(id),
            Op::Return => (0..self.func.operands(id).len())
                .try_for_each(|position| self.return_value(id, position)),
            Op::Probe { step, begins } => self.probe_op(id, *step, *begins),
            Op::ListSet | Op::ListInsert => self.write_item_op(id),
            Op::Dispatch { body, .. } => self.dispatch_op(id, body),
            _ => self.object_op(id),
        }
    }

    fn makes_vector(&self, id: OpId) -> bool {
        self.func.results(id).iter().any(|&result| self.is_vector(result))
    }

    fn is_vector(&self, value: Value) -> bool {
        matches!(self.func.ty(value), tenon_ir::Type::Vector(_))
    }

    fn unsupported(&self, id: OpId, cause: &str) -> Diagnostic {
        Diagnostic::new(
            self.func.loc(id),
            format!("cannot compile '{}': {cause}", self.func.op(id).name()),
        )
    }
}
