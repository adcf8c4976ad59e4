//! Branches and loops. The rows that a loop emits go into a list, which is stacked afterwards.

use std::cell::RefCell;

use tenon_ir::build::{Builder, Error, Result, Val, axis_in};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{ElementType, Type, ensure};

use super::multi;
use super::settings::Settings;

pub(super) fn rows() -> Vec<Lowering> {
    vec![multi("If", 1, branch), multi("Loop", 1, repeat), multi("Scan", 8, batched_scan), multi("Scan", 9, scan)]
}

fn branch<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let condition = node.operand(0)?.item(ElementType::Bool);
    node.builder().if_else(condition, || node.inline_region(0, &[]), || node.inline_region(1, &[]))
}

/// The rows that a loop's body emitted when it was last built. They tell the shape of a stack of no rows.
#[derive(Default)]
struct Emitted<'b>(RefCell<Vec<Val<'b>>>);

impl<'b> Emitted<'b> {
    /// Takes the last `count` of a body's results, which follow `carried` others.
    fn take(&self, results: &mut Vec<Val<'b>>, carried: usize, count: usize) -> Result<Vec<Val<'b>>> {
        ensure!(results.len() == carried + count, "the body gives {} results, not {}", results.len(), carried + count);
        self.0.replace(results.split_off(carried));
        Ok(self.0.borrow().clone())
    }

    /// Goes by the declared types if the body emitted nothing because it always fails, which is fine if it never runs.
    fn assume(&self, b: &'b Builder, declared: &[Type]) {
        let example = |ty: &Type| {
            let extents: Vec<_> =
                ty.dims().unwrap_or_default().iter().map(|dim| dim.as_static().unwrap_or(0)).collect();
            Some(b.scalar(ty.element()?, 0).broadcast(&b.indices(&extents)))
        };
        if self.0.borrow().is_empty() {
            self.0.replace(declared.iter().filter_map(example).collect());
        }
    }

    /// Stacks the finished lists.
    fn stack(&self, b: &'b Builder, lists: &[Val<'b>]) -> Result<Vec<Val<'b>>> {
        let rows = self.0.borrow();
        ensure!(rows.len() == lists.len(), "the body always fails, so the type of what it emits is unknown");
        // The loop's own regions are attached to it by now, while those around it are still open.
        let outlives_loop = |extent: &Val| b.func().parent_op(b.func().defining_region(extent.value())).is_none();
        let stack = |(row, list): (&Val<'b>, &Val<'b>)| {
            let known: Vec<_> =
                row.dims().unwrap_or_default().into_iter().map(|extent| Some(extent).filter(outlives_loop)).collect();
            let fallback: Vec<_> = known.iter().map(|extent| extent.unwrap_or(b.index(0))).collect();
            let stacked = list.list_stack(row.element()?, Some(&fallback));
            for (axis, extent) in known.into_iter().enumerate().filter_map(|(axis, extent)| Some((axis + 1, extent?))) {
                b.check(stacked.dim(axis).equal(extent), "the rows of a loop differ in shape", &[])?;
            }
            Ok(stacked)
        };
        rows.iter().zip(lists).map(stack).collect()
    }
}

/// The slice that a loop along `axis` reads in one step. If there are no steps, it only has the right type.
pub(super) fn step_of<'b>(x: Val<'b>, axis: usize, at: Val<'b>) -> Val<'b> {
    x.then(|_| {
        let mut others = x.dims()?;
        let is_empty = axis < others.len() && others.remove(axis).as_int() == Some(0);
        Ok(if is_empty { x.like(0).broadcast(&others) } else { x.take(axis, at, false) })
    })
}

/// Runs `step` on each index below `count`, upwards or downwards. It gives the next state and then `emitted` rows,
/// each of which is stacked at its index. The results are the last state and the stacks.
pub(super) fn scan_steps<'b>(
    count: Val<'b>,
    downwards: bool,
    initial: &[Val<'b>],
    emitted: usize,
    step: impl Fn(Val<'b>, &[Val<'b>]) -> Result<Vec<Val<'b>>>,
) -> Result<(Vec<Val<'b>>, Vec<Val<'b>>)> {
    let (b, rows) = (count.builder(), Emitted::default());
    let lists = (0..emitted).map(|_| b.list(None, count, None));
    let mut state = b.for_loop(count, &initial.iter().copied().chain(lists).collect::<Vec<_>>(), |done, carried| {
        let ((state, lists), at) = (carried.split_at(initial.len()), if downwards { count - 1 - done } else { done });
        let mut next = step(at, state)?;
        let rows = rows.take(&mut next, state.len(), emitted)?;
        next.extend(lists.iter().zip(rows).map(|(list, row)| list.list_set(at, row)));
        Ok(next)
    })?;
    let stacks = rows.stack(b, &state.split_off(initial.len()))?;
    for stack in stacks.iter().filter(|stack| stack.ty().rank().is_some()) {
        b.check(stack.dim(0).equal(count), "a loop emitted {} rows in {} steps", &[stack.dim(0), count])?;
    }
    Ok((state, stacks))
}

