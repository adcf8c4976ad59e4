//! Finds the meaning of each op that takes tensors and makes at most one.

use tenon_ir::{ElementType, Op, format_message};
use tenon_runtime::host::{RunError, Tensor};

use crate::array::{Elements, from_dense, sizes, tabulate};
use crate::indexing::Addressing;
use crate::meter::Meter;
use crate::products::{Geometry, matmul};
use crate::{Result, combine, elementwise, views};

pub fn apply<'a>(meter: &Meter, op: &Op, operands: &[Tensor<'a>]) -> Result<Option<Tensor<'a>>> {
    let result = match (op, operands) {
        (Op::Check { message }, [condition, scalars @ ..]) => {
            return if condition.truth()? {
                Ok(None)
            } else {
                Err(failure(message, scalars))
            };
        }
        (Op::Fail { message }, scalars) => Err(failure(message, scalars)),
        (Op::Constant { value }, []) => from_dense(meter, value),
        (Op::Iota, [size]) => tabulate(meter, ElementType::I64, &[size.size()?], |offset| {
            Ok(offset as u64)
        }),
        (Op::Dim { axis }, [x]) => Ok(Tensor::scalar(x.extent(*axis)? as i64)),
        (Op::Pack, [first, ..]) => {
            ensure!(first.shape().is_empty(), "{first:?} is not a scalar");
            operands
                .iter()
                .try_for_each(|other| elementwise::alike(first, other))?;
            tabulate(meter, first.element_type(), &[operands.len()], |offset| {
                Ok(operands[offset].bits(0))
            })
        }

        (Op::Map(function), _) => elementwise::map(meter, *function, operands),
        (Op::Cast { to }, [x]) => elementwise::cast(meter, x, *to),
        (Op::Bitcast { to }, [x]) => elementwise::bitcast(meter, x, *to),
        (Op::Select, [condition, if_true, if_false]) => {
            elementwise::select(meter, condition, if_true, if_false)
        }

        (Op::Reshape, [x, shape @ ..]) => views::reshape(x, &sizes(shape)?),
        (Op::Broadcast, [x, shape @ ..]) => views::broadcast(meter, x, &sizes(shape)?),
        (Op::Transpose { perm }, [x]) => views::transpose(meter, x, perm),
        (Op::Slice { axis }, [x, start, size, step]) => {
            views::slice(meter, x, *axis, start.index()?, size.size()?, step.index()?)
        }
        (Op::Tile, [x, repeats @ ..]) => views::tile(meter, x, &sizes(repeats)?),
        (Op::Pad, [x, fill, amounts @ ..]) => views::pad(meter, x, fill, &sizes(amounts)?),
        (Op::Concat { axis }, _) => views::concat(meter, operands, *axis),
        (Op::Window { axis }, [x, count, size, stride, dilation]) => views::window(
            meter,
            x,
            *axis,
            [count.size()?, size.size()?],
            [stride.index()?, dilation.index()?],
        ),
        (Op::Gather { follows, wrap }, [x, indices @ ..]) => {
            Addressing::new(x, indices, follows, *wrap)?.gather(meter)
        }

        (
            Op::Scatter {
                follows,
                wrap,
                combine,
            },
            [x, updates, indices @ ..],
        ) => Addressing::new(x, indices, follows, *wrap)?.scatter(meter, updates, *combine),
        (Op::Reduce { combine, axes }, [x]) => combine::reduce(meter, x, *combine, axes),
        (Op::Scan { combine, axis }, [x]) => combine::scan(meter, x, *combine, *axis),
        (Op::Argsort { descending }, [x]) => combine::argsort(meter, x, *descending),
        (Op::NonZero, [mask]) => combine::nonzero(meter, mask),
        (Op::MatMul, [a, b]) => matmul(meter, a, b),
        (
            Op::Conv {
                strides,
                dilations,
                groups,
            },
            [x, w, pads @ ..],
        ) => Geometry {
            strides,
            dilations,
            groups: *groups,
        }
        .conv(meter, x, w, pads),
        (
            Op::ConvTranspose {
                strides,
                dilations,
                groups,
            },
            [x, w, pads @ ..],
        ) => Geometry {
            strides,
            dilations,
            groups: *groups,
        }
        .conv_transpose(meter, x, w, pads),
        _ => fail!("{} cannot be evaluated on {operands:?}", op.name()),
    };
    result.map(Some)
}

fn failure(message: &str, scalars: &[Tensor]) -> RunError {
    RunError::Failed(format_message(
        message,
        scalars.iter().filter(|x| x.len() == 1).map(|x| x.at(0)),
    ))
}
