//! Lists and their ops. A list that nothing else refers to is updated in place.

use std::rc::Rc;

use tenon_ir::{ElementType, Op};
use tenon_runtime::host::{self, RunError, Tensor};

use crate::array::{Elements, Shape, count, misfit, zeros};
use crate::datum::Datum;
use crate::elementwise::alike;
use crate::meter::{Lease, Meter};
use crate::{Result, views};

/// One entry per axis; a negative extent is unknown.
type PartialShape = Vec<i64>;

pub struct List<'a> {
    element: Option<ElementType>,
    declared: Option<PartialShape>,
    slots: Vec<Option<Item<'a>>>,
    lease: Option<Lease>,
}

#[derive(Clone)]
enum Item<'a> {
    Tensor(Rc<Tensor<'a>>),
    List(Rc<List<'a>>),
}

impl<'a> Item<'a> {
    fn as_tensor(&self) -> Option<&Tensor<'a>> {
        match self {
            Self::Tensor(tensor) => Some(tensor),
            Self::List(_) => None,
        }
    }

    fn as_list(&self) -> Option<&Rc<List<'a>>> {
        match self {
            Self::Tensor(_) => None,
            Self::List(list) => Some(list),
        }
    }
}

/// Runs an op that makes a list from tensors.
pub fn create<'a>(meter: &Meter, op: &Op, operands: &[Tensor<'a>]) -> Result<Datum<'a>> {
    let list = match (op, operands) {
        (Op::ListNew { element }, [length, declared @ ..]) => {
            List::new(meter, *element, partial_shape(declared)?, length.size()?)?
        }
        (Op::ListFromTensor, [x, declared @ ..]) => {
            let mut list =
                List::new(meter, Some(x.element_type()), partial_shape(declared)?, x.extent(0)?)?;
            let shape = &x.shape()[1..];
            for position in 0..list.slots.len() {
                meter.spend(8)?;
                list.write(position, &x.part(position * count(shape), shape).map_err(misfit)?)?;
            }
            list
        }
        _ => fail!("{} cannot be evaluated on {operands:?}", op.name()),
    };
    Ok(Datum::List(list.into()))
}

/// Runs an op whose first operand is a list.
pub fn apply<'a>(
    meter: &Meter,
    op: &Op,
    list: Rc<List<'a>>,
    operands: &[Tensor<'a>],
) -> Result<Datum<'a>> {
    let length = list.slots.len();
    Ok(Datum::Tensor(match (op, operands) {
        (Op::ListLength, []) => Tensor::scalar(length as i64),
        (Op::ListDim { axis }, []) => Tensor::scalar(
            list.item_shape(None).and_then(|shape| shape.get(*axis).copied()).unwrap_or(-1).max(-1),
        ),
        (Op::ListIsWritten, [at]) => {
            Tensor::scalar(list.slots[position(at, length, length)?].is_some())
        }
        (Op::ListGet { element }, [at, fallback @ ..]) => {
            list.expect_element(*element)?;
            match list.slots[position(at, length, length)?].as_ref().and_then(Item::as_tensor) {
                Some(item) => item.clone(),
                None => zeros(meter, *element, &known(list.item_shape(partial_shape(fallback)?))?)?,
            }
        }
        (Op::ListGetList, [at]) => {
            let item = list.slots[position(at, length, length)?].as_ref().and_then(Item::as_list);
            return Ok(Datum::List(match item {
                Some(item) => item.clone(),
                None => List::new(meter, None, None, 0)?.into(),
            }));
        }
        (Op::ListStack { element }, fallback) => {
            list.stack(meter, *element, partial_shape(fallback)?)?
        }
        (Op::ListConcat { element, axis }, fallback) => {
            list.concat(meter, *element, *axis, partial_shape(fallback)?)?
        }
        _ => {
            let mut list = Rc::try_unwrap(list).or_else(|shared| shared.copy(meter))?;
            list.update(meter, op, operands)?;
            return Ok(Datum::List(list.into()));
        }
    }))
}

/// Runs an op that puts a list into a list.
pub fn nest<'a>(
    meter: &Meter,
    op: &Op,
    list: Rc<List<'a>>,
    at: &Tensor,
    item: Rc<List<'a>>,
) -> Result<Datum<'a>> {
    let mut list = Rc::try_unwrap(list).or_else(|shared| shared.copy(meter))?;
    ensure!(list.element.is_none(), "the list holds tensors, not lists");
    let position = list.slot_to_write(meter, op, at)?;
    list.slots[position] = Some(Item::List(item));
    Ok(Datum::List(list.into()))
}

