//! Attention, as the op and as compositions, against the interpreter.

use tenon_passes::{PassManager, Pipeline};
use tenon_random::{compare, compare_passes, generate_attention};

#[test]
fn the_kernel_agrees_with_the_interpreter() {
    let failures: Vec<_> = (0..30)
        .filter_map(|seed| Some((seed, compare(&generate_attention(seed)).err()?)))
        .collect();
    assert_eq!(failures, []);
}

#[test]
fn matching_keeps_results() {
    const PASSES: [&str; 3] = ["legalize", "canonicalize", "match-attention"];
    let compiler = tenon_driver::Compiler::new();
    let pipeline = Pipeline::parse(&PASSES.join(","), compiler.registry()).unwrap();
    let mut matched = 0;
    for seed in 0..200 {
        let case = generate_attention(seed);
        assert_eq!(compare_passes(&case, &PASSES), Ok(()), "seed {seed}");
        let report = PassManager::default().run(&pipeline, &mut case.module()).unwrap();
        matched += usize::from(report.statistics().to_string().contains("form-attention"));
    }
    assert!(matched >= 30, "attention is found in only {matched} programs");
}
