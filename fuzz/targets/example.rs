#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use tenon_fuzz::mutate;

fuzz_target!(|data: &[u8]| drop(tenon_fuzz::example(data)));
fuzz_mutator!(|data: &mut [u8], size: usize, max: usize, seed: u32| {
    mutate::apply(&[mutate::protobuf], data, size, max, seed)
});
