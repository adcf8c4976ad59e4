//! `reduce` and `reduce_window`. The bodies that JAX writes become `core` reductions; any other
//! runs in a loop.

use Elementwise::*;

use tenon_frontend_common::compose::Sequences;

use super::body::Body;
use super::extremes::{combine, combine_all};
use super::prelude::*;
use super::views::dilate;

const REDUCERS: [Elementwise; 7] = [Add, Mul, Min, Max, And, Or, Xor];

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        Lowering::multi("reduce", |node| {
            let reduction = Reduction::new(node, node.operands())?;
            reduction
                .over(&reduction.inputs, &axes(node, "dimensions", reduction.inputs[0].rank()?)?)
        }),
        Lowering::multi("reduce_window", |node| {
            let names = [
                "window_dimensions",
                "window_strides",
                "base_dilations",
                "window_dilations",
                "padding",
            ];
            reduce_window(node, node.operands(), |setting| fixed_sizes(node, names[setting]))
        }),
    ]
}

/// The custom call that has the settings of the windows as its last operands.
pub(super) fn dynamic_reduce_window<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let count = node.operands().len().saturating_sub(5);
    reduce_window(node, &node.operands()[..count], |setting| given_sizes(node, count + setting))
}

struct Reduction<'a, 'b> {
    inputs: Vec<Val<'b>>,
    initial: &'a [Val<'b>],
    body: Body<'a, 'b>,
    /// How each input is combined, if that is all that the body does.
    maps: Option<Vec<Elementwise>>,
}

impl<'a, 'b> Reduction<'a, 'b> {
    fn new(node: &'a Node<'b>, operands: &'a [Val<'b>]) -> Result<Self> {
        let (inputs, initial) = operands.split_at(operands.len() / 2);
        ensure!(inputs.len() == initial.len(), "needs one initial value per input");
        same_shape(inputs)?;
        initial.iter().try_for_each(|value| check_shapes(&value.dims()?, &[], "the operands"))?;
        // The results may have wider types than the inputs.
        let declared = node.declared_types();
        let widened = |(position, input): (usize, &Val<'b>)| {
            declared
                .get(position)
                .and_then(|ty| ty.element())
                .map_or(*input, |element| input.cast(element))
        };
        let inputs: Vec<_> = inputs.iter().enumerate().map(widened).collect();
        let body = Body::new(node, &inputs.repeat(2))?;
        Ok(Self { maps: body.as_maps(&REDUCERS)?, inputs, initial, body })
    }

    fn initial(&self, position: usize) -> Result<Val<'b>> {
        Ok(self.initial[position].cast(self.inputs[position].element()?))
    }

    /// Combines the initial value with a result that lacks it.
    fn started(&self, position: usize, function: Elementwise, result: Val<'b>) -> Result<Val<'b>> {
        let initial = self.initial(position)?;
        let is_neutral = initial.as_uniform() == function.identity(initial.element()?);
        if is_neutral { Ok(result) } else { combine(function, initial, result) }
    }

    /// Reduces views of the inputs.
    fn over(&self, views: &[Val<'b>], axes: &[usize]) -> Result<Vec<Val<'b>>> {
        if let Some(maps) = &self.maps {
            let reduced = |(at, &function): (usize, _)| {
                let result = combine_all(function, &[views[at]], |function, x| {
                    x[0].reduce(function, axes, false)
                })?;
                self.started(at, function, result)
            };
            return maps.iter().enumerate().map(reduced).collect();
        }
        let formula = self.body.formula(views.len())?;
        let initial =
            (0..views.len()).map(|position| self.initial(position)).collect::<Result<Vec<_>>>()?;
        if let Some(extreme) = self.body.trace(|args, results| Ok(as_arg_extreme(args, results)))? {
            return formula
                .apply(&[initial, arg_extreme(extreme, views[0], views[1], axes)?].concat());
        }
        let b = views[0].builder();
        let extents = views[0].dims()?;
        let kept = other_axes(extents.len(), &[axes]);
        let count = b.product(&pick(&extents, axes));
        let shape = pick(&extents, &kept);
        let stacked = |view: &Val<'b>| {
            view.transpose(&[axes, &kept].concat()).reshape(&[&[count], &shape[..]].concat())
        };
        let stacks: Vec<_> = views.iter().map(stacked).collect();
        let initial: Vec<_> = initial.iter().map(|value| value.broadcast(&shape)).collect();
        b.for_loop(count, &initial, |step, so_far| {
            let next = stacks.iter().map(|stack| stack.slice(0, step, 1, 1).reshape(&shape));
            formula.apply(&so_far.iter().copied().chain(next).collect::<Vec<_>>())
        })
    }

    /// Combines each element of the inputs with all that come before it along an axis, or with all
    /// after it.
    fn running(&self, axis: usize, is_reversed: bool) -> Result<Vec<Val<'b>>> {
        if let Some(maps) = &self.maps {
            let scan =
                |function, x: &[Val<'b>]| x[0].cumulative(function, axis, false, is_reversed);
            let scanned = |(at, &function): (usize, _)| {
                self.started(at, function, combine_all(function, &[self.inputs[at]], scan)?)
            };
            return maps.iter().enumerate().map(scanned).collect();
        }

        // The body must be associative, so each round can double the run that every element stands
        // for.
        let b = self.inputs[0].builder();
        let formula = self.body.formula(self.inputs.len())?;
        let extent = self.inputs[0].dim(axis);
        let rank = self.inputs[0].rank()?;
        let double = |state: &[Val<'b>]| {
            let (&run, totals) = state.split_first().expect("the run's length is carried first");
            let positions = b.iota(extent);
            let others = if is_reversed { positions + run } else { positions - run };
            let sources = others.clamp(0, (extent - 1).max(0));
            let shifted: Vec<_> =
                totals.iter().map(|total| total.take(axis, sources, false)).collect();
            let pair = if is_reversed { [totals, &shifted] } else { [&shifted, totals] };
            let has_other = others.equal(sources).along(axis, rank);
            let mut next = vec![run * 2];
            for (combined, &total) in formula.apply(&pair.concat())?.into_iter().zip(totals) {
                next.push(has_other.select(combined, total));
            }
            Ok(next)
        };
        let start = [&[b.index(1)], &self.inputs[..]].concat();
        let totals = b.while_loop(&start, |state| Ok(state[0].less(extent)), double)?.split_off(1);
        let initial =
            (0..totals.len()).map(|position| self.initial(position)).collect::<Result<Vec<_>>>()?;
        formula.apply(&[initial, totals].concat())
    }
}

/// `Max` or `Min` if a body keeps the extreme value, or else a NaN, with the least index that has
/// it.
fn as_arg_extreme(args: &[Val], results: &[Val]) -> Option<Elementwise> {
    let &[x, i, y, j] = args else { return None };
    let matches = |is_better: Val| {
        let keeps_value = is_better | x.is_nan();
        results == [keeps_value.select(x, y), (keeps_value | x.equal(y) & i.less(j)).select(i, j)]
    };
    let is_indexed = i.element().is_ok_and(ElementType::is_integer);
    [(Max, x.greater(y)), (Min, x.less(y))]
        .into_iter()
        .find(|case| is_indexed && matches(case.1))
        .map(|case| case.0)
}

fn arg_extreme<'b>(
    extreme: Elementwise,
    values: Val<'b>,
    indices: Val<'b>,
    axes: &[usize],
) -> Result<Vec<Val<'b>>> {
    let best = values.reduce(extreme, axes, false);
    let is_best = values.equal(best.unsqueeze(axes)) | values.is_nan();
    Ok(vec![best, is_best.select(indices, identity(Min, indices)?).reduce(Min, axes, false)])
}

