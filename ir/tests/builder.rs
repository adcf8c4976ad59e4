//! What the builder proves about scalars and shapes, and what it must not.

use tenon_ir::build::{Builder, Error, Val};
use tenon_ir::{Dim, ElementType, Func, Op, TensorType};

fn tensor<'b>(b: &'b Builder, dims: &[Dim]) -> Val<'b> {
    b.argument(TensorType::ranked(ElementType::F32, dims.iter().copied()).into())
}

/// The message of each check.
fn checks(b: &Builder) -> Vec<String> {
    let func = b.func();
    let message = |id| {
        if let Op::Check { message } = func.op(id) { Some(message.to_string()) } else { None }
    };
    func.walk(func.body()).into_iter().filter_map(message).collect()
}

#[test]
fn a_reshape_with_an_open_extent_checks_only_that_it_is_not_too_large() {
    let b = Builder::new(Func::new("main"), None);
    let x = tensor(&b, &[Dim::Dynamic, Dim::Dynamic, Dim::Static(12)]);
    let y = x.reshape_inferred(&[x.dim(1), b.index(-1), b.index(4)]);
    assert_eq!(y.dim(1), x.dim(0) * 3);
    // Three times an extent may pass the limit. The number of elements needs no check.
    assert_eq!(checks(&b), ["an extent of the new shape is too large: {}"]);
}

#[test]
fn a_check_makes_two_extents_one_only_inside_its_region() {
    let b = Builder::new(Func::new("main"), None);
    let x = tensor(&b, &[Dim::Dynamic]);
    let y = tensor(&b, &[Dim::Dynamic]);
    let checked = || {
        b.check(x.dim(0).equal(y.dim(0)), "they differ", &[])?;
        assert_eq!(x.dim(0), y.dim(0));
        Ok(vec![])
    };
    b.if_else(x.dim(0).less(5), checked, || Ok(vec![])).unwrap();
    assert_ne!(x.dim(0), y.dim(0));
}

#[test]
fn a_square_or_a_hash_of_an_extent_may_wrap() {
    let b = Builder::new(Func::new("main"), None);
    let extent = tensor(&b, &[Dim::Dynamic]).dim(0);
    assert_eq!((extent * 64 + 3).less(0).as_int(), Some(0));
    assert_eq!((extent * extent + 3).less(0).as_int(), None);
    let hash = (0..13).fold(extent, |hash, _| hash * 31 + 7);
    assert_eq!(hash.less(0).as_int(), None);
}

#[test]
fn a_loop_widens_only_the_extents_that_its_body_changes() {
    let b = Builder::new(Func::new("main"), None);
    let rows = tensor(&b, &[Dim::Static(2), Dim::Dynamic]);
    let kept = tensor(&b, &[Dim::Static(3)]);
    let doubled = |_, carried: &[_]| Ok(vec![b.concat(&[carried[0], carried[0]], 0), carried[1]]);
    let ends = b.for_loop(rows.dim(1), &[rows, kept], doubled).unwrap();
    assert_eq!(ends[0].ty().dims().unwrap()[0], Dim::Dynamic);
    assert_eq!(ends[0].dim(1), rows.dim(1));
    assert_eq!(ends[1], kept);
}

#[test]
fn the_first_error_of_an_expression_is_the_one_reported() {
    let b = Builder::new(Func::new("main"), None);
    let sum = tensor(&b, &[Dim::Static(4)]) + tensor(&b, &[Dim::Static(3)]);
    let Err(Error::Invalid(found)) = sum.transpose(&[5]).exp().dims() else {
        panic!("the shapes do not broadcast")
    };
    assert_eq!(found.message(), "cannot broadcast an extent of 3 to 4");
}
