//! The meaning of each op that only a library kernel computes.

use tenon_ir::{ElementType, LibraryOp};
use tenon_runtime::host::{Tensor, sort_distinct};

use crate::array::{Elements, Output};
use crate::meter::Meter;
use crate::{Result, scalar};

pub fn apply(meter: &Meter, op: &LibraryOp, operands: &[Tensor]) -> Result<Tensor<'static>> {
    match *op {
        LibraryOp::Argsort { descending } => {
            let [x] = operands else { fail!("one tensor is sorted, not {operands:?}") };
            argsort(meter, x, descending)
        }
    }
}

fn argsort(meter: &Meter, x: &Tensor, descending: bool) -> Result<Tensor<'static>> {
    let Some(&extent) = x.shape().last() else { fail!("a scalar cannot be sorted") };
    let mut output = Output::new(meter, ElementType::I64, x.shape())?;
    let mut order = meter.zeroed::<usize>(extent.min(x.len()))?;
    let poll = || meter.controls().poll();
    for start in (0..x.len()).step_by(extent.max(1)) {
        meter.spend(extent)?;
        for (position, slot) in order.items.iter_mut().enumerate() {
            *slot = position;
        }
        let compare = |i: &usize, j: &usize| {
            let a = x.at(start + i);
            let b = x.at(start + j);
            let by_nan = || a.to_f64().is_nan().cmp(&b.to_f64().is_nan());
            let ascending = scalar::compare(a, b).unwrap_or_else(by_nan);
            let by_value = if descending { ascending.reverse() } else { ascending };
            by_value.then(i.cmp(j))
        };
        sort_distinct(&mut order.items, meter.controls().can_stop().then_some(&poll), &compare)?;
        for (rank, &position) in order.items.iter().enumerate() {
            output.set_bits(start + rank, position as u64);
        }
    }
    output.finish()
}
