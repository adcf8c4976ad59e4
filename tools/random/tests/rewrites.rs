//! The passes on `core`, on more seeds than there is time to compile. The interpreter is the judge.

use std::collections::BTreeSet;

use tenon_ir::Module;
use tenon_passes::{PassManager, Pipeline};
use tenon_random::{compare_passes, generate_rewritable};

const SEEDS: u64 = 150;

/// What the passes count as they run.
fn counted(passes: &str, module: &mut Module) -> Vec<String> {
    let pipeline = Pipeline::parse(passes, tenon_driver::Compiler::new().registry()).unwrap();
    let statistics =
        PassManager::default().run(&pipeline, module).unwrap().statistics().to_string();
    let rows = statistics.lines().filter(|line| line.contains("(S)"));
    rows.filter_map(|row| row.split(' ').next_back()).map(Into::into).collect()
}

#[test]
fn each_pass_keeps_results_without_the_others() {
    for (seed, passes) in (0..SEEDS).zip(
        [&["legalize", "cse", "licm", "cse"][..], &["legalize", "canonicalize"]].iter().cycle(),
    ) {
        assert_eq!(compare_passes(&generate_rewritable(seed), passes), Ok(()), "seed {seed}");
    }
}

#[test]
fn canonicalize_comes_to_rest() {
    let mut fired = BTreeSet::new();
    for seed in 0..SEEDS {
        let mut module = generate_rewritable(seed).module();
        fired.extend(counted("legalize,canonicalize", &mut module));
        assert_eq!(counted("canonicalize", &mut module), [""; 0], "seed {seed}");
    }
    // All but `select-equal-arms`, which has a lit test: the equal views in these programs are one
    // value, so the rule of `core.select` comes first.
    assert!(fired.len() >= 26, "the programs set off only these patterns: {fired:?}");
}
