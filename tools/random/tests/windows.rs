//! Convolutions of uneven inputs, held to the window of each output.

use tenon_random::{compare, generate_convolution};

#[test]
fn no_input_spoils_an_output_whose_window_does_not_hold_it() {
    let failures: Vec<_> = (0..8)
        .filter_map(|seed| Some((seed, compare(&generate_convolution(seed)).err()?)))
        .collect();
    assert_eq!(failures, []);
}
