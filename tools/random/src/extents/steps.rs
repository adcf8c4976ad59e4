//! Builds a program on extreme extents, one view at a time, beside the model of each tensor.

use fastrand::Rng;
use tenon_ir::limits::MAX_EXTENT;
use tenon_ir::{
    Dense, Dim, ElementType, Elementwise, Func, Loc, Module, NewOp, Op, Point, TensorType, Type,
    Value,
};

use super::ExtremeCase;
use super::model::{Model, position_of};
use crate::Case;
use crate::case::Sample;

const MAX_RANK: usize = 5;
const SMALL: &[i64] = &[0, 1, 1, 2, 3, 4, 5, 8];
/// Their products wrap, often to 0 or to something small.
const HUGE: &[i64] =
    &[1 << 16, 1 << 24, 1 << 31, 1 << 32, (1 << 32) + 1, 1 << 40, MAX_EXTENT - 1, MAX_EXTENT];
const NO_EXTENTS: &[i64] = &[-1, -2, MAX_EXTENT + 1, 1 << 62, (1 << 62) + 1, i64::MAX, i64::MIN];
/// The bytes of a static tensor with more elements than this do not fit an `i64`.
const MAX_STATIC_VOLUME: i128 = i64::MAX as i128 / 8;
/// The longest axis that is summed, unless the tensor is empty.
const MAX_SUMMED: i128 = 8;

/// An index of the program, and its value.
#[derive(Clone, Copy)]
struct Size {
    value: Value,
    truth: i64,
}

impl Size {
    fn exact(self) -> i128 {
        self.truth.into()
    }
}

/// A tensor of the program. It has no model if its op is invalid.
struct Tensor {
    value: Value,
    rank: usize,
    model: Option<Model>,
}

/// A valid tensor, as a step gets it.
struct Operand<'a> {
    value: Value,
    model: &'a Model,
    extents: Vec<Size>,
}

type Step = fn(&mut Generator, &Operand, usize) -> Tensor;

const STEPS: &[Step] = &[
    Generator::broadcast,
    Generator::broadcast,
    Generator::merge,
    Generator::reshape,
    Generator::transpose,
    Generator::slice,
    Generator::tile,
    Generator::window,
    Generator::pad,
    Generator::concat,
    Generator::sum,
    Generator::plus_positions,
];

struct Generator {
    rng: Rng,
    case: Case,
    sizes: Vec<Size>,
    may_be_too_large: bool,
}

pub(super) fn program(seed: u64) -> ExtremeCase {
    let mut func = Func::new(Module::ENTRY);
    func.set_public(true);
    let case = Case { func, samples: Vec::new() };
    let mut generator =
        Generator { rng: Rng::with_seed(seed), case, sizes: Vec::new(), may_be_too_large: false };
    let empty = generator.input(true);
    let small = generator.input(false);
    let mut x = if generator.one_in(4) { empty } else { small };
    for _ in 0..generator.rng.usize(1..7) {
        let Some(model) = &x.model else { break };
        generator.may_be_too_large |= model.volume() > MAX_STATIC_VOLUME;
        let operand = Operand { value: x.value, model, extents: generator.extents(x.value, model) };
        let step = match x.rank {
            0 => Generator::broadcast,
            MAX_RANK.. => Generator::merge,
            _ => generator.one_of(STEPS),
        };
        let axis = generator.rng.usize(..x.rank.max(1));
        x = step(&mut generator, &operand, axis);
    }
    generator.finish(x)
}

