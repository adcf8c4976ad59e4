//! Collects the instructions of a function, in nested loops and branches.
//!
//! A *pure* instruction is made once, however often it is asked for, and goes before the loops in
//! which its operands do not change. Each register is written once, but for the *variables*, which
//! carry a value around a loop or out of a branch.

use std::collections::VecDeque;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use tenon_ir::ops::loops::WideIsa;

use super::instruction::{Address, Base, Class, Comparison, Inst, Label, Reg, Role};
use crate::image::Symbol;

/// The bytes of a constant in the pool, of which AVX2 uses the first half.
pub(super) type Constant = [u8; 64];

/// A function whose instructions are selected.
#[derive(Clone, PartialEq, Hash)]
pub(crate) struct Function {
    pub(super) isa: WideIsa,
    pub(super) code: Vec<Inst>,
    pub(super) pool: Vec<Constant>,
    pub(super) register_count: usize,
    pub(super) label_count: usize,
    /// How much of the frame is taken before any register is spilled.
    pub(super) scratch_bytes: usize,
}

impl Function {
    pub fn instruction_count(&self) -> usize {
        self.code.len()
    }
}

/// The body of a loop or of a branch, once it is complete.
pub(crate) struct Block(Vec<Inst>);

/// A body that is still open. Its code joins that of the scope around it only when it is complete,
/// so whatever is added to that one meanwhile comes before it.
#[derive(Default)]
struct Scope {
    code: Vec<Inst>,
    /// Its keys in [`Builder::available`].
    pure: Vec<Inst>,
    /// The outermost scope that an instruction may be hoisted to.
    floor: usize,
}

struct Definition {
    /// The outermost scope in which the register has its value.
    depth: usize,
    is_pure: bool,
}

pub(crate) struct Builder {
    pub isa: WideIsa,
    scopes: Vec<Scope>,
    definitions: Vec<Definition>,
    /// The results of the pure instructions of the open scopes.
    available: FxHashMap<Inst, Reg>,
    pool: IndexSet<Constant, FxBuildHasher>,
    label_count: usize,
    scratch_bytes: usize,
    /// Where the scratch memory of the current [run](Self::begin_run) starts in the frame.
    scratch_start: usize,
    /// As [`Scope::floor`], for vectors and masks.
    vector_floor: usize,
}

impl Builder {
    pub fn new(isa: WideIsa) -> Self {
        Self {
            isa,
            scopes: vec![Scope::default()],
            definitions: Vec::new(),
            available: FxHashMap::default(),
            pool: IndexSet::default(),
            label_count: 0,
            scratch_bytes: 0,
            scratch_start: 0,
            vector_floor: 0,
        }
    }

    /// Ends the function by returning 0.
    pub fn finish(mut self) -> Function {
        self.leave(0);
        Function {
            isa: self.isa,
            code: self.close().0,
            pool: self.pool.into_iter().collect(),
            register_count: self.definitions.len(),
            label_count: self.label_count,
            scratch_bytes: self.scratch_bytes,
        }
    }

    /// Returns from the function.
    pub fn leave(&mut self, status: usize) {
        let status = status.try_into().expect("a wide region has a bounded size");
        self.push(Inst::Return { status });
    }

    /// Calls a C function of words.
    pub fn call(&mut self, callee: Symbol, arguments: &[Reg]) -> Reg {
        self.in_place(Class::General, |to| Inst::Call { to, callee, arguments: arguments.into() })
    }

    /// Keeps vectors from being hoisted out of the current scope, until [`Self::free_vectors`]. The
    /// constants of one vector loop would otherwise hold registers all through its siblings.
    pub fn confine_vectors(&mut self) {
        self.vector_floor = self.depth();
    }

    pub fn free_vectors(&mut self) {
        self.vector_floor = 0;
    }

