//! Making, reading and updating tensors, in `tensor` and `linalg`. Extents and positions are `i64`;
//! none is checked.

use tenon_ir::ElementType::{Bool, F64, I64, U8};
use tenon_ir::{Dense, TensorType};

use crate::control::Vals;
use crate::support::MAX_ELEMENTS;
use crate::writer::{
    Val, Writer, dims, joined, scalar, spelled, spelled_as_tensor, types_of, with_element,
};

/// An operand of a `linalg.generic`, and the loop that runs along each of its axes.
pub type Indexed<'w> = (Val<'w>, Vec<usize>);

impl<'w> Val<'w> {
    pub fn as_index(self) -> String {
        self.w.untyped(format_args!("arith.index_cast {self} : i64 to index"))
    }

    pub fn extent(self, axis: usize) -> Self {
        if let Some(extent) = dims(&self.ty())[axis].as_static() {
            return self.w.int(extent);
        }
        let axis = self.w.untyped(format_args!("arith.constant {axis} : index"));
        self.w.index_result(&format!("tensor.dim {self}, {axis} : {}", self.spelled_type()))
    }

    pub fn extents(self) -> Vals<'w> {
        (0..self.rank()).map(|axis| self.extent(axis)).collect()
    }

    pub fn read(self, position: &[Self]) -> Self {
        if position.is_empty() {
            return self;
        }
        let position = indices(position);
        let ty = self.spelled_type();
        self.w.op(scalar(self.element()), format_args!("tensor.extract {self}[{position}] : {ty}"))
    }

    /// The tensor with one element replaced.
    pub fn write(self, position: &[Self], element: Self) -> Self {
        let position = indices(position);
        let ty = self.spelled_type();
        self.w.op(self.ty(), format_args!("tensor.insert {element} into {self}[{position}] : {ty}"))
    }

    /// The tensor with each element of `part` written where `place` puts its position.
    pub fn paste(self, part: Self, place: impl Fn(&[Self]) -> Vals<'w>) -> Self {
        self.w.sweep(&part.extents(), &[self], &|at, whole| {
            vec![whole[0].write(&place(at), part.read(at))]
        })[0]
    }

    /// The same tensor, with more or fewer of its extents known.
    pub fn retyped(self, ty: &TensorType) -> Self {
        match (self.spelled_type(), spelled(ty)) {
            (from, to) if from == to => self,
            (from, to) => {
                self.w.op(ty.clone(), format_args!("tensor.cast {self} : {from} to {to}"))
            }
        }
    }

    /// An operand with one loop per axis.
    pub fn in_order(self) -> Indexed<'w> {
        (self, (0..self.rank()).collect())
    }
}

