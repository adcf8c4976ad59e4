//! Branches and loops. The rows that a loop emits go into a list, which is stacked afterwards.

use std::cell::RefCell;

use tenon_ir::build::{Error, Result, Val, axis_in};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{ElementType, Type, ensure};

use super::multi;
use super::operands::Settings;

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        multi("If", 1, branch),
        multi("Loop", 1, repeat),
        multi("Scan", 8, batched_scan),
        multi("Scan", 9, scan),
    ]
}

fn branch<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let condition = node.operand(0)?.item(ElementType::Bool);
    node.builder().if_else(condition, || node.inline_region(0, &[]), || node.inline_region(1, &[]))
}

/// What a loop emits. A stack of no rows has nothing to take its shape from, so it goes by this.
struct Emitted<'a, 'b> {
    /// The type that the file declares for each row. It is only a hint.
    declared: &'a [Type],
    /// The rows from when the body was last built. There are none if it always fails, which is fine
    /// if it never runs.
    rows: RefCell<Vec<Val<'b>>>,
}

impl<'a, 'b> Emitted<'a, 'b> {
    fn new(declared: &'a [Type]) -> Self {
        Self { declared, rows: RefCell::default() }
    }

    /// Takes the rows off a body's results, where they follow `carried` others.
    fn take(&self, results: &mut Vec<Val<'b>>, carried: usize) -> Result<Vec<Val<'b>>> {
        let expected = carried + self.declared.len();
        ensure!(
            results.len() == expected,
            "the body gives {} results, not {expected}",
            results.len()
        );
        self.rows.replace(results.split_off(carried));
        Ok(self.rows.borrow().clone())
    }

    /// Stacks the finished lists.
    fn stack(&self, lists: &[Val<'b>]) -> Result<Vec<Val<'b>>> {
        let rows = self.rows.borrow();
        let stack = |position: usize| {
            stack_rows(lists[position], rows.get(position).copied(), &self.declared[position])
        };
        (0..lists.len()).map(stack).collect()
    }
}

/// Stacks a list of rows like `row`. If it is empty, each extent of a row is the inferred one, else
/// the declared one, else 0.
fn stack_rows<'b>(list: Val<'b>, row: Option<Val<'b>>, declared: &Type) -> Result<Val<'b>> {
    let b = list.builder();
    let unknown =
        || Error::invalid("the body always fails, so the type of what it emits is unknown");
    let element = match row {
        Some(row) => row.element()?,
        None => declared.element().ok_or_else(unknown)?,
    };
    let mut fallback = Vec::new();
    for dim in declared.dims().into_iter().flatten() {
        fallback.push(b.index(dim.as_static().unwrap_or(0)));
    }
    let Some(row) = row.filter(|row| row.ty().rank().is_some()) else {
        return Ok(list.list_stack(element, Some(&fallback)));
    };
    let extents = row.dims()?;
    if fallback.len() != extents.len() {
        fallback = vec![b.index(0); extents.len()];
    }
    // The loop's own regions are attached to it by now, while those around it are still open.
    let outlives_loop =
        |extent: Val| b.func().parent_op(b.func().defining_region(extent.value())).is_none();
    let invariant_axes: Vec<_> =
        (0..extents.len()).filter(|&axis| outlives_loop(extents[axis])).collect();
    for &axis in &invariant_axes {
        fallback[axis] = extents[axis];
    }
    let stacked = list.list_stack(element, Some(&fallback));
    for axis in invariant_axes {
        b.check(
            stacked.dim(axis + 1).equal(extents[axis]),
            "the rows of a loop differ in shape",
            &[],
        )?;
    }
    Ok(stacked)
}

/// The slice that a loop along `axis` reads in one step. If there are no steps, it only has the
/// right type.
pub(super) fn step_of<'b>(x: Val<'b>, axis: usize, at: Val<'b>) -> Val<'b> {
    x.then(|_| {
        let mut others = x.dims()?;
        let is_empty = axis < others.len() && others.remove(axis).as_int() == Some(0);
        Ok(if is_empty { x.like(0).broadcast(&others) } else { x.take(axis, at, false) })
    })
}

/// Runs `step` on each index below `count`, upwards or downwards. It gives the next state and then
/// a row for each of `row_hints`, which is stacked at its index. The results are the last state and
/// the stacks.
pub(super) fn scan_steps<'b>(
    count: Val<'b>,
    downwards: bool,
    initial: &[Val<'b>],
    row_hints: &[Type],
    step: impl Fn(Val<'b>, &[Val<'b>]) -> Result<Vec<Val<'b>>>,
) -> Result<(Vec<Val<'b>>, Vec<Val<'b>>)> {
    let b = count.builder();
    let rows = Emitted::new(row_hints);
    // The loop carries the state, and then a list for each kind of row.
    let mut start = initial.to_vec();
    start.extend(row_hints.iter().map(|_| b.list(None, count, None)));
    let mut state = b.for_loop(count, &start, |done, carried| {
        let (state, lists) = carried.split_at(initial.len());
        let at = if downwards { count - 1 - done } else { done };
        let mut next = step(at, state)?;
        let rows = rows.take(&mut next, state.len())?;
        next.extend(lists.iter().zip(rows).map(|(list, row)| list.list_set(at, row)));
        Ok(next)
    })?;
    let stacks = rows.stack(&state.split_off(initial.len()))?;
    for stack in stacks.iter().filter(|stack| stack.ty().rank().is_some()) {
        b.check(
            stack.dim(0).equal(count),
            "a loop emitted {} rows in {} steps",
            &[stack.dim(0), count],
        )?;
    }
    Ok((state, stacks))
}

fn repeat<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let (args, results) = node.region_types(0)?;
    let limit = node.index(0)?;
    let condition = node.scalar(1)?;
    // With nothing to carry, the condition or both of the first two operands may be left off.
    let initial = &node.operands()[node.operands().len().min(2)..];
    ensure!(
        args.len() == 2 + initial.len() && results.len() > initial.len(),
        "the body does not fit {} carried values",
        initial.len()
    );
    let row_hints = &results[1 + initial.len()..];
    let rows = Emitted::new(row_hints);

    // The loop carries a counter, the condition, the values, and a list for each kind of row.
    const COUNTER: usize = 0;
    const CONDITION: usize = 1;
    const FIRST_VALUE: usize = 2;
    let mut start = vec![b.index(0), condition.unwrap_or(b.boolean(true))];
    start.extend(initial);
    start.extend(row_hints.iter().map(|_| b.list(None, 0, None)));
    let mut last = b.while_loop(
        &start,
        // The standard ignores the body's condition if the loop has no condition operand. ONNX
        // Runtime does not, and ONNX Script writes a `for` with a `break` that way.
        |carried| match limit {
            Some(limit) => Ok(carried[COUNTER].less(limit) & carried[CONDITION]),
            None => Ok(carried[CONDITION]),
        },
        |carried| {
            let (values, lists) = carried[FIRST_VALUE..].split_at(initial.len());
            let head = [COUNTER, CONDITION].map(|at| as_declared(carried[at], &args[at]));
            let mut given = node.inline_region(0, &[&head, values].concat())?;
            let rows = rows.take(&mut given, 1 + values.len())?;

            let mut next = vec![carried[COUNTER] + 1, given[0].item(ElementType::Bool)];
            next.extend(&given[1..]);
            next.extend(lists.iter().zip(rows).map(|(list, row)| list.list_push(row)));
            Ok(next)
        },
    )?;
    let mut values = last.split_off(FIRST_VALUE);
    let stacks = rows.stack(&values.split_off(initial.len()))?;
    Ok([values, stacks].concat())
}

/// Old exporters declare a loop's counter and condition as vectors.
fn as_declared<'b>(scalar: Val<'b>, declared: &Type) -> Val<'b> {
    if declared.rank() == Some(1) { scalar.unsqueeze(&[0]) } else { scalar }
}

