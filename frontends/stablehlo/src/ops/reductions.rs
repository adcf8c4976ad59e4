//! `reduce` and `reduce_window`. The bodies that JAX writes become `core` reductions; any other
//! runs in a loop.

use Elementwise::*;

use tenon_frontend_common::compose::Sequences;

use super::body::{Computation, Formula};
use super::extremes::{combine, combine_all};
use super::prelude::*;
use super::views::dilate;

const REDUCERS: [Elementwise; 7] = [Add, Mul, Min, Max, And, Or, Xor];

/// The attributes of `reduce_window`, in the order in which its dynamic form has them as operands.
const WINDOW_SETTINGS: [&str; 5] =
    ["window_dimensions", "window_strides", "base_dilations", "window_dilations", "padding"];

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        Lowering::multi("reduce", |node| {
            let reduction = Reduction::new(node, node.operands())?;
            reduction
                .over(&reduction.inputs, &axes(node, "dimensions", reduction.inputs[0].rank()?)?)
        }),
        Lowering::multi("reduce_window", |node| {
            reduce_window(node, node.operands(), |setting| {
                fixed_sizes(node, WINDOW_SETTINGS[setting])
            })
        }),
    ]
}

/// The custom call that has the settings of the windows as its last operands.
pub(super) fn dynamic_reduce_window<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let count = node.operands().len().saturating_sub(WINDOW_SETTINGS.len());
    reduce_window(node, &node.operands()[..count], |setting| given_sizes(node, count + setting))
}

struct Reduction<'a, 'b> {
    inputs: Vec<Val<'b>>,
    initial: &'a [Val<'b>],
    body: Computation<'a, 'b>,
    /// How each input is combined, if that is all that the body does.
    maps: Option<Vec<Elementwise>>,
}

impl<'a, 'b> Reduction<'a, 'b> {
    fn new(node: &'a Node<'b>, operands: &'a [Val<'b>]) -> Result<Self> {
        let (inputs, initial) = operands.split_at(operands.len() / 2);
        ensure!(inputs.len() == initial.len(), "needs one initial value per input");
        same_shape(inputs)?;
        for value in initial {
            check_shapes(&value.dims()?, &[], "the operands")?;
        }
        // The results may have wider types than the inputs.
        let mut inputs = inputs.to_vec();
        for (input, declared) in inputs.iter_mut().zip(node.declared_types().iter()) {
            if let Some(element) = declared.element() {
                *input = input.cast(element);
            }
        }
        let body = Computation::new(node, &inputs.repeat(2))?;
        Ok(Self { maps: body.as_maps(&REDUCERS)?, inputs, initial, body })
    }

    fn initial(&self, position: usize) -> Result<Val<'b>> {
        Ok(self.initial[position].cast(self.inputs[position].element()?))
    }

    fn all_initial(&self) -> Result<Vec<Val<'b>>> {
        (0..self.inputs.len()).map(|position| self.initial(position)).collect()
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
            let mut results = Vec::new();
            for (position, &function) in maps.iter().enumerate() {
                let result = combine_all(function, &[views[position]], |function, x| {
                    x[0].reduce(function, axes, false)
                })?;
                results.push(self.started(position, function, result)?);
            }
            return Ok(results);
        }
        let formula = self.body.formula(views.len())?;
        let initial = self.all_initial()?;
        if let Some(extreme) = self.body.trace(|args, results| Ok(as_arg_extreme(args, results)))? {
            let found = arg_extreme(extreme, views[0], views[1], axes)?;
            return formula.apply(&[initial, found].concat());
        }

        // Any other body takes one step for each reduced position, on all kept ones at once.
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
            let mut results = Vec::new();
            for (position, &function) in maps.iter().enumerate() {
                let result = combine_all(function, &[self.inputs[position]], |function, x| {
                    x[0].cumulative(function, axis, false, is_reversed)
                })?;
                results.push(self.started(position, function, result)?);
            }
            return Ok(results);
        }

        // The body must be associative, so each round can double the run that every element stands
        // for.
        let b = self.inputs[0].builder();
        let formula = self.body.formula(self.inputs.len())?;
        let extent = self.inputs[0].dim(axis);
        let start = [&[b.index(1)], &self.inputs[..]].concat();
        let last = b.while_loop(
            &start,
            |carried| Ok(carried[0].less(extent)),
            |carried| double_runs(&formula, carried, axis, extent, is_reversed),
        )?;
        formula.apply(&[&self.all_initial()?, &last[1..]].concat())
    }
}

