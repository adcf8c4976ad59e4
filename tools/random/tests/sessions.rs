//! Random programs with state. Native code changes that in place, and the interpreter, which never
//! does, is the judge of each output, each failure and each state.

use fastrand::Rng;
use tenon_driver::{Backend, Compiler, ErrorKind, Program, Session, Settings, Specialize};
use tenon_ir::build::{Builder, Result, Val};
use tenon_ir::{Attr, Dim, ElementType, Elementwise, Func, Module, Op, TensorType, Type};
use tenon_passes::{CachedState, Feedback, PassManager, Pipeline};
use tenon_runtime::host::{Controls, Tensor, Value};

const SEEDS: u64 = 60;
const RUNS: usize = 16;
/// The inputs after the state, which are all indices.
const INPUTS: [&str; 5] = ["salt", "count", "cut", "shift", "fails"];

/// The state as some op has left it.
#[derive(Clone)]
struct Current<'b> {
    tensor: Val<'b>,
    /// For each axis, that of the state which it is. `None` is a unit axis that was added.
    axes: Vec<Option<usize>>,
}

struct Generator<'b> {
    b: &'b Builder,
    rng: Rng,
    growth_axis: usize,
    /// Makes the new elements of each run differ.
    salt: Val<'b>,
    /// How many positions are appended or overwritten.
    count: Val<'b>,
    /// The length to cut down to.
    cut: Val<'b>,
    /// Is added to the indices of a scatter, which may take them out of range.
    shift: Val<'b>,
    /// What the program returns besides its state. It is read only after every change.
    seen: Vec<Val<'b>>,
}

