//! `vectorize`: runs loops on vectors, and maths routines on blocks.
//!
//! [`select_vector_loops`] decides what pays, and marks those loops `vectorize`. [`fission_loops`]
//! takes the calls of routines out of marked loops, and [`widen_loops`] makes marked loops vector
//! loops. The mark is only a request, so each of the two asks [`uniformity`] for itself whether the
//! loop can run in lanes. Until the last step the code is scalar, and correct as it stands.
//!
//! A vector has no fixed width here: the number of lanes is chosen for each loop later.

mod fission_loops;
mod marks;
mod select_vector_loops;
mod split_checks;
mod uniformity;
mod unswitch_loops;
mod widen_loops;

use crate::{Pass, hoisting, layout_frames};

pub(crate) fn pass() -> Pass {
    Pass::sequence(
        "vectorize",
        "Runs loops on vectors, and maths routines on blocks",
        [
            unswitch_loops::pass(),
            hoisting::pass(),
            split_checks::pass(),
            select_vector_loops::pass(),
            fission_loops::pass(),
            widen_loops::pass(),
            layout_frames::pass(),
        ],
    )
}
