#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| drop(tenon_fuzz::vocabulary(data)));