    /// A variable of the loop that is opened next.
    pub fn loop_variable(&mut self, initial: Reg) -> Reg {
        let variable = self.in_place(initial.class, |to| Inst::Move { to, from: initial });
        self.definitions[variable.index()].depth += 1;
        variable
    }

    /// A variable for the result of a branch, which each arm must assign.
    pub fn branch_variable(&mut self, is_general: bool) -> Reg {
        let class = if is_general { Class::General } else { Class::Vector };
        self.new_register(class, self.depth(), false)
    }

    /// Sets a variable. Nothing but other assignments may follow in the current scope.
    pub fn assign(&mut self, variable: Reg, value: Reg) {
        if !self.redirect(value, variable) {
            self.push(Inst::Move { to: variable, from: value });
        }
    }

    pub fn open_loop(&mut self) {
        let floor = self.scope().floor;
        self.scopes.push(Scope { floor, ..Scope::default() });
    }

    /// Ends a loop that runs while `goes_on`. Unless it `surely_runs`, that is tested first too.
    pub fn close_loop(&mut self, goes_on: Comparison, surely_runs: bool, variables: &[Reg]) {
        let Block(body) = self.close();
        let header = self.new_label();
        let exit = self.new_label();
        if !surely_runs {
            self.push(Inst::Branch { test: goes_on.negated(), label: exit });
        }
        self.push(Inst::Label(header));
        self.scope().code.extend(body);
        self.push(Inst::Branch { test: goes_on, label: header });
        self.push(Inst::Label(exit));
        for variable in variables {
            self.definitions[variable.index()].depth = self.depth();
        }
    }

    /// Opens an arm of a branch, which nothing is hoisted out of.
    pub fn open_arm(&mut self) {
        self.scopes.push(Scope { floor: self.scopes.len(), ..Scope::default() });
    }

    pub fn close(&mut self) -> Block {
        let scope = self.scopes.pop().expect("a scope is open");
        for key in &scope.pure {
            self.available.remove(key);
        }
        Block(scope.code)
    }

    pub fn branch(&mut self, test: Comparison, then: Block, otherwise: Option<Block>) {
        let after_then = self.new_label();
        self.push(Inst::Branch { test: test.negated(), label: after_then });
        self.scope().code.extend(then.0);
        let Some(otherwise) = otherwise else {
            return self.push(Inst::Label(after_then));
        };
        let end = self.new_label();
        self.push(Inst::Jump(end));
        self.push(Inst::Label(after_then));
        self.scope().code.extend(otherwise.0);
        self.push(Inst::Label(end));
    }

    /// Begins one of the runs that [`Self::jam`] will mix, and gives its position in the current
    /// scope. Each number has scratch memory of its own.
    pub fn begin_run(&mut self, number: usize) -> usize {
        self.scratch_start = number * self.isa.register_bytes();
        self.scope().code.len()
    }

    /// Takes the instructions in turn from the runs that begin at these positions, the last of
    /// which ends here. No run may touch memory that another writes. Runs with branches stay as
    /// they are.
    pub fn jam(&mut self, starts: &[usize]) {
        self.scratch_start = 0;
        let code = &mut self.scope().code;
        if code[starts[0]..].iter().any(|inst| matches!(inst, Inst::Label(_))) {
            return;
        }
        let mut unwritten = FxHashSet::default();
        for inst in &mut code[starts[0]..] {
            unwritten.extend(inst.result());
        }
        let mut runs: Vec<_> =
            starts.iter().rev().map(|&start| VecDeque::from(code.split_off(start))).collect();
        runs.reverse();

        // A run waits for what it shares with an earlier one. The first never waits.
        while runs.iter().any(|run| !run.is_empty()) {
            for run in &mut runs {
                let is_ready =
                    |inst: &mut Inst| inst.sources().iter().all(|it| !unwritten.contains(it));
                if let Some(mut inst) = run.pop_front_if(is_ready) {
                    if let Some(result) = inst.result() {
                        unwritten.remove(&result);
                    }
                    code.push(inst);
                }
            }
        }
    }