fn repeat<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let (b, rows, (args, results)) = (node.builder(), Emitted::default(), node.region_types(0)?);
    let (limit, condition, initial) = (node.index(0)?, node.scalar(1)?, node.operands().get(2..).unwrap_or_default());
    ensure!(
        args.len() == 2 + initial.len() && results.len() > initial.len(),
        "the body does not fit {} carried values",
        initial.len()
    );
    let emitted = results.len() - 1 - initial.len();
    // Old exporters declare the counter and the condition as vectors.
    let declared = |scalar: Val<'b>, ty: &Type| if ty.rank() == Some(1) { scalar.unsqueeze(&[0]) } else { scalar };

    let start = [b.index(0), condition.unwrap_or(b.boolean(true))].into_iter().chain(initial.iter().copied());
    let start: Vec<_> = start.chain((0..emitted).map(|_| b.list(None, 0, None))).collect();
    let goes_on = |carried: &[Val<'b>]| {
        Ok(match (limit, condition) {
            (Some(limit), Some(_)) => carried[0].less(limit) & carried[1],
            (Some(limit), None) => carried[0].less(limit),
            (None, _) => carried[1],
        })
    };
    let step = |carried: &[Val<'b>]| {
        let (values, lists) = carried[2..].split_at(initial.len());
        let head = [declared(carried[0], &args[0]), declared(carried[1], &args[1])];
        let mut next = node.inline_region(0, &[&head, values].concat())?;
        let rows = rows.take(&mut next, 1 + values.len(), emitted)?;
        next.splice(..1, [carried[0] + 1, next[0].item(ElementType::Bool)]);
        next.extend(lists.iter().zip(rows).map(|(list, row)| list.list_push(row)));
        Ok(next)
    };
    let mut values = b.while_loop(&start, goes_on, step)?.split_off(2);
    rows.assume(b, &results[1 + initial.len()..]);
    let stacks = rows.stack(b, &values.split_off(initial.len()))?;
    Ok([values, stacks].concat())
}

/// A scan's initial state and the tensors that it reads.
fn scan_operands<'a, 'b>(node: &Node<'b>, operands: &'a [Val<'b>]) -> Result<(&'a [Val<'b>], &'a [Val<'b>])> {
    let count: usize = node.attr("num_scan_inputs")?;
    ensure!((1..=operands.len()).contains(&count), "'num_scan_inputs' is {count}, with {} operands", operands.len());
    Ok(operands.split_at(operands.len() - count))
}

/// An attribute with an integer for each of `count` tensors, 0 by default.
fn per_tensor(node: &Node, name: &str, count: usize) -> Result<Vec<i64>> {
    let values = node.attr_or(name, vec![0; count])?;
    ensure!(values.len() == count, "attribute '{name}' needs {count} values, but has {}", values.len());
    Ok(values)
}

fn reversed_if<'b>(tensors: impl IntoIterator<Item = Val<'b>>, directions: &[i64]) -> Vec<Val<'b>> {
    tensors.into_iter().zip(directions).map(|(x, &direction)| if direction == 0 { x } else { x.reverse(0) }).collect()
}

/// Runs the body along the first axis of the inputs, and gives the last state and the stacked rows.
fn scan_body<'b>(node: &Node<'b>, initial: &[Val<'b>], inputs: &[Val<'b>]) -> Result<(Vec<Val<'b>>, Vec<Val<'b>>)> {
    let count = inputs[0].dim(0);
    for input in inputs {
        let message = "the scanned inputs differ in length: {} and {}";
        node.builder().check(input.dim(0).equal(count), message, &[count, input.dim(0)])?;
    }
    let emitted = node.region_types(0)?.1.len().saturating_sub(initial.len());
    scan_steps(count, false, initial, emitted, |at, state| {
        let rows = inputs.iter().map(|&input| step_of(input, 0, at));
        node.inline_region(0, &state.iter().copied().chain(rows).collect::<Vec<_>>())
    })
}

fn scan<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let (initial, inputs) = scan_operands(node, node.operands())?;
    let leading = |(x, axis): (&Val<'b>, i64)| x.then(|_| Ok(x.move_axis(axis_in(axis, x.rank()?)?, 0)));
    let moved = inputs.iter().zip(per_tensor(node, "scan_input_axes", inputs.len())?).map(leading);
    let inputs = reversed_if(moved, &per_tensor(node, "scan_input_directions", inputs.len())?);

    let (mut results, stacks) = scan_body(node, initial, &inputs)?;
    let axes = per_tensor(node, "scan_output_axes", stacks.len())?;
    for (stack, axis) in
        reversed_if(stacks, &per_tensor(node, "scan_output_directions", axes.len())?).into_iter().zip(axes)
    {
        results.push(if axis == 0 { stack } else { stack.move_axis(0, axis_in(axis, stack.rank()?)?) });
    }
    Ok(results)
}

/// In opset 8 every tensor has a batch axis first, and each sequence may have its own length.
fn batched_scan<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let operands = node.operands().get(1..).ok_or_else(|| Error::invalid("there is nothing to scan"))?;
    let (initial, inputs) = scan_operands(node, operands)?;
    let (directions, steps) = (per_tensor(node, "directions", inputs.len())?, inputs[0].dim(1));
    let one_sequence = |at: Val<'b>, _: &[Val<'b>]| {
        let own = |x: &Val<'b>| step_of(*x, 0, at);
        let length = node.optional_operand(0).map_or(steps, |lengths| own(&lengths));
        let inputs = reversed_if(inputs.iter().map(|x| own(x).slice(0, 0, length, 1)), &directions);
        let (mut results, stacks) = scan_body(node, &initial.iter().map(own).collect::<Vec<_>>(), &inputs)?;
        for stack in stacks {
            let mut amounts = vec![(at.like(0), at.like(0)); stack.rank()?];
            amounts[0].1 = steps - length;
            results.push(stack.pad(0, &amounts));
        }
        Ok(results)
    };
    Ok(scan_steps(inputs[0].dim(0), false, &[], node.region_types(0)?.1.len(), one_sequence)?.1)
}