impl<'b> Generator<'b> {
    fn new_state(&mut self, state: Val<'b>, is_stacked: bool) -> Result<Val<'b>> {
        let whole = Current { tensor: state, axes: (0..state.rank()?).map(Some).collect() };
        if !is_stacked {
            let mut current = whole;
            for _ in 0..self.rng.usize(0..5) {
                current = self.rearrange(current)?;
                current.tensor = self.change(&current)?;
                self.observe(current.tensor)?;
            }
            return Ok(restore(&current));
        }
        let mut parts = Vec::new();
        for position in 0..2 {
            let part = Current { tensor: state.slice(0, position, 1, 1), ..whole.clone() };
            let mut current = self.rearrange(part)?;
            current.tensor = self.append(&current)?;
            self.observe(current.tensor)?;
            parts.push(restore(&current));
        }
        Ok(self.b.concat(&parts, 0))
    }

    fn rearrange(&mut self, Current { mut tensor, mut axes }: Current<'b>) -> Result<Current<'b>> {
        if self.rng.u8(..4) == 0 {
            let axis = self.rng.usize(..=axes.len());
            tensor = tensor.unsqueeze(&[axis]);
            axes.insert(axis, None);
        }
        if self.rng.u8(..3) == 0 {
            let mut perm: Vec<_> = (0..axes.len()).collect();
            self.rng.shuffle(&mut perm);
            tensor = tensor.transpose(&perm);
            axes = perm.iter().map(|&axis| axes[axis]).collect();
        }
        self.observe(tensor)?;
        Ok(Current { tensor, axes })
    }

    fn change(&mut self, current: &Current<'b>) -> Result<Val<'b>> {
        let tensor = current.tensor;
        let axis = self.position_of_growth(current);
        Ok(match self.rng.u8(..8) {
            0..3 => self.append(current)?,
            3 => {
                let mut amounts = vec![(self.b.index(0), self.b.index(0)); current.axes.len()];
                amounts[axis].1 = self.count;
                // Any other fill than zero keeps the state out of a cache.
                tensor.pad(i32::from(self.rng.u8(..6) == 0), &amounts)
            }
            4 => tensor.slice(axis, 0, tensor.dim(axis).min(self.cut), 1),
            _ => self.scatter(current)?,
        })
    }

    fn append(&mut self, current: &Current<'b>) -> Result<Val<'b>> {
        let axis = self.position_of_growth(current);
        let mut sizes = current.tensor.dims()?;
        sizes[axis] = self.count;
        let mut parts = vec![current.tensor, self.elements(&sizes)];
        if self.rng.u8(..4) == 0 {
            // The cache is written from its own memory.
            parts.push(current.tensor.slice(axis, 0, current.tensor.dim(axis).min(2), 1));
        }
        Ok(self.b.concat(&parts, axis))
    }

    fn scatter(&mut self, current: &Current<'b>) -> Result<Val<'b>> {
        let mut tensor = current.tensor;
        let axis = self.rng.usize(..current.axes.len());
        let mut sizes = tensor.dims()?;
        let extent = std::mem::replace(&mut sizes[axis], self.count.min(tensor.dim(axis)));
        let index_sizes: Vec<_> =
            sizes.iter().map(|&size| if self.rng.bool() { size } else { size.like(1) }).collect();
        let indices = self.elements(&index_sizes).cast(ElementType::I64) % extent.max(1);
        let indices = (indices + self.shift).broadcast(&sizes);
        let wrap = self.rng.bool();
        let mut updates = self.elements(&sizes);
        if self.rng.u8(..3) == 0 {
            updates = updates + tensor.take_along(axis, indices, wrap);
        }
        tensor = tensor.put_along(axis, indices, updates, wrap, None);
        Ok(tensor)
    }

    /// Sometimes has the program return something of a tensor.
    fn observe(&mut self, tensor: Val<'b>) -> Result<()> {
        match self.rng.u8(..6) {
            0 => self.seen.push(tensor),
            1 => self.seen.push(tensor + 1),
            2 => self.seen.push(tensor.sum(&[self.rng.usize(..tensor.rank()?)], false)),
            _ => {}
        }
        Ok(())
    }

    /// Positive numbers that differ from place to place and from run to run.
    fn elements(&mut self, sizes: &[Val<'b>]) -> Val<'b> {
        let mut elements = self.salt.broadcast(sizes);
        for axis in 0..sizes.len() {
            elements = elements + self.b.positions(sizes, axis) * self.rng.i64(1..50);
        }
        elements.cast(ElementType::I32)
    }

    fn position_of_growth(&self, current: &Current) -> usize {
        current.axes.iter().position(|&axis| axis == Some(self.growth_axis)).unwrap()
    }
}

/// With the axes of the state.
fn restore<'b>(current: &Current<'b>) -> Val<'b> {
    let mut perm: Vec<_> = (0..current.axes.len()).collect();
    perm.sort_by_key(|&axis| current.axes[axis]);
    let added = current.axes.iter().filter(|axis| axis.is_none()).count();
    current.tensor.transpose(&perm).squeeze(&Vec::from_iter(0..added))
}

/// A program whose first result is to feed its first argument, and a first value for that.
fn generate(rng: &mut Rng) -> Result<(Module, Tensor<'static>)> {
    let is_stacked = rng.u8(..4) == 0;
    let mut shape =
        Vec::from_iter((0..rng.usize(1..4)).map(|_| rng.choice([1, 2, 3, 40]).unwrap()));
    let mut growth_axis = rng.usize(..shape.len());
    shape[growth_axis] = rng.usize(0..6);
    let mut dims: Vec<_> = shape.iter().map(|&extent| Dim::Static(extent as i64)).collect();
    dims[rng.usize(..shape.len())] = Dim::Dynamic;
    dims[growth_axis] = Dim::Dynamic;
    if is_stacked {
        shape.insert(0, 2);
        dims.insert(0, Dim::Static(2));
        growth_axis += 1;
    }

    let b = Builder::new(Func::new(Module::ENTRY), None);
    let state = b.argument(TensorType::ranked(ElementType::I32, dims).into());
    let [salt, count, cut, shift, fails] = INPUTS.map(|_| b.argument(Type::index()));
    let seen = Vec::new();
    let mut generator =
        Generator { b: &b, rng: rng.fork(), growth_axis, salt, count, cut, shift, seen };
    let mut results = vec![generator.new_state(state, is_stacked)?];
    b.check(fails.equal(0), "it fails after every change", &[])?;
    for tensor in generator.seen {
        results.push(if rng.bool() { tensor } else { tensor.map(Elementwise::Neg) });
    }
    b.status()?;
    b.emit(Op::Return, &results, vec![], &[]);
    let types = results.iter().map(|result| result.ty()).collect();

    let mut func = b.finish();
    func.set_public(true);
    func.set_result_types(types);
    func.attrs_mut().insert("inputs".into(), Attr::array(["state"].into_iter().chain(INPUTS)));
    let mut module = Module::default();
    module.insert(func);
    let elements = Vec::from_iter((0..shape.iter().product()).map(|_| rng.i32(1..100)));
    Ok((module, Tensor::from_vec(&shape, elements).unwrap()))
}

fn gets_a_cache(mut module: Module) -> bool {
    let feedback = Feedback { argument: 0, result: 0 };
    Feedback::mark(&[feedback], module.func_mut(Module::ENTRY).unwrap());
    let pipeline = Pipeline::parse("to-core,introduce-caches", Compiler::new().registry()).unwrap();
    PassManager::default().run(&pipeline, &mut module).unwrap();
    !CachedState::all_of(module.func(Module::ENTRY).unwrap()).is_empty()
}

fn session(module: &Module, initial: &Tensor<'static>, settings: Settings) -> Session {
    let program = Program::new(module.clone(), settings).unwrap().into();
    Session::new(program, &[("state", "output0")], &[("state", initial.clone().into())]).unwrap()
}

fn random_inputs(rng: &mut Rng) -> [i64; INPUTS.len()] {
    // Now and then a run outgrows the spare room, or cuts off most of the state.
    let count = rng.choice([0, 1, 1, 1, 2, 3, 30]).unwrap();
    let cut = rng.choice([0, 2, 7, 1000, 1000]).unwrap();
    let shift = rng.choice([0, 0, 0, 0, 0, -1, 1]).unwrap();
    [rng.i64(1..1000), count, cut, shift, (rng.u8(..5) == 0).into()]
}

/// The outputs and the state while the run is not yet committed, or else the kind of its failure.
fn run(
    session: &Session,
    inputs: [i64; INPUTS.len()],
    commits: bool,
) -> std::result::Result<[Vec<Value<'static>>; 2], ErrorKind> {
    let inputs = INPUTS.into_iter().zip(inputs.map(|input| Tensor::scalar(input).into()));
    let (outputs, update) = session.run(inputs, &Controls::new()).map_err(|error| error.kind())?;
    let uncommitted = session.state().unwrap();
    if commits {
        update.commit();
    }
    Ok([outputs, uncommitted])
}

#[test]
fn state_that_changes_in_place_is_what_the_interpreter_makes_it() {
    let mut cached = 0;
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let (module, initial) = generate(&mut rng).unwrap();
        cached += u64::from(gets_a_cache(module.clone()));

        // A few go from one compilation to another in mid-session.
        let specialize = if seed % 10 == 0 { Specialize::Eager } else { Specialize::Off };
        let native = session(&module, &initial, Settings { specialize, ..Settings::default() });
        let settings = Settings { backend: Backend::Interp, ..Settings::default() };
        let reference = session(&module, &initial, settings);
        for step in 0..RUNS {
            let inputs = random_inputs(&mut rng);
            let commits = rng.u8(..8) > 0;
            let context = format!("seed {seed}, run {step} on {inputs:?} of\n{module}");
            assert_eq!(
                run(&native, inputs, commits),
                run(&reference, inputs, commits),
                "{context}"
            );
            // To look every time would leave no snapshot to take in the middle of a run.
            if rng.bool() {
                assert_eq!(native.state(), reference.state(), "{context}");
            }
        }
    }
    assert!(cached >= SEEDS * 2 / 3, "only {cached} programs have a cache");
}
