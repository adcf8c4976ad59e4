//! Walks a function, and finds each op's translation.
//!
//! A value has *parts* in the text: a tensor is itself, a list is [`List::parts`], and a list whose
//! type says that nothing was written is its length.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use tenon_ir::{
    Attr, Diagnostic, ElementType, Elementwise, Func, LibraryOp, Op, OpId, Region, TensorType,
    Type, Value,
};

use crate::control::Vals;
use crate::indexing::Addressing;
use crate::lists::List;
use crate::products::{Convolution, matmul};
use crate::writer::{
    Failure, Purpose, Val, Writer, dims, joined, quoted, scalar, spelled_as_tensor,
};
use crate::{elementwise, host, reductions, sorting, support, views};

pub struct Translation {
    pub text: String,
    /// By the number that `@tenon_fail` is given.
    pub failures: Vec<Failure>,
}

pub fn function(func: &Func, purpose: Purpose) -> Result<Translation, Diagnostic> {
    support::check(func)?;
    let w = Writer::new(purpose);
    let translator =
        Translator { func, w: &w, parts: Default::default(), unknown: Default::default() };
    let main = translator.main();
    if let Some(id) = translator.unknown.take() {
        return support::refuse(func.loc(id), func.op(id).name());
    }
    let has_lgamma =
        func.walk(func.body()).into_iter().any(|id| *func.op(id) == Op::Map(Elementwise::Lgamma));
    let declarations =
        [(has_lgamma, elementwise::LGAMMA), (purpose == Purpose::Run, host::DECLARATIONS)];
    let declarations: String = declarations
        .iter()
        .filter(|(is_used, _)| *is_used)
        .map(|(_, text)| format!("{text}\n"))
        .collect();
    Ok(Translation {
        text: format!("module {{\n{declarations}{main}\n}} loc(unknown)"),
        failures: w.into_failures(),
    })
}

struct Translator<'f, 'w> {
    func: &'f Func,
    w: &'w Writer,
    parts: RefCell<FxHashMap<Value, Vals<'w>>>,
    /// An op that turned out to have no translation, which makes the text void.
    unknown: std::cell::Cell<Option<OpId>>,
}

