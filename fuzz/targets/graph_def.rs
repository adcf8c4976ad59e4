#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use tenon_fuzz::mutate;

fuzz_target!(|data: &[u8]| drop(tenon_fuzz::graph_def(data)));
fuzz_mutator!(|data: &mut [u8], size: usize, max: usize, seed: u32| {
    mutate::apply(&[mutate::protobuf, mutate::text], data, size, max, seed)
});
