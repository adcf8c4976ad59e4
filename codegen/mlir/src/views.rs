//! The ops that rearrange elements. The `core.check` ops before each one keep its reads in range.

use tenon_ir::TensorType;

use crate::control::Vals;
use crate::tensors::replaced;
use crate::writer::{Val, dims, spelled};

pub fn reshape<'w>(ty: &TensorType, x: Val<'w>, sizes: &[Val<'w>]) -> Val<'w> {
    let w = x.w;
    if x.rank() == 0 || sizes.is_empty() {
        return w.filled(ty, sizes, x.read(&vec![w.int(0); x.rank()]));
    }
    let shape = w.pack(sizes);
    let types = format!("({}, {}) -> {}", x.spelled_type(), shape.spelled_type(), spelled(ty));
    w.op(ty.clone(), format_args!("tensor.reshape {x}({shape}) : {types}"))
}

pub fn broadcast<'w>(ty: &TensorType, x: Val<'w>, sizes: &[Val<'w>]) -> Val<'w> {
    let w = x.w;
    let from = x.ty();
    let source = |(axis, &index): (usize, &Val<'w>)| match dims(&from)[axis].as_static() {
        Some(1) => w.int(0),
        Some(_) => index,
        None => x.extent(axis).differs(1).select(index, 0),
    };
    w.generate(ty, sizes, |at| {
        x.read(&Vec::from_iter(at[sizes.len() - x.rank()..].iter().enumerate().map(source)))
    })
}

pub fn transpose<'w>(ty: &TensorType, x: Val<'w>, perm: &[usize]) -> Val<'w> {
    let output = x.w.empty(ty, &Vec::from_iter(perm.iter().map(|&axis| x.extent(axis))));
    x.w.generic(&[x.in_order()], (output, perm.to_vec()), |elements, _| elements[0])
}

pub fn slice<'w>(
    ty: &TensorType,
    x: Val<'w>,
    axis: usize,
    [start, size, step]: [Val<'w>; 3],
) -> Val<'w> {
    x.w.generate(ty, &replaced(&x.extents(), axis, size), |at| {
        x.read(&replaced(at, axis, start + at[axis] * step))
    })
}

pub fn tile<'w>(ty: &TensorType, x: Val<'w>, repeats: &[Val<'w>]) -> Val<'w> {
    let extents = x.extents();
    let sizes: Vals = extents.iter().zip(repeats).map(|(&extent, &times)| extent * times).collect();
    x.w.generate(ty, &sizes, |at| {
        x.read(&Vec::from_iter(at.iter().zip(&extents).map(|(&index, &extent)| index % extent)))
    })
}

pub fn pad<'w>(ty: &TensorType, x: Val<'w>, fill: Val<'w>, amounts: &[Val<'w>]) -> Val<'w> {
    let sides = || amounts.chunks(2);
    let sizes: Vals = x
        .extents()
        .into_iter()
        .zip(sides())
        .map(|(extent, side)| extent + side[0] + side[1])
        .collect();
    x.w.generate(ty, &sizes, |at| {
        read_or(
            x,
            &Vec::from_iter(at.iter().zip(sides()).map(|(&index, side)| index - side[0])),
            fill,
        )
    })
}

pub fn concat<'w>(ty: &TensorType, parts: &[Val<'w>], axis: usize) -> Val<'w> {
    let w = parts[0].w;
    let total = parts.iter().fold(w.int(0), |total, part| total + part.extent(axis));
    let start = (w.empty(ty, &replaced(&parts[0].extents(), axis, total)), w.int(0));
    parts.iter().fold(start, |(whole, offset), &part| append(whole, offset, part, axis)).0
}

/// Writes a part from `offset` on along an axis, and gives the offset after it too.
pub fn append<'w>(
    whole: Val<'w>,
    offset: Val<'w>,
    part: Val<'w>,
    axis: usize,
) -> (Val<'w>, Val<'w>) {
    (whole.paste(part, |at| replaced(at, axis, at[axis] + offset)), offset + part.extent(axis))
}

pub fn window<'w>(
    ty: &TensorType,
    x: Val<'w>,
    axis: usize,
    [count, size, stride, dilation]: [Val<'w>; 4],
) -> Val<'w> {
    let mut sizes = x.extents();
    sizes.splice(axis..=axis, [count, size]);
    x.w.generate(ty, &sizes, |at| {
        x.read(
            &[&at[..axis], &[at[axis] * stride + at[axis + 1] * dilation], &at[axis + 2..]]
                .concat(),
        )
    })
}

/// The element at a position, or `fill` if there is none.
pub fn read_or<'w>(x: Val<'w>, position: &[Val<'w>], fill: Val<'w>) -> Val<'w> {
    x.w.guarded(holds(x, position), || x.read(position), fill)
}

/// Whether a tensor has an element at a position.
pub fn holds<'w>(x: Val<'w>, position: &[Val<'w>]) -> Val<'w> {
    position
        .iter()
        .zip(x.extents())
        .fold(x.w.boolean(true), |all, (index, extent)| all & index.is_below(extent))
}