fn identity(function: Elementwise, like: Val) -> Result<Val> {
    let identity = function
        .identity(like.element()?)
        .ok_or_else(|| Error::invalid("the function cannot reduce"))?;
    Ok(like.like(identity))
}

/// How the windows slide along one axis.
#[derive(Clone, Copy)]
struct Sliding<'b> {
    size: Val<'b>,
    stride: Val<'b>,
    base_dilation: Val<'b>,
    dilation: Val<'b>,
    padding: (Val<'b>, Val<'b>),
}

impl<'b> Sliding<'b> {
    fn is_dense(&self) -> bool {
        [self.stride, self.base_dilation, self.dilation].iter().all(|step| step.as_int() == Some(1))
    }

    fn is_idle(&self) -> bool {
        self.is_dense()
            && [self.size - 1, self.padding.0, self.padding.1]
                .iter()
                .all(|part| part.as_int() == Some(0))
    }

    /// If each window is all that comes before its element, or all that comes after it: whether it
    /// is the latter.
    fn as_scan(&self, extent: Val<'b>) -> Option<bool> {
        let is_zero = |difference: Val| difference.as_int() == Some(0);
        let (low, high) = self.padding;
        let spans =
            self.is_dense() && is_zero(self.size - extent) && is_zero(low + high + 1 - extent);
        (spans && (is_zero(low) || is_zero(high))).then(|| is_zero(low))
    }
}

/// `setting` gives the sizes, strides, base dilations, window dilations and padding, by their
/// position in this list.
fn reduce_window<'b>(
    node: &Node<'b>,
    operands: &[Val<'b>],
    setting: impl Fn(usize) -> Result<Vec<Val<'b>>>,
) -> Result<Vec<Val<'b>>> {
    let reduction = Reduction::new(node, operands)?;
    let extents = reduction.inputs[0].dims()?;
    let steps = (0..4)
        .map(|which| per_axis(setting(which)?, extents.len(), "settings"))
        .collect::<Result<Vec<_>>>()?;
    let sliding = |(axis, padding): (usize, _)| {
        let [size, stride, base_dilation, dilation] = [0, 1, 2, 3].map(|which| steps[which][axis]);
        (axis, Sliding { size, stride, base_dilation, dilation, padding })
    };
    let padding = pairs(setting(4)?, extents.len())?;
    let moving: Vec<_> =
        padding.iter().copied().enumerate().map(sliding).filter(|(_, it)| !it.is_idle()).collect();

    if let [(axis, sliding)] = moving[..]
        && let Some(is_reversed) = sliding.as_scan(extents[axis])
    {
        return reduction.running(axis, is_reversed);
    }
    let patches = |(position, &input): (usize, &Val<'b>)| {
        let fill = reduction
            .maps
            .as_ref()
            .map_or(reduction.initial(position), |maps| identity(maps[position], input))?;
        let spread =
            moving.iter().fold(input, |x, (axis, it)| dilate(x, *axis, it.base_dilation - 1, fill));
        let windows = |x: Val<'b>, (axis, it): &(usize, Sliding<'b>)| {
            x.windows(*axis, it.size, it.stride, it.dilation)
        };
        // Cropping more than there is leaves no windows.
        let limited = |(axis, &(low, high)): (usize, &(Val<'b>, Val<'b>))| {
            (low, high.max(-low - spread.dim(axis)))
        };
        let padding: Vec<_> = padding.iter().enumerate().map(limited).collect();
        Ok(moving.iter().rev().fold(spread.pad(fill, &padding), windows))
    };
    let views = reduction.inputs.iter().enumerate().map(patches).collect::<Result<Vec<_>>>()?;
    let taps: Vec<_> =
        moving.iter().enumerate().map(|(before, (axis, _))| axis + before + 1).collect();
    reduction.over(&views, &taps)
}
