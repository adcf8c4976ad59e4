//! The ops that make complex numbers and take them apart, and Fourier transforms. Arithmetic on them
//! goes through the same rows as on reals.

use tenon_frontend_common::compose::{dft, inverse_real_dft, real_dft};

use super::elementwise::{binary, unary};
use super::prelude::*;

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        binary("complex", |re, im| Ok(re.builder().complex(re, im))),
        unary("real", |x| Ok(x.real())),
        unary("imag", |x| Ok(x.imag())),
        Lowering::new("fft", fft),
    ]
}

fn fft<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let lengths = fixed_sizes(node, "fft_length")?;
    match node.attr("fft_type")? {
        "FFT" => dft(x, &lengths, false),
        "IFFT" => dft(x, &lengths, true),
        "RFFT" => real_dft(x, &lengths),
        "IRFFT" => inverse_real_dft(x, &lengths),
        other => Err(Error::invalid(format!("{other:?} is no kind of transform"))),
    }
}