/// One round of Hillis and Steele's scan. The loop carries the length of a run, and then tensors in
/// which each element is the total of such a run.
fn double_runs<'b>(
    formula: &Formula<'b>,
    carried: &[Val<'b>],
    axis: usize,
    extent: Val<'b>,
    is_reversed: bool,
) -> Result<Vec<Val<'b>>> {
    let (&run, totals) = carried.split_first().expect("the run's length is carried first");
    let positions = run.builder().iota(extent);
    let others = if is_reversed { positions + run } else { positions - run };
    let sources = others.clamp(0, (extent - 1).max(0));
    let shifted: Vec<_> = totals.iter().map(|total| total.take(axis, sources, false)).collect();
    // The body need not be commutative, so the earlier run comes first.
    let pair = if is_reversed { [totals, &shifted] } else { [&shifted, totals] };
    let has_other = others.equal(sources).along(axis, totals[0].rank()?);
    let mut next = vec![run * 2];
    for (combined, &total) in formula.apply(&pair.concat())?.into_iter().zip(totals) {
        next.push(has_other.select(combined, total));
    }
    Ok(next)
}

/// `Max` or `Min` if a body keeps the extreme value, or else a NaN, with the least index that has
/// it.
fn as_arg_extreme(args: &[Val], results: &[Val]) -> Option<Elementwise> {
    let &[x, i, y, j] = args else { return None };
    if !i.element().is_ok_and(ElementType::is_integer) {
        return None;
    }
    for (extreme, is_better) in [(Max, x.greater(y)), (Min, x.less(y))] {
        let keeps_value = is_better | x.is_nan();
        let value = keeps_value.select(x, y);
        let keeps_index = keeps_value | (x.equal(y) & i.less(j));
        if results == [value, keeps_index.select(i, j)] {
            return Some(extreme);
        }
    }
    None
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
    axis: usize,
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

/// `setting` gives each of [`WINDOW_SETTINGS`], by its position there.
fn reduce_window<'b>(
    node: &Node<'b>,
    operands: &[Val<'b>],
    setting: impl Fn(usize) -> Result<Vec<Val<'b>>>,
) -> Result<Vec<Val<'b>>> {
    let reduction = Reduction::new(node, operands)?;
    let extents = reduction.inputs[0].dims()?;
    let rank = extents.len();
    let sizes = per_axis(setting(0)?, rank, "settings")?;
    let strides = per_axis(setting(1)?, rank, "settings")?;
    let base_dilations = per_axis(setting(2)?, rank, "settings")?;
    let dilations = per_axis(setting(3)?, rank, "settings")?;
    let padding = pairs(setting(4)?, rank)?;
    let mut moving = Vec::new();
    for axis in 0..rank {
        let sliding = Sliding {
            axis,
            size: sizes[axis],
            stride: strides[axis],
            base_dilation: base_dilations[axis],
            dilation: dilations[axis],
            padding: padding[axis],
        };
        if !sliding.is_idle() {
            moving.push(sliding);
        }
    }

    // JAX writes a cumulative sum as windows, which would take quadratic time.
    if let [sliding] = moving[..]
        && let Some(is_reversed) = sliding.as_scan(extents[sliding.axis])
    {
        return reduction.running(sliding.axis, is_reversed);
    }

    let mut views = Vec::new();
    for (position, &input) in reduction.inputs.iter().enumerate() {
        let fill = match &reduction.maps {
            Some(maps) => identity(maps[position], input)?,
            None => reduction.initial(position)?,
        };
        views.push(windows_of(input, fill, &moving, &padding));
    }
    // Each moving axis has become two, of which the second holds the taps.
    let tap_axes: Vec<_> =
        moving.iter().enumerate().map(|(before, sliding)| sliding.axis + before + 1).collect();
    reduction.over(&views, &tap_axes)
}

/// Dilates and pads `x` with `fill`, and replaces each moving axis by its windows and their taps.
fn windows_of<'b>(
    mut x: Val<'b>,
    fill: Val<'b>,
    moving: &[Sliding<'b>],
    padding: &[(Val<'b>, Val<'b>)],
) -> Val<'b> {
    for sliding in moving {
        x = dilate(x, sliding.axis, sliding.base_dilation - 1, fill);
    }
    let mut amounts = Vec::new();
    for (axis, &(low, high)) in padding.iter().enumerate() {
        // Cropping more than there is leaves no windows.
        amounts.push((low, high.max(-low - x.dim(axis))));
    }
    x = x.pad(fill, &amounts);
    // From the last axis to the first, since splitting one renumbers those after it.
    for sliding in moving.iter().rev() {
        x = x.windows(sliding.axis, sliding.size, sliding.stride, sliding.dilation);
    }
    x
}