/// A scan's initial state and the tensors that it reads.
fn scan_operands<'a, 'b>(
    node: &Node<'b>,
    operands: &'a [Val<'b>],
) -> Result<(&'a [Val<'b>], &'a [Val<'b>])> {
    let count: usize = node.attr("num_scan_inputs")?;
    ensure!(
        (1..=operands.len()).contains(&count),
        "'num_scan_inputs' is {count}, with {} operands",
        operands.len()
    );
    Ok(operands.split_at(operands.len() - count))
}

/// An attribute with an integer for each of `count` tensors, 0 by default.
fn per_tensor(node: &Node, name: &str, count: usize) -> Result<Vec<i64>> {
    let values = node.attr_or(name, vec![0; count])?;
    ensure!(
        values.len() == count,
        "attribute '{name}' needs {count} values, but has {}",
        values.len()
    );
    Ok(values)
}

/// An attribute with a direction for each of `count` tensors: 0 is forwards, and 1 backwards.
fn directions(node: &Node, name: &str, count: usize) -> Result<Vec<i64>> {
    let directions = per_tensor(node, name, count)?;
    ensure!(
        directions.iter().all(|direction| matches!(direction, 0 | 1)),
        "attribute '{name}' may hold only 0 and 1"
    );
    Ok(directions)
}