impl Generator {
    fn one_of<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())]
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.rng.usize(..odds) == 0
    }

    fn emit(&mut self, op: Op, operands: &[Value], rank: usize) -> Value {
        let is_comparison = matches!(op, Op::Map(function) if function.is_comparison());
        let element = if is_comparison { ElementType::Bool } else { ElementType::I64 };
        let ty = TensorType::ranked(element, vec![Dim::Dynamic; rank]).into();
        let end = Point::End(self.case.func.body());
        self.case.func.insert_value(end, NewOp::new(op, operands, &Loc::default()), ty)
    }

    fn view(
        &mut self,
        op: Op,
        x: Value,
        settings: &[Size],
        rank: usize,
        model: Option<Model>,
    ) -> Tensor {
        let operands: Vec<_> =
            [x].into_iter().chain(settings.iter().map(|size| size.value)).collect();
        Tensor { value: self.emit(op, &operands, rank), rank, model }
    }

    /// An input with a few elements, or with none but huge extents.
    fn input(&mut self, is_empty: bool) -> Tensor {
        let model = loop {
            let extents = if is_empty { HUGE } else { &SMALL[1..] };
            let mut shape: Vec<i128> =
                (0..self.rng.usize(1..4)).map(|_| self.one_of(extents).into()).collect();
            if is_empty {
                shape.insert(self.rng.usize(..=shape.len()), 0);
            }
            let strides = shape.clone();
            if let Some(model) =
                Model::new(shape, move |index| 1000 + position_of(index, &strides) as i64)
            {
                break model;
            }
        };
        let mut dim = |&extent: &i128| {
            if self.one_in(5) { Dim::Static(extent as i64) } else { Dim::Dynamic }
        };
        let ty = TensorType::ranked(
            ElementType::I64,
            model.shape.iter().map(&mut dim).collect::<Vec<_>>(),
        );
        let shape = model.shape.iter().map(|&extent| extent as usize).collect();
        let pattern = Dense::vector(ElementType::I64, model.to_vec().into_iter().chain([0]));
        let value = self.case.add_input(ty.into(), Sample { shape, pattern });
        self.extents(value, &model);
        Tensor { value, rank: model.shape.len(), model: Some(model) }
    }

    /// Reads a tensor's extents, which later sizes may then be made of.
    fn extents(&mut self, x: Value, model: &Model) -> Vec<Size> {
        let mut extents = Vec::new();
        for (axis, &extent) in model.shape.iter().enumerate() {
            extents
                .push(Size { value: self.emit(Op::Dim { axis }, &[x], 0), truth: extent as i64 });
        }
        self.sizes.extend(&extents);
        extents
    }

    fn constant(&mut self, truth: i64) -> Size {
        Size {
            value: self.emit(
                Op::Constant { value: Dense::scalar(ElementType::I64, truth) },
                &[],
                0,
            ),
            truth,
        }
    }

    /// A constant or an input.
    fn setting(&mut self, truth: i64) -> Size {
        if self.rng.bool() {
            return self.constant(truth);
        }
        let sample =
            Sample { shape: Vec::new(), pattern: Dense::vector(ElementType::I64, [truth]) };
        Size { value: self.case.add_input(Type::index(), sample), truth }
    }

    fn small_size(&mut self) -> Size {
        let truth = self.one_of(SMALL);
        self.setting(truth)
    }

    /// Any index at all, though mostly one that could be an extent.
    fn size(&mut self) -> Size {
        let choices = match self.rng.usize(..20) {
            0..7 => SMALL,
            7..10 => HUGE,
            10 => NO_EXTENTS,
            11..16 => return self.sizes[self.rng.usize(..self.sizes.len())],
            _ => {
                let function = self.one_of(&[
                    Elementwise::Add,
                    Elementwise::Sub,
                    Elementwise::Mul,
                    Elementwise::Div,
                ]);
                let a = self.size();
                let b = self.size();
                return self.arithmetic(function, a, b);
            }
        };
        let truth = self.one_of(choices);
        self.setting(truth)
    }

    fn arithmetic(&mut self, function: Elementwise, a: Size, b: Size) -> Size {
        let exact = match function {
            Elementwise::Add => a.exact() + b.exact(),
            Elementwise::Sub => a.exact() - b.exact(),
            Elementwise::Mul => a.exact() * b.exact(),
            Elementwise::Min => a.exact().min(b.exact()),
            _ if b.truth == 0 => return a,
            _ => a.exact() / b.exact(),
        };
        let size = Size {
            value: self.emit(Op::Map(function), &[a.value, b.value], 0),
            truth: exact as i64,
        };
        self.may_be_too_large |= size.exact() != exact;
        self.sizes.push(size);
        size
    }

    fn broadcast(&mut self, x: &Operand, _: usize) -> Tensor {
        let mut sizes = vec![self.size()];
        for &extent in &x.extents {
            sizes.push(if extent.truth == 1 || self.one_in(30) { self.size() } else { extent });
        }
        self.view(Op::Broadcast, x.value, &sizes, sizes.len(), x.model.broadcast(exact(&sizes)))
    }

    fn reshape_to(&mut self, x: &Operand, sizes: &[Size]) -> Tensor {
        self.view(Op::Reshape, x.value, sizes, sizes.len(), x.model.reshape(exact(sizes)))
    }

    fn merge(&mut self, x: &Operand, axis: usize) -> Tensor {
        let mut sizes = x.extents.clone();
        if sizes.len() > 1 {
            let axis = axis.min(sizes.len() - 2);
            let inner = sizes.remove(axis + 1);
            sizes[axis] = self.arithmetic(Elementwise::Mul, sizes[axis], inner);
        }
        self.reshape_to(x, &sizes)
    }

    /// Splits an axis by any size. The elements of an empty tensor may also fill any two sizes, if
    /// their product wraps.
    fn reshape(&mut self, x: &Operand, axis: usize) -> Tensor {
        let part = self.size();
        if x.model.count() == 0 && self.rng.bool() {
            let other = self.size();
            return self.reshape_to(x, &[part, other]);
        }
        let mut sizes = x.extents.clone();
        sizes[axis] = self.arithmetic(Elementwise::Div, sizes[axis], part);
        sizes.insert(axis + 1, part);
        self.reshape_to(x, &sizes)
    }

    fn transpose(&mut self, x: &Operand, _: usize) -> Tensor {
        let mut perm: Vec<_> = (0..x.extents.len()).collect();
        self.rng.shuffle(&mut perm);
        self.view(
            Op::Transpose { perm: perm[..].into() },
            x.value,
            &[],
            perm.len(),
            x.model.transpose(perm.clone()),
        )
    }

    fn slice(&mut self, x: &Operand, axis: usize) -> Tensor {
        let start = if self.rng.bool() { self.constant(0) } else { self.size() };
        let step = if self.rng.bool() { self.small_size() } else { self.size() };
        let size = if self.rng.bool() {
            self.arithmetic(Elementwise::Div, x.extents[axis], step)
        } else {
            self.size()
        };
        let model = x.model.slice(axis, start.exact(), size.exact(), step.exact());
        self.view(Op::Slice { axis }, x.value, &[start, size, step], x.extents.len(), model)
    }

    fn tile(&mut self, x: &Operand, axis: usize) -> Tensor {
        let mut repeats = vec![self.constant(1); x.extents.len()];
        repeats[axis] = self.size();
        self.view(
            Op::Tile,
            x.value,
            &repeats,
            repeats.len(),
            x.model.tile(axis, repeats[axis].exact()),
        )
    }

    fn window(&mut self, x: &Operand, axis: usize) -> Tensor {
        let settings =
            [(); 4].map(|()| if self.rng.bool() { self.small_size() } else { self.size() });
        // The reach along either new axis is checked, even if the other is empty.
        self.may_be_too_large |= settings[..2].iter().any(|size| size.truth == 0);
        let model = x.model.window(axis, settings.map(Size::exact));
        self.view(Op::Window { axis }, x.value, &settings, x.extents.len() + 1, model)
    }

    fn pad(&mut self, x: &Operand, axis: usize) -> Tensor {
        let fill = self.constant(7);
        let low = self.size();
        let high = self.size();
        let mut settings = vec![self.constant(0); 1 + 2 * x.extents.len()];
        settings[0] = fill;
        settings[1 + 2 * axis] = low;
        settings[2 + 2 * axis] = high;
        self.view(
            Op::Pad,
            x.value,
            &settings,
            x.extents.len(),
            x.model.pad(axis, low.exact(), high.exact(), fill.truth),
        )
    }

    /// Joins copies of the tensor; now and then so many that the sum of the largest extents wraps.
    fn concat(&mut self, x: &Operand, axis: usize) -> Tensor {
        let copies = if x.extents[axis].truth == MAX_EXTENT && self.one_in(4) {
            256
        } else {
            self.rng.usize(2..4)
        };
        let rank = x.extents.len();
        let value = self.emit(Op::Concat { axis }, &vec![x.value; copies], rank);
        Tensor { value, rank, model: x.model.tile(axis, copies as i128) }
    }

    fn sum(&mut self, x: &Operand, axis: usize) -> Tensor {
        if x.model.shape[axis] > MAX_SUMMED && x.model.count() > 0 {
            return self.plus_positions(x, axis);
        }
        let op = Op::Reduce { combine: Elementwise::Add, axes: [axis][..].into() };
        self.view(op, x.value, &[], x.extents.len() - 1, x.model.sum(axis))
    }

    fn plus_positions(&mut self, x: &Operand, axis: usize) -> Tensor {
        let rank = x.extents.len();
        let mut along = vec![self.constant(1); rank];
        along[axis] = x.extents[axis];
        let positions = self.emit(Op::Iota, &[x.extents[axis].value], 1);
        let positions = self.view(Op::Reshape, positions, &along, rank, None).value;
        let positions = self.view(Op::Broadcast, positions, &x.extents, rank, None).value;
        let value = self.emit(Op::Map(Elementwise::Add), &[x.value, positions], rank);
        Tensor { value, rank, model: x.model.plus_positions(axis) }
    }

    /// Returns up to two elements along each axis of the tensor, then its extents and a comparison
    /// of two sizes.
    fn finish(mut self, x: Tensor) -> ExtremeCase {
        self.may_be_too_large |=
            x.model.as_ref().is_some_and(|model| model.volume() > MAX_STATIC_VOLUME);
        let two = self.constant(2);
        let one = self.constant(1);
        let mut corner = x;
        let mut scalars = Vec::new();
        for axis in 0..corner.rank {
            let truth = corner.model.as_ref().map_or(0, |model| model.shape[axis] as i64);
            let extent = Size { value: self.emit(Op::Dim { axis }, &[corner.value], 0), truth };
            let size = self.arithmetic(Elementwise::Min, extent, two);
            let start = if self.rng.bool() {
                self.constant(0)
            } else {
                self.arithmetic(Elementwise::Sub, extent, size)
            };
            let model =
                corner.model.and_then(|model| model.slice(axis, start.exact(), size.exact(), 1));
            corner = self.view(
                Op::Slice { axis },
                corner.value,
                &[start, size, one],
                corner.rank,
                model,
            );
            scalars.push(extent);
        }
        let a = self.size();
        let b = self.size();
        let is_less = self.emit(Op::Map(Elementwise::Lt), &[a.value, b.value], 0);
        let value = self.emit(Op::Cast { to: ElementType::I64 }, &[is_less], 0);
        scalars.push(Size { value, truth: (a.truth < b.truth).into() });

        let results: Vec<_> =
            [corner.value].into_iter().chain(scalars.iter().map(|size| size.value)).collect();
        let expected = corner.model.map(|model| {
            [model.to_vec()]
                .into_iter()
                .chain(scalars.iter().map(|size| vec![size.truth]))
                .collect()
        });
        ExtremeCase {
            case: self.case.returning(&results),
            expected,
            may_be_too_large: self.may_be_too_large,
        }
    }
}

fn exact(sizes: &[Size]) -> Vec<i128> {
    sizes.iter().map(|size| size.exact()).collect()
}
