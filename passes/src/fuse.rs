//! `fuse`: from `core` to `kernel`.
//!
//! | pass | what it does |
//! | --- | --- |
//! | [`match_attention`] | makes one op of two products with a softmax between them |
//! | [`match_quantized`] | lets products and look-ups read quantised and narrow tensors as they are |
//! | [`tabulate_activations`] | looks up a costly function from bytes to bytes in a table |
//! | [`hoist_slices`] | lets products compute only the rows that a slice reads |
//! | [`sink_updates`] | moves an update below the readers of the old value, to keep it in place |
//! | [`orient_products`] | puts the constant matrix of a recurrence on the right of its vector |
//! | [`merge_products`] | joins the products of one row with several matrices in a recurrence |
//! | [`pack_panels`] | cuts the weights of a recurrence into panels, for a loop to read |
//! | [`pad_convolutions`] | stores the padding of a long window or a short sequence |
//! | [`convolve_planes`] | convolves a volume as a batch of planes, for Winograd's method |
//! | [`div_to_reciprocal`] | multiplies by a reciprocal in a normalisation or a hard sigmoid |
//! | [`bound_exponents`] | shows that the exponents of a softmax are not positive |
//! | [`replicate_rows`] | repeats a short vector along a stored row before it is broadcast |
//! | [`split_reductions`] | splits a large reduction in two stages |
//! | [`mark_contractions`] | marks the multiplications that may fuse into an addition |
//! | [`form_kernels`] | decides which tensors are stored, and emits the kernels that store them |
//!
//! All but the last are optional, and prepare `core` for it in ways that canonicalisation would
//! undo or has no reason for. Most edit the function in place, and do not rebuild it.

mod bound_exponents;
mod convolve_planes;
mod decisions;
mod div_to_reciprocal;
mod form_kernels;
mod hoist_slices;
mod mark_contractions;
mod match_attention;
mod match_quantized;
mod merge_products;
mod orient_products;
mod pack_panels;
mod pad_convolutions;
pub(crate) mod recurrent_products;
mod replace;
mod replicate_rows;
mod rows;
mod sink_updates;
mod softmax;
mod split_reductions;
mod stored_weights;
mod tabulate_activations;
mod updates;

use crate::Pass;

pub(crate) fn pass() -> Pass {
    let passes = [
        match_attention::pass(),
        match_quantized::pass(),
        tabulate_activations::pass(),
        hoist_slices::pass(),
        sink_updates::pass(),
        orient_products::pass(),
        merge_products::pass(),
        pack_panels::pass(),
        pad_convolutions::pass(),
        convolve_planes::pass(),
        div_to_reciprocal::pass(),
        bound_exponents::pass(),
        replicate_rows::pass(),
        split_reductions::pass(),
        mark_contractions::pass(),
        form_kernels::pass(),
    ];
    Pass::sequence("fuse", "Turns core tensor ops into fused kernels", passes)
}