impl<'w> Translator<'_, 'w> {
    fn main(&self) -> String {
        let func = self.func;
        let w = self.w;
        let tensors = func.args(func.body()).iter().filter_map(|&arg| func.ty(arg).as_tensor());
        let args: Vals = tensors.map(|ty| w.fresh(ty.clone())).collect();
        let types =
            joined(func.result_types().iter().filter_map(Type::as_tensor).map(spelled_as_tensor));
        let (body, ()) = w.capture(|| {
            let args: Vals = args.iter().map(|&arg| w.unboxed(arg)).collect();
            let results = self.region(func.body(), &args, func.result_types());
            let results = joined(results.into_iter().map(|result| w.boxed(result)));
            w.define(
                &[],
                format_args!(
                    "func.return {results} {} {types}",
                    if types.is_empty() { "" } else { ":" }
                ),
            );
        });
        let access =
            if w.purpose == Purpose::Run { "{bufferization.writable = false}" } else { "" };
        let args =
            joined(args.iter().map(|arg| {
                format!("{arg}: {} {access} loc(unknown)", spelled_as_tensor(&arg.ty()))
            }));
        let names = joined(["inputs", "outputs"].map(|attr| {
            let names = func.attrs().get(attr).and_then(Attr::as_array).unwrap_or_default();
            format!("{attr} = [{}]", joined(names.iter().filter_map(Attr::as_str).map(quoted)))
        }));
        format!(
            "func.func @main({args}) -> ({types}) attributes {{{names}}} {{\n{body}}} loc(unknown)"
        )
    }

    /// Writes a region's ops, and gives the parts of what it yields, as values of these types.
    fn region(&self, region: Region, args: &[Val<'w>], types: &[Type]) -> Vals<'w> {
        let func = self.func;
        self.bind(func.args(region), args);
        for id in func.ops(region) {
            let parts = self.w.at(func.loc(id), || self.op(id));
            self.bind(func.results(id), &parts);
        }
        match func.yielded(region) {
            Some(values) => self.all_as(values, types),
            None => self.placeholders(types),
        }
    }

    fn op(&self, id: OpId) -> Vals<'w> {
        let func = self.func;
        let w = self.w;
        let operands = func.operands(id);
        let regions = func.regions(id);
        let types = func.types(func.results(id));
        let first_parts: Vals =
            operands.iter().map(|operand| self.parts.borrow()[operand][0]).collect();
        let arm = |number: usize| self.region(regions[number], &[], &types);
        let translated = match (func.op(id), &first_parts[..], &types[..]) {
            (Op::Return | Op::Yield, ..) => Some(Vec::new()),
            (Op::Check { message }, [condition, shown @ ..], _) => {
                self.check(*condition, message, shown)
            }
            (Op::Fail { message }, shown, _) => self.check(w.boolean(false), message, shown),
            (Op::If, &[condition], _) => Some(w.branch(condition, || arm(0), || arm(1))),
            (Op::Switch, &[index], _) => Some(w.switch(index, regions.len() - 1, arm)),
            (Op::While, ..) => Some(self.while_loop(id)),
            (Op::Widen { .. }, ..) => Some(self.all_as(operands, &types)),
            (op, parts, [Type::List(list)]) => self.list_result(op, operands, parts, list.item()),
            (op, [_, rest @ ..], [Type::Tensor(ty)])
                if matches!(func.ty(operands[0]), Type::List(_)) =>
            {
                self.list_read(op, operands[0], rest, ty).map(|result| vec![result])
            }
            (op, parts, [Type::Tensor(ty)]) => {
                tensor_op(w, op, parts, ty).map(|result| vec![result.retyped(ty)])
            }
            _ => None,
        };
        translated.unwrap_or_else(|| {
            self.unknown.set(self.unknown.get().or(Some(id)));
            self.placeholders(&types)
        })
    }

    fn check(&self, condition: Val<'w>, message: &str, shown: &[Val<'w>]) -> Option<Vals<'w>> {
        self.w.check(condition, message, shown);
        Some(Vec::new())
    }

    fn while_loop(&self, id: OpId) -> Vals<'w> {
        let func = self.func;
        let regions = self.func.regions(id);
        let carried = func.types(func.args(regions[1]));
        let test = |state: &[Val<'w>]| {
            self.w.poll();
            self.region(regions[0], state, &[Type::scalar(ElementType::Bool)])[0]
        };
        let start = self.all_as(func.operands(id), &carried);
        self.w.repeat_while(&start, test, |state| self.region(regions[1], state, &carried))
    }

    /// An op that gives a list of `item`, or an unwritten one.
    fn list_result(
        &self,
        op: &Op,
        operands: &[Value],
        parts: &[Val<'w>],
        item: Option<&TensorType>,
    ) -> Option<Vals<'w>> {
        // A list that stays unwritten may as well be taken for one of any item.
        let any = scalar(ElementType::Bool);
        let held = item.unwrap_or(&any);
        let list = match (op, parts) {
            (Op::ListNew { .. }, [length, ..]) if item.is_none() => return Some(vec![*length]),
            (Op::ListNew { .. }, [length, declared @ ..]) => {
                List::unwritten(held, *length, declared.first().copied())
            }
            (Op::ListFromTensor, [x, declared @ ..]) => {
                List::from_tensor(held, *x, declared.first().copied())
            }
            (Op::ListSet, &[_, slot, x]) => self.list(operands[0], held).set(slot, x),
            (Op::ListInsert, &[_, slot, x]) => self.list(operands[0], held).insert(slot, x),
            (Op::ListErase, &[_, slot]) => self.list(operands[0], held).erase(slot),
            (Op::ListResize, &[_, length]) => self.list(operands[0], held).resize(length),
            _ => return None,
        };
        Some(if item.is_some() { list.parts() } else { vec![list.length()] })
    }

    /// An op that reads a tensor of type `ty` from a list.
    fn list_read(
        &self,
        op: &Op,
        list: Value,
        rest: &[Val<'w>],
        ty: &TensorType,
    ) -> Option<Val<'w>> {
        let read = TensorType::ranked(
            ty.element(),
            dims(ty)[matches!(op, Op::ListStack { .. }).into()..].to_vec(),
        );
        let list = self.list(list, item_of(self.func.ty(list)).unwrap_or(&read));
        Some(match (op, rest) {
            (Op::ListLength, []) => list.length(),
            (Op::ListDim { axis }, []) => list.dim(*axis),
            (Op::ListIsWritten, &[slot]) => list.is_written(slot),
            (Op::ListGet { .. }, [slot, fallback @ ..]) => {
                list.get(ty, *slot, fallback.first().copied())
            }
            (Op::ListStack { .. }, fallback) => list.stack(ty, fallback.first().copied()),
            (Op::ListConcat { axis, .. }, fallback) => {
                list.concat(ty, *axis, fallback.first().copied())
            }
            _ => return None,
        })
    }

    /// A value as a list of `item`, which covers what it holds.
    fn list(&self, value: Value, item: &TensorType) -> List<'w> {
        match self.parts.borrow()[&value][..] {
            [length] => List::unwritten(item, length, None),
            ref parts => List::from_parts(parts).retyped(item),
        }
    }

    /// The parts of values as they pass to places of these types.
    fn all_as(&self, values: &[Value], types: &[Type]) -> Vals<'w> {
        let convert = |(value, ty): (&Value, &Type)| match (ty.as_tensor(), item_of(ty)) {
            (Some(ty), _) => vec![self.parts.borrow()[value][0].retyped(ty)],
            (_, Some(item)) => self.list(*value, item).parts(),
            _ => self.parts.borrow()[value].clone(),
        };
        values.iter().zip(types).flat_map(convert).collect()
    }

    /// Parts for values that are never read, since the run has failed.
    fn placeholders(&self, types: &[Type]) -> Vals<'w> {
        let w = self.w;
        let placeholder = |ty: &Type| match (ty.as_tensor(), item_of(ty)) {
            (Some(ty), _) => {
                vec![w.filled(ty, &vec![w.int(0); dims(ty).len()], w.bits(ty.element(), 0))]
            }
            (_, Some(item)) => List::unwritten(item, w.int(0), None).parts(),
            _ => vec![w.int(0)],
        };
        types.iter().flat_map(placeholder).collect()
    }

    fn bind(&self, values: &[Value], parts: &[Val<'w>]) {
        let mut parts = parts.iter().copied();
        for &value in values {
            let count = item_of(self.func.ty(value)).map_or(1, List::part_count);
            self.parts.borrow_mut().insert(value, parts.by_ref().take(count).collect());
        }
    }
}