    pub(super) fn push(&mut self, inst: Inst) {
        self.scope().code.push(inst);
    }

    /// The result of an instruction that stays where it is.
    pub(super) fn in_place(&mut self, class: Class, make: impl FnOnce(Reg) -> Inst) -> Reg {
        let result = self.new_register(class, self.depth(), false);
        self.push(make(result));
        result
    }

    /// The result of an instruction that depends on its registers alone, and cannot fault.
    pub(super) fn pure(&mut self, class: Class, make: impl Fn(Reg) -> Inst) -> Reg {
        let mut floor = self.scope().floor;
        if class != Class::General {
            floor = floor.max(self.vector_floor);
        }
        self.pure_within(floor, class, make)
    }

    /// A word of the environment that the function does not write.
    pub(super) fn argument(&mut self, class: Class, offset: usize, bytes: usize) -> Reg {
        let address = Address::at(Base::Environment, offset);
        self.pure_within(0, class, |to| Inst::Load { to, address, bytes })
    }

    /// A vector register with these bytes.
    pub(super) fn pooled(&mut self, constant: Constant) -> Reg {
        let bytes = self.isa.register_bytes();
        let (number, _) = self.pool.insert_full(constant);
        let address = Address::at(Base::Pool, number * bytes);
        self.pure(Class::Vector, |to| Inst::Load { to, address, bytes })
    }

    /// An offset in memory that has room for one vector.
    pub(super) fn scratch(&mut self, offset: usize) -> Address {
        let end = self.scratch_start + self.isa.register_bytes();
        self.scratch_bytes = self.scratch_bytes.max(end);
        Address::at(Base::Frame, self.scratch_start + offset)
    }

    pub(super) fn depth_of(&self, register: Reg) -> usize {
        self.definitions[register.index()].depth
    }

    fn pure_within(&mut self, floor: usize, class: Class, make: impl Fn(Reg) -> Inst) -> Reg {
        let no_result = Reg { class, number: u32::MAX };
        let mut key = make(no_result);
        if let Some(&known) = self.available.get(&key) {
            return known;
        }
        let mut depth = floor;
        key.visit(|register, role| {
            if role == Role::Read {
                depth = depth.max(self.depth_of(*register));
            }
        });
        let result = self.new_register(class, depth, true);
        self.scopes[depth].code.push(make(result));
        self.scopes[depth].pure.push(key.clone());
        self.available.insert(key, result);
        result
    }

    /// Has the instruction that computes `value` write `variable` instead, which saves a move. That
    /// is sound if nothing after it mentions either.
    fn redirect(&mut self, value: Reg, variable: Reg) -> bool {
        let Definition { depth, is_pure } = self.definitions[value.index()];
        if !is_pure || depth != self.depth() || !self.is_loop_body() {
            return false;
        }
        for inst in self.scope().code.iter_mut().rev() {
            let mut is_definition = false;
            let mut mentions_either = false;
            inst.visit(|register, role| {
                mentions_either |= *register == value || *register == variable;
                if *register == value && role == Role::Write {
                    *register = variable;
                    is_definition = true;
                }
            });
            if mentions_either {
                return is_definition;
            }
        }
        false
    }

    /// The arms of a branch may yield one value twice, which a loop never does: each of its values
    /// is computed from its own variable.
    fn is_loop_body(&self) -> bool {
        self.scopes[self.depth()].floor < self.depth()
    }

    fn new_register(&mut self, class: Class, depth: usize, is_pure: bool) -> Reg {
        self.definitions.push(Definition { depth, is_pure });
        Reg { class, number: self.definitions.len() as u32 - 1 }
    }

    fn new_label(&mut self) -> Label {
        self.label_count += 1;
        Label(self.label_count - 1)
    }

    fn depth(&self) -> usize {
        self.scopes.len() - 1
    }

    fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("a scope is open")
    }
}