impl<'a> List<'a> {
    fn new(
        meter: &Meter,
        element: Option<ElementType>,
        declared: Option<PartialShape>,
        length: usize,
    ) -> Result<Self> {
        let mut list = Self { element, declared, slots: Vec::new(), lease: None };
        list.resize(meter, length)?;
        Ok(list)
    }

    pub fn from_host(meter: &Meter, host: &host::List<'a>) -> Result<Self> {
        if let Some(slots) = host.nested() {
            let mut list = Self::new(meter, None, None, slots.len())?;
            for (slot, given) in list.slots.iter_mut().zip(slots) {
                let item = given.as_ref().map(|item| Self::from_host(meter, item)).transpose()?;
                *slot = item.map(|item| Item::List(item.into()));
            }
            return Ok(list);
        }
        let mut list = Self::new(
            meter,
            host.element_type(),
            host.declared().map(Vec::from),
            host.slots().len(),
        )?;
        for (position, slot) in host.slots().iter().enumerate() {
            slot.iter().try_for_each(|item| list.write(position, item))?;
        }
        Ok(list)
    }

    pub fn to_host(&self) -> host::List<'a> {
        if self.written_lists().next().is_some() {
            let slots = self.slots.iter().map(|slot| Some(slot.as_ref()?.as_list()?.to_host()));
            return host::List::from_nested(slots.collect());
        }
        let slots = self.slots.iter().map(|slot| slot.as_ref()?.as_tensor().cloned()).collect();
        host::List::from_parts(self.element, self.declared.as_deref(), slots)
    }

    pub fn element(&self) -> Option<ElementType> {
        self.element
    }

    pub fn written(&self) -> impl Iterator<Item = &Tensor<'a>> {
        self.slots.iter().flatten().filter_map(Item::as_tensor)
    }

    pub fn written_lists(&self) -> impl Iterator<Item = &Rc<Self>> {
        self.slots.iter().flatten().filter_map(Item::as_list)
    }

    fn copy(&self, meter: &Meter) -> Result<Self> {
        let mut copy = Self::new(meter, self.element, self.declared.clone(), self.slots.len())?;
        copy.slots.clone_from_slice(&self.slots);
        Ok(copy)
    }

    fn update(&mut self, meter: &Meter, op: &Op, operands: &[Tensor<'a>]) -> Result<()> {
        let length = self.slots.len();
        match (op, operands) {
            (Op::ListSet | Op::ListInsert, [at, item]) => {
                let position = self.slot_to_write(meter, op, at)?;
                self.write(position, item)
            }
            (Op::ListErase, [at]) => {
                self.slots[position(at, length, length)?..].rotate_left(1);
                self.resize(meter, length - 1)
            }
            (Op::ListResize, [length]) => self.resize(meter, length.size()?),
            _ => fail!("{} cannot be evaluated on a list and {operands:?}", op.name()),
        }
    }

    /// The slot that `core.list_set` replaces, or the one that `core.list_insert` adds.
    fn slot_to_write(&mut self, meter: &Meter, op: &Op, at: &Tensor) -> Result<usize> {
        let length = self.slots.len();
        if *op == Op::ListSet {
            return position(at, length, length);
        }
        let position = position(at, length + 1, length)?;
        self.resize(meter, length + 1)?;
        self.slots[position..].rotate_right(1);
        Ok(position)
    }

    fn resize(&mut self, meter: &Meter, length: usize) -> Result<()> {
        self.lease = None;
        self.lease = Some(meter.lease::<Tensor>(length)?);
        let more = length.saturating_sub(self.slots.len());
        self.slots
            .try_reserve(more)
            .map_err(|_| RunError::allocation(length.checked_mul(size_of::<usize>())))?;
        self.slots.truncate(length);
        while self.slots.len() < length {
            meter.spend(1)?;
            self.slots.push(None);
        }
        Ok(())
    }

    fn write(&mut self, position: usize, item: &Tensor<'a>) -> Result<()> {
        self.expect_element(item.element_type())?;
        if let Some(declared) = &self.declared {
            let mut pairs = declared.iter().zip(item.shape());
            let fits = declared.len() == item.shape().len()
                && pairs.all(|(&d, &n)| d < 0 || d == n as i64);
            ensure!(fits, "{item:?} does not fit the list's element shape {declared:?}");
        }
        self.element = Some(item.element_type());
        self.slots[position] = Some(Item::Tensor(item.clone().into()));
        Ok(())
    }

    fn expect_element(&self, element: ElementType) -> Result<()> {
        let held = self.element.unwrap_or(element);
        ensure!(
            held == element,
            "the list's element type is {}, not {}",
            held.numpy_name(),
            element.numpy_name()
        );
        Ok(())
    }

    /// Each extent from the first that knows it: the declaration, the written items, the fallback.
    fn item_shape(&self, fallback: Option<PartialShape>) -> Option<PartialShape> {
        if self.declared.as_ref().is_some_and(|declared| declared.iter().all(|&extent| extent >= 0))
        {
            return self.declared.clone();
        }
        [self.declared.clone(), self.common_shape(), fallback].into_iter().flatten().reduce(
            |first, later| {
                let refined = first
                    .iter()
                    .zip(&later)
                    .map(|(&first, &later)| if first < 0 { later } else { first });
                if first.len() == later.len() { refined.collect() } else { first }
            },
        )
    }

    /// The extents on which all written items agree, if they agree on a rank.
    fn common_shape(&self) -> Option<PartialShape> {
        let first = self.written().next()?.shape();
        let agreed = |(axis, &extent): (usize, &usize)| {
            if self.written().all(|item| item.shape()[axis] == extent) { extent as i64 } else { -1 }
        };
        let same_rank = self.written().all(|item| item.shape().len() == first.len());
        same_rank.then(|| first.iter().enumerate().map(agreed).collect())
    }

    /// The items, with zeros in the unwritten slots.
    fn items(
        &self,
        meter: &Meter,
        element: ElementType,
        fallback: Option<PartialShape>,
    ) -> Result<Vec<Tensor<'a>>> {
        let mut blank = None;
        if self.slots.iter().any(Option::is_none) {
            blank = Some(zeros(meter, element, &known(self.item_shape(fallback))?)?);
        }
        let mut items = Vec::new();
        items.try_reserve(self.slots.len()).map_err(|_| RunError::allocation(None))?;
        items.extend(self.slots.iter().filter_map(|slot| {
            slot.as_ref().and_then(Item::as_tensor).or(blank.as_ref()).cloned()
        }));
        Ok(items)
    }

    fn stack(
        &self,
        meter: &Meter,
        element: ElementType,
        fallback: Option<PartialShape>,
    ) -> Result<Tensor<'a>> {
        self.expect_element(element)?;
        if self.slots.is_empty() {
            return zeros(meter, element, &[&[0], &known(self.item_shape(fallback))?[..]].concat());
        }
        let mut items = self.items(meter, element, fallback)?;
        items.iter().try_for_each(|item| alike(&items[0], item))?;
        let row = [&[1], items[0].shape()].concat();
        for item in &mut items {
            *item = views::reshape(item, &row)?;
        }
        views::concat(meter, &items, 0)
    }

    fn concat(
        &self,
        meter: &Meter,
        element: ElementType,
        axis: usize,
        fallback: Option<PartialShape>,
    ) -> Result<Tensor<'a>> {
        self.expect_element(element)?;
        if !self.slots.is_empty() {
            return views::concat(meter, &self.items(meter, element, fallback)?, axis);
        }
        let mut shape = self.item_shape(fallback);
        if let Some(shape) = &mut shape {
            ensure!(axis < shape.len(), "the list's element shape {shape:?} has no axis {axis}");
            shape[axis] = 0;
        }
        zeros(meter, element, &known(shape)?)
    }
}

/// A position below `end`, in a list of `length`.
fn position(at: &Tensor, end: usize, length: usize) -> Result<usize> {
    let at = at.index()?;
    ensure!(
        (0..end as i64).contains(&at),
        "index {at} is out of range for a list of length {length}"
    );
    Ok(at as usize)
}

/// The value of an operand that may be left out.
fn partial_shape(operands: &[Tensor]) -> Result<Option<PartialShape>> {
    match operands {
        [] => Ok(None),
        [shape] if shape.shape().len() == 1 => Ok(Some(shape.as_slice().map_err(misfit)?.to_vec())),
        _ => fail!("{operands:?} is not a partial shape"),
    }
}

fn known(shape: Option<PartialShape>) -> Result<Shape> {
    let Some(shape) = shape else { fail!("the list's element shape is unknown") };
    ensure!(
        shape.iter().all(|&extent| extent >= 0),
        "the list's element shape {shape:?} is not fully known"
    );
    Ok(shape.iter().map(|&extent| extent as usize).collect())
}