fn item_of(ty: &Type) -> Option<&TensorType> {
    match ty {
        Type::List(list) => list.item(),
        _ => None,
    }
}

/// An op on tensors that gives one of type `ty`.
fn tensor_op<'w>(w: &'w Writer, op: &Op, operands: &[Val<'w>], ty: &TensorType) -> Option<Val<'w>> {
    Some(match (op, operands) {
        (Op::Constant { value }, []) => w.constant(value),
        (Op::Iota, [_]) => w.generate(ty, operands, |at| at[0]),
        (Op::Dim { axis }, [x]) => x.extent(*axis),
        (Op::Pack, _) => w.pack(operands),

        (Op::Map(function), _) => {
            w.map(ty, operands, |elements| elementwise::apply(*function, elements))
        }
        (Op::Cast { to }, _) => w.map(ty, operands, |x| x[0].cast(*to)),
        (Op::Bitcast { to }, _) => w.map(ty, operands, |x| x[0].reinterpreted(*to)),
        (Op::Select, _) => w.map(ty, operands, |x| x[0].select(x[1], x[2])),

        (Op::Reshape, [x, sizes @ ..]) => views::reshape(ty, *x, sizes),
        (Op::Broadcast, [x, sizes @ ..]) => views::broadcast(ty, *x, sizes),
        (Op::Transpose { perm }, &[x]) => views::transpose(ty, x, perm),
        (&Op::Slice { axis }, [x, range @ ..]) => {
            views::slice(ty, *x, axis, range.try_into().ok()?)
        }
        (Op::Tile, [x, repeats @ ..]) => views::tile(ty, *x, repeats),
        (Op::Pad, [x, fill, amounts @ ..]) => views::pad(ty, *x, *fill, amounts),
        (&Op::Concat { axis }, _) => views::concat(ty, operands, axis),
        (&Op::Window { axis }, [x, geometry @ ..]) => {
            views::window(ty, *x, axis, geometry.try_into().ok()?)
        }
        (&Op::Gather { ref follows, wrap }, &[x, ref indices @ ..]) => {
            Addressing { x, indices, follows, wrap }.gather(ty)
        }

        (&Op::Scatter { ref follows, wrap, combine }, &[x, updates, ref indices @ ..]) => {
            Addressing { x, indices, follows, wrap }.scatter(updates, combine)
        }
        (Op::Reduce { combine, axes }, &[x]) => reductions::reduce(ty, x, *combine, axes),
        (&Op::Scan { combine, axis }, &[x]) => reductions::scan(ty, x, combine, axis),
        (&Op::Library(LibraryOp::Argsort { descending }), &[x]) => {
            sorting::argsort(ty, x, descending)
        }
        (&Op::Library(LibraryOp::Argsort { descending }), &[x, count]) => {
            sorting::partial_argsort(ty, x, count, descending)
        }
        (Op::NonZero, &[mask]) => reductions::nonzero(ty, mask),
        (Op::MatMul, &[a, b]) => matmul(ty, a, b),
        (Op::Conv { strides, dilations, groups }, &[x, weights, ref pairs @ ..]) => {
            Convolution { x, weights, pairs, strides, dilations, groups: *groups }.forward(ty)
        }
        (Op::ConvTranspose { strides, dilations, groups }, &[x, weights, ref pairs @ ..]) => {
            Convolution { x, weights, pairs, strides, dilations, groups: *groups }.transposed(ty)
        }
        _ => return None,
    })
}
