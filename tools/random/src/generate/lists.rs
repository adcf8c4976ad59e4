//! Lists: edited in a row while older versions stay in use, and filled in loops.

use tenon_ir::{Dense, ElementType, ListType, Op, Type, Value};

use super::{Generator, Grade, Tensor};

/// Each item may get guard pages of its own, and Linux allows a process about 65,000 mappings.
const MAX_ITEMS: usize = 10_000;

/// A list whose written items all have the type and shape of `item`.
#[derive(Clone)]
struct List {
    value: Value,
    length: usize,
    item: Tensor,
}

impl List {
    fn ty(&self) -> Type {
        Type::List(ListType::Of(self.item.ty().as_tensor().expect("items are tensors").clone()))
    }
}

impl Generator {
    pub(super) fn list_edits(&mut self, x: &Tensor) -> Option<Tensor> {
        let splits = x.rank() > 0 && self.rng.bool() && x.shape[0] <= MAX_ITEMS;
        let mut versions = vec![if splits { self.unstack(x) } else { self.new_list(x, 2) }];
        for _ in 0..self.rng.usize(1..6) {
            let list =
                if self.one_in(4) { self.rng.choice(&versions)? } else { versions.last()? }.clone();
            versions.extend(self.edit(list, x));
        }
        let older = self.rng.choice(&versions)?.clone();
        let read = self.read(&older, x).filter(|read| self.fits(&read.shape));
        self.pool.extend(read);
        self.read(versions.last()?, x)
    }

    /// Maps the slices of a tensor into a list, as a recurrent network does.
    pub(super) fn list_loop(&mut self, x: &Tensor) -> Option<Tensor> {
        self.has_room_for_a_region()?;
        let trips = *x.shape.first().filter(|&&trips| trips < 40)?;
        let appends = self.rng.bool();
        let source = self.unstack(x);
        let mut list = self.new_list(&source.item, if appends { 0 } else { trips });
        let results =
            self.counted_loop(trips, &[list.value], &[list.ty()], |this, trip, carried| {
                let slice = this.get(&source, trip, x);
                let item = this.evolve(&slice, |it| it.shape == slice.shape);
                list.item.grade = list.item.grade.or(item.grade);
                let op = if appends { Op::ListInsert } else { Op::ListSet };
                vec![this.emit(op, &[carried[0], trip, item.value], list.ty())]
            });
        self.read(&List { value: results[0], length: trips, ..list }, x)
    }

    fn unstack(&mut self, x: &Tensor) -> List {
        let list = List {
            value: x.value,
            length: x.shape[0],
            item: Tensor { shape: x.shape[1..].into(), ..x.clone() },
        };
        List { value: self.emit(Op::ListFromTensor, &[x.value], list.ty()), ..list }
    }

    fn new_list(&mut self, item: &Tensor, length: usize) -> List {
        let list = List { value: self.size(length), length, item: item.clone() };
        let declared =
            self.constant(Dense::vector(ElementType::I64, item.shape.iter().map(|_| -1)));
        List {
            value: self.emit(
                Op::ListNew { element: Some(item.element) },
                &[list.value, declared],
                list.ty(),
            ),
            ..list
        }
    }

    fn edit(&mut self, mut list: List, like: &Tensor) -> Option<List> {
        let (op, positions, length) = match self.rng.usize(..6) {
            0 | 1 => (Op::ListSet, 0..list.length, list.length),
            2 => (Op::ListInsert, 0..list.length + 1, list.length + 1),
            3 => (Op::ListInsert, list.length..list.length + 1, list.length + 1),
            4 => (Op::ListErase, 0..list.length, list.length.checked_sub(1)?),
            _ => {
                let length = self.rng.usize(..list.length + 3);
                (Op::ListResize, length..length + 1, length)
            }
        };
        let position = self.rng.choice(positions)?;
        let mut operands = vec![list.value, self.size(position)];
        if matches!(op, Op::ListSet | Op::ListInsert) {
            let item = self.partner(list.item.element, &list.item.shape, like);
            list.item.grade = list.item.grade.or(item.grade);
            operands.push(item.value);
        }
        Some(List { value: self.emit(op, &operands, list.ty()), length, ..list })
    }

    fn read(&mut self, list: &List, like: &Tensor) -> Option<Tensor> {
        let item = with_zeros(&list.item);
        let element = list.item.element;
        let (op, shape) = match self.rng.usize(..4) {
            0 => {
                let position = self.rng.choice(0..list.length)?;
                let position = self.size(position);
                return Some(self.get(list, position, like));
            }
            1 => {
                let axis = self.axis(&item)?;
                (
                    Op::ListConcat { element, axis },
                    item.shape_with(axis, item.shape[axis] * list.length),
                )
            }
            _ => (Op::ListStack { element }, [&[list.length], &item.shape[..]].concat()),
        };
        let fallback = self.item_shape(list, like);
        Some(self.derive(op, &[list.value, fallback], &item, &shape))
    }

    fn get(&mut self, list: &List, position: Value, like: &Tensor) -> Tensor {
        let item = with_zeros(&list.item);
        let fallback = self.item_shape(list, like);
        self.derive(
            Op::ListGet { element: item.element },
            &[list.value, position, fallback],
            &item,
            &item.shape,
        )
    }

    fn item_shape(&mut self, list: &List, like: &Tensor) -> Value {
        match &self.sizes(&list.item.shape, like)[..] {
            [] => self.constant(Dense::vector(ElementType::I64, [0; 0])),
            sizes => self.emit(
                Op::Pack,
                sizes,
                tenon_ir::TensorType::fixed(ElementType::I64, &[sizes.len() as i64]).into(),
            ),
        }
    }
}

/// An unwritten slot reads as zero bits, which one float type takes for a tiny fraction.
fn with_zeros(item: &Tensor) -> Tensor {
    let error = if item.element == ElementType::F8E8M0 { f64::MIN_POSITIVE } else { 0.0 };
    item.clone().graded(item.grade.or(Grade { error, ..Grade::whole(1.0) }))
}
