//! Quantised products and narrow weights.

use tenon_random::{compare, generate_quantized};

#[test]
fn quantised_programs_show_no_difference() {
    let failures: Vec<_> = (0..24)
        .filter_map(|seed| Some((seed, compare(&generate_quantized(seed)).err()?)))
        .collect();
    assert_eq!(failures, []);
}
