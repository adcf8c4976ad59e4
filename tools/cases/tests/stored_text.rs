//! IR text that a release has written keeps its meaning.
//!
//! The models in `format-1` were printed by `b0e6047`, in the source dialects and in `core`, and
//! their expected results are the source frameworks' or, for `optionals_core`, worked out from its
//! text. They are never written again: a new format gets a folder of its own.

use tenon::Backend;
use tenon_cases::assert_cases_pass;

const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format-1");

#[test]
fn text_of_format_1_gives_its_results() {
    assert_cases_pass(FORMAT_1, Backend::Jit);
}