fn reversed_if<'b>(tensors: impl IntoIterator<Item = Val<'b>>, directions: &[i64]) -> Vec<Val<'b>> {
    tensors
        .into_iter()
        .zip(directions)
        .map(|(x, &direction)| if direction == 0 { x } else { x.reverse(0) })
        .collect()
}

/// Runs the body along the first axis of the inputs, and gives the last state and the stacked rows.
fn scan_body<'b>(
    node: &Node<'b>,
    initial: &[Val<'b>],
    inputs: &[Val<'b>],
) -> Result<(Vec<Val<'b>>, Vec<Val<'b>>)> {
    let count = inputs[0].dim(0);
    for input in inputs {
        let message = "the scanned inputs differ in length: {} and {}";
        node.builder().check(input.dim(0).equal(count), message, &[count, input.dim(0)])?;
    }
    let (_, results) = node.region_types(0)?;
    ensure!(
        results.len() >= initial.len(),
        "the body does not fit {} carried values",
        initial.len()
    );
    scan_steps(count, false, initial, &results[initial.len()..], |at, state| {
        let rows = inputs.iter().map(|&input| step_of(input, 0, at));
        node.inline_region(0, &state.iter().copied().chain(rows).collect::<Vec<_>>())
    })
}

fn scan<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let (initial, inputs) = scan_operands(node, node.operands())?;
    let leading =
        |(x, axis): (&Val<'b>, i64)| x.then(|_| Ok(x.move_axis(axis_in(axis, x.rank()?)?, 0)));
    let moved = inputs.iter().zip(per_tensor(node, "scan_input_axes", inputs.len())?).map(leading);
    let inputs = reversed_if(moved, &directions(node, "scan_input_directions", inputs.len())?);

    let (mut results, stacks) = scan_body(node, initial, &inputs)?;
    let axes = per_tensor(node, "scan_output_axes", stacks.len())?;
    let stacks = reversed_if(stacks, &directions(node, "scan_output_directions", axes.len())?);
    for (mut stack, axis) in stacks.into_iter().zip(axes) {
        // Only a move needs the rank, which may be unknown.
        if axis != 0 {
            stack = stack.move_axis(0, axis_in(axis, stack.rank()?)?);
        }
        results.push(stack);
    }
    Ok(results)
}

/// In opset 8 every tensor has a batch axis first, and each sequence may have its own length.
fn batched_scan<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let operands =
        node.operands().get(1..).ok_or_else(|| Error::invalid("there is nothing to scan"))?;
    let (initial, inputs) = scan_operands(node, operands)?;
    let directions = directions(node, "directions", inputs.len())?;
    let steps = inputs[0].dim(1);
    let (_, body_results) = node.region_types(0)?;
    let no_hints = vec![Type::Any; body_results.len()];

    // An outer scan over the batch has no state, and emits all the results of each sequence.
    let (_, results) = scan_steps(inputs[0].dim(0), false, &[], &no_hints, |at, _| {
        let own = |x: &Val<'b>| step_of(*x, 0, at);
        let length = node.optional_operand(0).map_or(steps, |lengths| own(&lengths));
        let inputs = reversed_if(inputs.iter().map(|x| own(x).slice(0, 0, length, 1)), &directions);
        let initial: Vec<_> = initial.iter().map(own).collect();
        let (mut results, stacks) = scan_body(node, &initial, &inputs)?;
        for stack in stacks {
            // Zeros bring a short sequence's rows to the length of the others.
            let mut amounts = vec![(at.like(0), at.like(0)); stack.rank()?];
            amounts[0].1 = steps - length;
            results.push(stack.pad(0, &amounts));
        }
        Ok(results)
    })?;
    Ok(results)
}
