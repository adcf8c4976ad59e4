//! Finds the meaning of each op that takes tensors and makes at most one.

use tenon_ir::ops::Operands;
use tenon_ir::{ElementType, Op, below_core, format_message};
use tenon_runtime::host::{RunError, Tensor};

use crate::array::{Elements, from_dense, sizes, tabulate};
use crate::indexing::Addressing;
use crate::meter::Meter;
use crate::products::{Geometry, matmul};
use crate::{Result, combine, elementwise, library, strings, views};

pub fn apply<'a>(meter: &Meter, op: &Op, operands: &[Tensor<'a>]) -> Result<Option<Tensor<'a>>> {
    let applied = Applied { op, operands };
    let result = match op {
        Op::Check { message } => {
            let ([condition], shown) = applied.leading()?;
            return if condition.truth()? { Ok(None) } else { Err(failure(message, shown)) };
        }
        Op::Fail { message } => Err(failure(message, operands)),
        Op::Constant { value } => from_dense(meter, value),
        Op::Iota => {
            let [size] = applied.exactly()?;
            tabulate(meter, ElementType::I64, &[size.size()?], |offset| Ok(offset as u64))
        }
        Op::Dim { axis } => {
            let [x] = applied.exactly()?;
            Ok(Tensor::scalar(x.extent(*axis)? as i64))
        }
        Op::Pack => {
            let ([first], others) = applied.leading()?;
            ensure!(first.shape().is_empty(), "{first:?} is not a scalar");
            for other in others {
                elementwise::alike(first, other)?;
            }
            tabulate(meter, first.element_type(), &[operands.len()], |offset| {
                Ok(operands[offset].bits(0))
            })
        }

        Op::Map(function) => elementwise::map(meter, *function, operands),
        Op::Cast { to } => {
            let [x] = applied.exactly()?;
            elementwise::cast(meter, x, *to)
        }
        Op::Bitcast { to } => {
            let [x] = applied.exactly()?;
            elementwise::bitcast(meter, x, *to)
        }
        Op::Select => {
            let [condition, if_true, if_false] = applied.exactly()?;
            elementwise::select(meter, condition, if_true, if_false)
        }

        Op::Reshape => {
            let ([x], shape) = applied.leading()?;
            views::reshape(x, &sizes(shape)?)
        }
        Op::Broadcast => {
            let ([x], shape) = applied.leading()?;
            views::broadcast(meter, x, &sizes(shape)?)
        }
        Op::Transpose { perm } => {
            let [x] = applied.exactly()?;
            views::transpose(meter, x, perm)
        }
        Op::Slice { axis } => {
            let [x, start, size, step] = applied.exactly()?;
            views::slice(meter, x, *axis, start.index()?, size.size()?, step.index()?)
        }
        Op::Tile => {
            let ([x], repeats) = applied.leading()?;
            views::tile(meter, x, &sizes(repeats)?)
        }
        Op::Window { axis } => {
            let [x, count, size, stride, dilation] = applied.exactly()?;
            let extents = [count.size()?, size.size()?];
            let steps = [stride.index()?, dilation.index()?];
            views::window(meter, x, *axis, extents, steps)
        }
        Op::Pad => {
            let ([x, fill], amounts) = applied.leading()?;
            views::pad(meter, x, fill, &sizes(amounts)?)
        }
        Op::Concat { axis } => views::concat(meter, operands, *axis),

        Op::Gather { follows, wrap } => {
            let ([x], indices) = applied.leading()?;
            Addressing::new(x, indices, follows, *wrap)?.gather(meter)
        }
        Op::Scatter { follows, wrap, combine } => {
            let ([x, updates], indices) = applied.leading()?;
            Addressing::new(x, indices, follows, *wrap)?.scatter(meter, updates, *combine)
        }
        Op::NonZero => {
            let [mask] = applied.exactly()?;
            combine::nonzero(meter, mask)
        }

        Op::Reduce { combine, axes } => {
            let [x] = applied.exactly()?;
            combine::reduce(meter, x, *combine, axes)
        }
        Op::Scan { combine, axis } => {
            let [x] = applied.exactly()?;
            combine::scan(meter, x, *combine, *axis)
        }

        Op::Library(op) => library::apply(meter, op, operands),
        Op::Strings(op) => strings::apply(meter, op, operands),
        Op::MatMul => {
            let [a, b] = applied.exactly()?;
            matmul(meter, a, b)
        }
        Op::Conv { strides, dilations, groups } => {
            let ([x, w], pads) = applied.leading()?;
            let geometry = Geometry { strides, dilations, groups: *groups };
            geometry.conv(meter, x, w, pads)
        }
        Op::ConvTranspose { strides, dilations, groups } => {
            let ([x, w], placement) = applied.leading()?;
            let geometry = Geometry { strides, dilations, groups: *groups };
            geometry.conv_transpose(meter, x, w, placement)
        }

        // These need the state of a run, or take other values than tensors. The machine runs them.
        Op::Return
        | Op::Call { .. }
        | Op::Dispatch { .. }
        | Op::If
        | Op::Switch
        | Op::While
        | Op::Yield
        | Op::Random { .. }
        | Op::Reserve { .. }
        | Op::Widen { .. }
        | Op::Narrow { .. }
        | Op::ListNew { .. }
        | Op::ListFromTensor
        | Op::ListLength
        | Op::ListDim { .. }
        | Op::ListIsWritten
        | Op::ListGet { .. }
        | Op::ListGetList
        | Op::ListSet
        | Op::ListInsert
        | Op::ListErase
        | Op::ListResize
        | Op::ListStack { .. }
        | Op::ListConcat { .. }
        | Op::OptionalNone { .. }
        | Op::OptionalSome
        | Op::OptionalIsSome
        | Op::OptionalGet => Err(not_applicable(op, operands)),
        Op::Source { .. } | below_core!() => Err(not_applicable(op, operands)),
    };
    result.map(Some)
}

/// An op with the tensors that it is applied to.
struct Applied<'o, 'a> {
    op: &'o Op,
    operands: &'o [Tensor<'a>],
}

impl<'a> Operands for Applied<'_, 'a> {
    type Operand = Tensor<'a>;
    type Error = RunError;

    fn all(&self) -> &[Tensor<'a>] {
        self.operands
    }

    fn wrong_count(&self) -> RunError {
        not_applicable(self.op, self.operands)
    }
}

fn not_applicable(op: &Op, operands: &[Tensor]) -> RunError {
    RunError::Failed(format!("{} cannot be evaluated on {operands:?}", op.name()))
}

fn failure(message: &str, scalars: &[Tensor]) -> RunError {
    RunError::Failed(format_message(
        message,
        scalars.iter().filter(|x| x.len() == 1).map(|x| x.at(0)),
    ))
}
