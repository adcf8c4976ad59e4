//! Lists as sequences.
//!
//! A sequence declares no shape and has no unwritten slots, so both are spelt with empty tensors.
//! The first entry is a header that holds the declared [`ItemShape`], and the slots follow it. An
//! unwritten slot holds a tensor of a rank that no item has. The model's own inputs and outputs are
//! plain sequences.

use tenon_ir::{ElementType, ListType, Op, OpId, TensorType, Type, Value};

use crate::graph::{Name, int};
use crate::item_shape::{ItemShape, MAX_ITEM_RANK};
use crate::types::carrier;
use crate::{Exporter, Result, refuse};

const UNWRITTEN_RANK: usize = MAX_ITEM_RANK + 1;

impl Exporter<'_> {
    pub(crate) fn list(&self, id: OpId, operands: &[Name]) -> Result<Name> {
        let g = &self.g;
        let op = self.func.op(id);
        let is_too_deep = |&value: &Value| match self.func.ty(value) {
            Type::List(list) => list.item().and_then(TensorType::rank) > Some(MAX_ITEM_RANK),
            ty => ty.rank() > Some(MAX_ITEM_RANK + 1),
        };
        if self.func.operands(id).iter().chain(self.func.results(id)).any(is_too_deep) {
            return refuse(format!("a list of tensors of rank {UNWRITTEN_RANK} or more"));
        }
        if self.func.results(id).iter().any(|&result| self.func.ty(result).is_nested_list()) {
            return refuse("a list of lists");
        }
        Ok(match (op, operands) {
            (Op::ListNew { .. }, [length, declared @ ..]) => {
                let element = self.eventual_element(self.func.results(id)[0])?;
                let empty = self.list_from_items(
                    &g.empty_sequence(carrier(element)?),
                    element,
                    declared.first(),
                )?;
                match self.func.constant_int(self.func.operands(id)[0]) {
                    Some(0) => empty,
                    _ => self.grown(&empty, element, length)?,
                }
            }
            (Op::ListFromTensor, [x, declared @ ..]) => {
                let items = g.with("SplitToSequence", &[x], vec![int("keepdims", 0)]);
                self.list_from_items(&items, self.element(id, 0)?, declared.first())?
            }
            (Op::ListLength, [list]) => self.length(list),
            (&Op::ListDim { axis }, [list]) => self.item_shape(list, None)?.extent(axis),
            (Op::ListIsWritten, [list, position]) => self.is_written(&self.slot(list, position)),
            (&Op::ListGet { element }, [list, position, fallback @ ..]) => {
                let extents = || Ok(self.item_shape(list, fallback.first())?.known_extents());
                self.written_or_zeros(&self.slot(list, position), element, &extents)?
            }
            (Op::ListSet, [list, position, x]) => {
                self.inserted(&self.erased(list, position), position, x)
            }
            (Op::ListInsert, [list, position, x]) => self.inserted(list, position, x),
            (Op::ListErase, [list, position]) => self.erased(list, position),
            (Op::ListResize, [list, length]) => {
                self.resized(list, self.eventual_element(self.func.results(id)[0])?, length)?
            }
            (&Op::ListStack { element }, [list, fallback @ ..]) => {
                self.joined(list, element, fallback.first(), None)?
            }
            (&Op::ListConcat { element, axis }, [list, fallback @ ..]) => {
                self.joined(list, element, fallback.first(), Some(axis))?
            }
            _ => return refuse(op.name()),
        })
    }

    /// The list that holds the items of a plain sequence.
    pub(crate) fn list_from_items(
        &self,
        items: &Name,
        element: ElementType,
        declared: Option<&Name>,
    ) -> Result<Name> {
        let header = ItemShape::from_partial(&self.g, declared).to_header(carrier(element)?);
        Ok(self.g.node("SequenceInsert", &[items, &header, &self.g.index(0)]))
    }

    /// A plain sequence of a list's items, with zeros for its unwritten slots.
    pub(crate) fn items(
        &self,
        list: &Name,
        element: ElementType,
        fallback: Option<&Name>,
    ) -> Result<Name> {
        self.filled(list, element, &self.item_shape(list, fallback)?)
    }

    fn length(&self, list: &Name) -> Name {
        self.g.node("Sub", &[&self.g.node("SequenceLength", &[list]), &self.g.index(1)])
    }

    /// Where in the sequence a slot is.
    fn entry(&self, position: &Name) -> Name {
        // The largest index wraps to the least, which is as far out of range.
        self.g.node("Add", &[&self.g.without_wrapping(position), &self.g.index(1)])
    }

    fn slot(&self, list: &Name, position: &Name) -> Name {
        self.g.node("SequenceAt", &[list, &self.entry(position)])
    }

    fn is_written(&self, slot: &Name) -> Name {
        let g = &self.g;
        g.node(
            "Less",
            &[&g.node("Size", &[&g.node("Shape", &[slot])]), &g.index(UNWRITTEN_RANK as i64)],
        )
    }

    fn declared(&self, list: &Name) -> ItemShape<'_> {
        ItemShape::from_header(&self.g, &self.g.node("SequenceAt", &[list, &self.g.index(0)]))
    }

    fn inserted(&self, list: &Name, position: &Name, item: &Name) -> Name {
        let g = &self.g;
        g.assert(
            &self.declared(list).admits(&ItemShape::of(g, item)),
            "an item does not fit the list's element shape",
        );
        g.node("SequenceInsert", &[list, item, &self.entry(position)])
    }

    fn erased(&self, list: &Name, position: &Name) -> Name {
        self.g.node("SequenceErase", &[list, &self.entry(position)])
    }

    /// Appends `count` unwritten slots.
    fn grown(&self, list: &Name, element: ElementType, count: &Name) -> Result<Name> {
        let unwritten = self.g.zeros(carrier(element)?, &self.g.indices([0; UNWRITTEN_RANK]));
        self.repeated(element, list, count, "SequenceInsert", &[unwritten])
    }

    fn resized(&self, list: &Name, element: ElementType, length: &Name) -> Result<Name> {
        let g = &self.g;
        g.assert(
            &g.node("GreaterOrEqual", &[length, &g.index(0)]),
            "the length of a list is negative",
        );
        let growth = g.node("Sub", &[length, &self.length(list)]);
        let grown = self.grown(list, element, &growth)?;
        self.repeated(element, &grown, &g.node("Neg", &[&growth]), "SequenceErase", &[])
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
        let g = &self.g;
        let types = [Type::List(ListType::Unwritten(Some(element)))];
        let once = |args: &[Name]| {
            Ok(vec![
                args[1].clone(),
                g.node(operator, &Vec::from_iter(args[2..].iter().chain(operands))),
            ])
        };
        Ok(g.repeat(
            [count, &g.scalar(ElementType::Bool, true)],
            std::slice::from_ref(list),
            &types,
            &once,
        )?
        .remove(0))
    }

    /// The element type of a list, or else of the list that its first use makes of it.
    fn eventual_element(&self, list: Value) -> Result<ElementType> {
        let func = self.func;
        let successor = |&list: &Value| {
            let found = func.uses(list).iter().find_map(|found| {
                func.results(found.op)
                    .get(found.operand)
                    .filter(|&&next| matches!(func.ty(next), Type::List(_)))
            });
            found.copied()
        };
        let element =
            std::iter::successors(Some(list), successor).find_map(|list| func.ty(list).element());
        element.map_or_else(|| refuse("a list of unknown element type"), Ok)
    }

    /// Carries values through `step`, which gets each slot in turn and those values.
    fn fold_slots(
        &self,
        list: &Name,
        initial: &[Name],
        types: &[Type],
        step: &impl Fn(&Name, &[Name]) -> Result<Vec<Name>>,
    ) -> Result<Vec<Name>> {
        let body = |args: &[Name]| {
            Ok([vec![args[1].clone()], step(&self.slot(list, &args[0]), &args[2..])?].concat())
        };
        self.g.repeat(
            [&self.length(list), &self.g.scalar(ElementType::Bool, true)],
            initial,
            types,
            &body,
        )
    }

    /// Each extent from the first that knows it: the declaration, the written items where all
    /// agree, the fallback.
    fn item_shape(&self, list: &Name, fallback: Option<&Name>) -> Result<ItemShape<'_>> {
        let g = &self.g;
        let initial = [g.scalar(ElementType::Bool, false), ItemShape::unknown(g).into_vector()];
        let types = [Type::scalar(ElementType::Bool), ItemShape::ty()];
        let end = self.fold_slots(list, &initial, &types, &|slot, carried| {
            let any_written = &carried[0];
            let before = &carried[1];
            let own = ItemShape::of(g, slot);
            let shared = own.shared_with(&ItemShape::from_vector(g, before.clone()));
            let after = g.node("Where", &[any_written, &shared.into_vector(), &own.into_vector()]);
            let is_written = self.is_written(slot);
            Ok(vec![
                g.node("Or", &[any_written, &is_written]),
                g.node("Where", &[&is_written, &after, before]),
            ])
        })?;
        let written = ItemShape::from_vector(g, end[1].clone());
        Ok(self
            .declared(list)
            .refined_by(&written)
            .refined_by(&ItemShape::from_partial(g, fallback)))
    }

    fn filled(&self, list: &Name, element: ElementType, shape: &ItemShape) -> Result<Name> {
        let g = &self.g;
        let append = |slot: &Name, items: &[Name]| {
            let item = self.written_or_zeros(slot, element, &|| Ok(shape.known_extents()))?;
            Ok(vec![g.node("SequenceInsert", &[&items[0], &item])])
        };
        let types = [Type::List(ListType::Unwritten(Some(element)))];
        Ok(self
            .fold_slots(list, &[g.empty_sequence(carrier(element)?)], &types, &append)?
            .remove(0))
    }

    /// The items joined along `axis` or, without one, along a new first axis.
    fn joined(
        &self,
        list: &Name,
        element: ElementType,
        fallback: Option<&Name>,
        axis: Option<usize>,
    ) -> Result<Name> {
        let g = &self.g;
        let shape = self.item_shape(list, fallback)?;
        let items = self.filled(list, element, &shape)?;
        let settings =
            [int("axis", axis.unwrap_or(0) as i64), int("new_axis", axis.is_none().into())];
        let empty_extents = || match axis {
            Some(axis) => Ok(shape.emptied(axis).known_extents()),
            None => Ok(g.concat(&[g.indices([0]), shape.known_extents()], 0)),
        };
        let has_items = g.cast(&self.length(list), ElementType::Bool);
        self.or_zeros(
            &has_items,
            &|| g.with("ConcatFromSequence", &[&items], settings.to_vec()),
            element,
            &empty_extents,
        )
    }

    fn written_or_zeros(
        &self,
        slot: &Name,
        element: ElementType,
        extents: &dyn Fn() -> Result<Name>,
    ) -> Result<Name> {
        self.or_zeros(&self.is_written(slot), &|| slot.clone(), element, extents)
    }

    /// `value` where the condition holds, and else zeros. Only the arm that is taken is computed,
    /// or can fail.
    fn or_zeros(
        &self,
        condition: &Name,
        value: &dyn Fn() -> Name,
        element: ElementType,
        extents: &dyn Fn() -> Result<Name>,
    ) -> Result<Name> {
        let g = &self.g;
        let zeros = |_: &[Name]| Ok(vec![g.zeros(carrier(element)?, &extents()?)]);
        Ok(g.if_else(
            condition,
            &[TensorType::unranked(element).into()],
            &|_| Ok(vec![value()]),
            &zeros,
        )?
        .remove(0))
    }
}
