//! Lists as sequences.
//!
//! A sequence has no unwritten slot. One of a list that declares its whole shape holds zeros; any other holds an empty
//! tensor of rank [`UNWRITTEN_RANK`], which a read turns into zeros.

use tenon_ir::{ElementType, ListType, Op, OpId, TensorType, Type, Value};

use crate::graph::{Name, int};
use crate::types::carrier;
use crate::{Exporter, Result, refuse};

const UNWRITTEN_RANK: usize = 9;

impl Exporter<'_> {
    pub(crate) fn list(&self, id: OpId, operands: &[Name]) -> Result<Name> {
        let (g, op) = (&self.g, self.func.op(id));
        let is_too_deep = |&item: &Value| self.func.ty(item).rank() >= Some(UNWRITTEN_RANK);
        if self.func.operands(id).iter().any(is_too_deep) {
            return refuse(format!("a list of tensors of rank {UNWRITTEN_RANK} or more"));
        }
        Ok(match (op, operands) {
            (Op::ListNew { .. }, [length, declared @ ..]) => self.new_list(id, length, declared.first())?,
            (Op::ListFromTensor, [x, ..]) => g.with("SplitToSequence", &[x], vec![int("keepdims", 0)]),
            (Op::ListLength, [list]) => g.node("SequenceLength", &[list]),
            (Op::ListIsWritten, [list, position]) => self.is_written(&g.node("SequenceAt", &[list, position])),
            (&Op::ListGet { element }, [list, position, fallback @ ..]) => {
                self.item(list, position, element, fallback.first())?
            }
            (Op::ListSet, [list, position, x]) => {
                g.node("SequenceInsert", &[&g.node("SequenceErase", &[list, position]), x, position])
            }
            (Op::ListInsert, [list, position, x]) => g.node("SequenceInsert", &[list, x, position]),
            (Op::ListErase, [list, position]) => g.node("SequenceErase", &[list, position]),
            (Op::ListResize, [list, length]) => self.resized(id, list, length)?,
            (&Op::ListStack { element }, [list, fallback @ ..]) => {
                let empty = fallback.first().map(|item| g.concat(&[g.indices([0]), item.clone()], 0));
                self.joined(&self.filled(list, element, fallback.first())?, element, empty, [0, 1])?
            }
            (&Op::ListConcat { element, axis }, [list, fallback @ ..]) => {
                let emptied = |item| g.node("ScatterElements", &[item, &g.indices([axis as i64]), &g.indices([0])]);
                self.joined(
                    &self.filled(list, element, fallback.first())?,
                    element,
                    fallback.first().map(emptied),
                    [axis as i64, 0],
                )?
            }
            _ => return refuse(op.name()),
        })
    }

    fn new_list(&self, id: OpId, length: &Name, declared: Option<&Name>) -> Result<Name> {
        let (g, func) = (&self.g, self.func);
        let element = self.eventual_element(func.results(id)[0])?;
        let wide = carrier(element)?;
        let empty = g.empty_sequence(wide);
        if func.constant_int(func.operands(id)[0]) == Some(0) {
            return Ok(empty);
        }
        let unwritten = g.indices([0; UNWRITTEN_RANK]);
        let shape = match declared {
            Some(declared) => {
                let unknown = g.with(
                    "ReduceSum",
                    &[&g.cast(&g.node("Less", &[declared, &g.index(0)]), ElementType::I64)],
                    vec![int("keepdims", 0)],
                );
                let types = [TensorType::unranked(ElementType::I64).into()];
                g.if_else(&g.cast(&unknown, ElementType::Bool), &types, &|_| Ok(vec![unwritten.clone()]), &|_| {
                    Ok(vec![declared.clone()])
                })?
                .remove(0)
            }
            None => unwritten,
        };
        self.repeated(element, &empty, length, "SequenceInsert", &[g.zeros(wide, &shape)])
    }

    fn resized(&self, id: OpId, list: &Name, length: &Name) -> Result<Name> {
        let (g, before) = (&self.g, self.g.node("SequenceLength", &[list]));
        let element = self.eventual_element(self.func.results(id)[0])?;
        let unwritten = g.zeros(carrier(element)?, &g.indices([0; UNWRITTEN_RANK]));
        let grown = self.repeated(element, list, &g.node("Sub", &[length, &before]), "SequenceInsert", &[unwritten])?;
        self.repeated(element, &grown, &g.node("Sub", &[&before, length]), "SequenceErase", &[])
    }

    /// Applies an operator to the end of a list `count` times.
    fn repeated(
        &self,
        element: ElementType,
        list: &Name,
        count: &Name,
        operator: &str,
        operands: &[Name],
    ) -> Result<Name> {
        let (g, types) = (&self.g, [Type::List(ListType::Unwritten(Some(element)))]);
        let once = |args: &[Name]| {
            Ok(vec![args[1].clone(), g.node(operator, &Vec::from_iter(args[2..].iter().chain(operands)))])
        };
        Ok(g.repeat([count, &g.scalar(ElementType::Bool, true)], std::slice::from_ref(list), &types, &once)?.remove(0))
    }

    /// The element type of a list, or else of the list that its first use makes of it.
    fn eventual_element(&self, list: Value) -> Result<ElementType> {
        let func = self.func;
        let successor = |&list: &Value| {
            let found = func.uses(list).iter().find_map(|found| {
                func.results(found.op).get(found.operand).filter(|&&next| matches!(func.ty(next), Type::List(_)))
            });
            found.copied()
        };
        let element = std::iter::successors(Some(list), successor).find_map(|list| func.ty(list).element());
        element.map_or_else(|| refuse("a list of unknown element type"), Ok)
    }

    fn item(&self, list: &Name, position: &Name, element: ElementType, fallback: Option<&Name>) -> Result<Name> {
        let item = self.g.node("SequenceAt", &[list, position]);
        self.or_zeros(&self.is_written(&item), element, fallback.cloned(), &|| item.clone())
    }

    /// The list with zeros in its unwritten slots, shaped like a written item if there is one.
    fn filled(&self, list: &Name, element: ElementType, fallback: Option<&Name>) -> Result<Name> {
        let (g, shapes) = (&self.g, [TensorType::unranked(ElementType::I64).into()]);
        let each_slot = [&g.node("SequenceLength", &[list]), &g.scalar(ElementType::Bool, true)];
        let look = |args: &[Name]| {
            let item = g.node("SequenceAt", &[list, &args[0]]);
            let shape =
                g.if_else(&self.is_written(&item), &shapes, &|_| Ok(vec![g.node("Shape", &[&item])]), &|_| {
                    Ok(args[2..].to_vec())
                })?;
            Ok([&args[1..2], &shape].concat())
        };
        let shape = g.repeat(each_slot, &[fallback.cloned().unwrap_or_else(|| g.indices([-1]))], &shapes, &look)?;
        let append = |args: &[Name]| {
            Ok(vec![
                args[1].clone(),
                g.node("SequenceInsert", &[&args[2], &self.item(list, &args[0], element, shape.first())?]),
            ])
        };
        let lists = [Type::List(ListType::Unwritten(Some(element)))];
        Ok(g.repeat(each_slot, &[g.empty_sequence(carrier(element)?)], &lists, &append)?.remove(0))
    }

    fn is_written(&self, item: &Name) -> Name {
        let g = &self.g;
        g.node("Less", &[&g.node("Size", &[&g.node("Shape", &[item])]), &g.index(UNWRITTEN_RANK as i64)])
    }

    fn joined(
        &self,
        list: &Name,
        element: ElementType,
        empty_shape: Option<Name>,
        [axis, new_axis]: [i64; 2],
    ) -> Result<Name> {
        let g = &self.g;
        let has_items = g.cast(&g.node("SequenceLength", &[list]), ElementType::Bool);
        self.or_zeros(&has_items, element, empty_shape, &|| {
            g.with("ConcatFromSequence", &[list], vec![int("axis", axis), int("new_axis", new_axis)])
        })
    }

    /// `value` where the condition holds or no shape is given, and else zeros of that shape.
    fn or_zeros(
        &self,
        condition: &Name,
        element: ElementType,
        shape: Option<Name>,
        value: &dyn Fn() -> Name,
    ) -> Result<Name> {
        let g = &self.g;
        let Some(shape) = shape else {
            g.assert(condition, "the shape of the list's items is unknown");
            return Ok(value());
        };
        // An extent of -1 must fail only if this arm runs, so the shape is hidden from constant folding.
        let zeros = |_: &[Name]| {
            Ok(vec![g.zeros(carrier(element)?, &g.node("Add", &[&shape, &g.cast(condition, ElementType::I64)]))])
        };
        Ok(g.if_else(condition, &[TensorType::unranked(element).into()], &|_| Ok(vec![value()]), &zeros)?.remove(0))
    }
}