impl<'w> Writer {
    /// A tensor of unspecified contents. It fails if its size in bytes could overflow.
    pub fn empty(&'w self, ty: &TensorType, extents: &[Val<'w>]) -> Val<'w> {
        if ty.static_shape().is_none() {
            let count =
                extents.iter().fold(self.number(F64, 1), |count, extent| count * extent.cast(F64));
            self.check(
                !count.at_least(MAX_ELEMENTS),
                "cannot allocate memory: the size is too large",
                &[],
            );
        }
        self.empty_unchecked(ty, extents)
    }

    pub fn filled(&'w self, ty: &TensorType, extents: &[Val<'w>], element: Val<'w>) -> Val<'w> {
        if extents.is_empty() {
            return element;
        }
        let empty = self.empty(ty, extents);
        let from = element.spelled_type();
        let to = spelled(ty);
        self.op(
            ty.clone(),
            format_args!("linalg.fill ins({element} : {from}) outs({empty} : {to}) -> {to}"),
        )
    }

    pub fn pack(&'w self, scalars: &[Val<'w>]) -> Val<'w> {
        let ty = TensorType::fixed(scalars[0].element(), &[scalars.len() as i64]);
        self.op(
            ty.clone(),
            format_args!("tensor.from_elements {} : {}", joined(scalars), spelled(&ty)),
        )
    }

    pub fn constant(&'w self, value: &Dense) -> Val<'w> {
        let ty = value.ty();
        if value.is_empty() || value.is_splat() || value.len() == 1 {
            let extents: Vals = value.shape().iter().map(|&extent| self.int(extent)).collect();
            return self.filled(
                &ty,
                &extents,
                self.bits(ty.element(), if value.is_empty() { 0 } else { value.bits(0) }),
            );
        }
        // MLIR packs the bits of a boolean literal.
        let stored = if ty.element() == Bool { with_element(&ty, U8) } else { ty.clone() };
        let hex = const_hex::encode(value.bytes());
        let spelled = spelled(&stored);
        let literal =
            self.op(stored, format_args!("arith.constant dense<\"0x{hex}\"> : {spelled}"));
        if ty.element() == Bool {
            self.map(&ty, &[literal], |byte| byte[0].cast(Bool))
        } else {
            literal
        }
    }

    /// The tensor whose element at each position is `element(position)`.
    pub fn generate(
        &'w self,
        ty: &TensorType,
        extents: &[Val<'w>],
        element: impl FnOnce(&[Val<'w>]) -> Val<'w>,
    ) -> Val<'w> {
        if extents.is_empty() {
            return element(&[]);
        }
        self.generic(&[], self.empty(ty, extents).in_order(), |_, _| {
            element(&Vec::from_iter(
                (0..extents.len())
                    .map(|axis| self.index_result(&format!("linalg.index {axis} : index"))),
            ))
        })
    }

    /// Applies a function of scalars to tensors of one shape.
    pub fn map(
        &'w self,
        ty: &TensorType,
        inputs: &[Val<'w>],
        apply: impl FnOnce(&[Val<'w>]) -> Val<'w>,
    ) -> Val<'w> {
        if dims(ty).is_empty() {
            return apply(inputs);
        }
        let output = self.empty_unchecked(ty, &inputs[0].extents());
        let inputs = Vec::from_iter(inputs.iter().map(|input| input.in_order()));
        self.generic(&inputs, output.in_order(), |elements, _| apply(elements))
    }

    /// At each point of the loops, replaces the output's element by
    /// `update(the inputs' elements, that element)`.
    pub fn generic(
        &'w self,
        inputs: &[Indexed<'w>],
        (output, along): Indexed<'w>,
        update: impl FnOnce(&[Val<'w>], Val<'w>) -> Val<'w>,
    ) -> Val<'w> {
        let all = || inputs.iter().map(|(_, along)| along).chain([&along]);
        let loops = all().flatten().max().map_or(0, |last| last + 1);
        let names = |loops: &[usize]| joined(loops.iter().map(|number| format!("d{number}")));
        let domain = names(&Vec::from_iter(0..loops));
        let maps =
            joined(all().map(|along| format!("affine_map<({domain}) -> ({})>", names(along))));
        let kinds =
            joined(
                (0..loops).map(|each| {
                    if along.contains(&each) { "\"parallel\"" } else { "\"reduction\"" }
                }),
            );

        let inputs: Vals = inputs.iter().map(|&(input, _)| input).collect();
        let args: Vals = inputs
            .iter()
            .chain([&output])
            .map(|operand| self.fresh(scalar(operand.element())))
            .collect();
        let (elements, old) = args.split_at(inputs.len());
        let (body, ()) =
            self.capture(|| self.terminate("linalg.yield", &[update(elements, old[0])]));
        let ins = if inputs.is_empty() {
            String::new()
        } else {
            format!("ins({} : {})", joined(&inputs), types_of(&inputs))
        };
        let ty = spelled_as_tensor(&output.ty());
        let args = self.arguments(&args);
        let attrs = format!("{{indexing_maps = [{maps}], iterator_types = [{kinds}]}}");
        let op = format!(
            "linalg.generic {attrs} {ins} outs({} : {ty}) {{\n^bb0({args}):\n{body}}} -> {ty}",
            self.boxed(output)
        );
        self.unboxed(self.op(output.ty(), op))
    }

    /// The name of a value as a `tensor`, which a scalar is not.
    pub fn boxed(&self, value: Val) -> String {
        match value.rank() {
            0 => self.untyped(format_args!(
                "tensor.from_elements {value} : {}",
                spelled_as_tensor(&value.ty())
            )),
            _ => value.to_string(),
        }
    }

    /// The inverse of [`Self::boxed`], for a value that the text defines as a `tensor`.
    pub fn unboxed(&'w self, tensor: Val<'w>) -> Val<'w> {
        match tensor.rank() {
            0 => self.op(
                tensor.ty(),
                format_args!("tensor.extract {tensor}[] : {}", spelled_as_tensor(&tensor.ty())),
            ),
            _ => tensor,
        }
    }

    fn empty_unchecked(&'w self, ty: &TensorType, extents: &[Val<'w>]) -> Val<'w> {
        let dynamic = extents.iter().zip(dims(ty)).filter(|(_, dim)| dim.as_static().is_none());
        let dynamic = joined(dynamic.map(|(extent, _)| extent.as_index()));
        self.op(ty.clone(), format_args!("tensor.empty({dynamic}) : {}", spelled(ty)))
    }

    /// The result of an op that gives an `index`.
    fn index_result(&'w self, op: &str) -> Val<'w> {
        self.op(scalar(I64), format_args!("arith.index_cast {} : index to i64", self.untyped(op)))
    }
}

fn indices(position: &[Val]) -> String {
    joined(position.iter().map(|index| index.as_index()))
}

/// A copy with the item at `axis` replaced.
pub fn replaced<'w>(items: &[Val<'w>], axis: usize, item: Val<'w>) -> Vals<'w> {
    [&items[..axis], &[item], &items[axis + 1..]].concat()
}
