//! A short search, and every case that a long one has found.

use std::path::Path;

use tenon_random::{Case, ExtremeCase, compare, generate, shrink};

#[test]
fn the_first_seeds_show_no_difference() {
    let failures: Vec<_> =
        (0..40).filter_map(|seed| Some((seed, compare(&generate(seed)).err()?))).collect();
    assert_eq!(failures, []);
}

#[test]
fn extreme_extents_give_the_right_answer_or_a_refusal() {
    let mut answered = 0;
    let mut invalid = 0;
    for seed in 0..100 {
        let case = ExtremeCase::generate(seed);
        answered += usize::from(
            case.compare().unwrap_or_else(|error| panic!("seed {seed}: {error}\n{case}")),
        );
        invalid += usize::from(case.is_invalid());
    }
    assert!(
        answered >= 20 && invalid >= 20,
        "{answered} programs are answered, and {invalid} invalid"
    );
}

#[test]
fn what_was_found_stays_fixed() {
    let files =
        std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/found")).unwrap();
    let replay = |path: &Path| {
        compare(&Case::parse(&path.to_string_lossy(), &std::fs::read_to_string(path).unwrap())?)
    };
    let outcomes: Vec<_> =
        files.map(|file| file.unwrap().path()).map(|path| (replay(&path), path)).collect();
    assert!(!outcomes.is_empty());
    assert_eq!(
        Vec::from_iter(outcomes.iter().filter(|(outcome, _)| outcome.is_err())),
        [] as [&(_, _); 0]
    );
}

#[test]
fn a_case_survives_its_text() {
    for text in (0..20).map(|seed| generate(seed).to_string()) {
        assert_eq!(Case::parse("case", &text).unwrap().to_string(), text);
    }
}

#[test]
fn shrinking_keeps_the_op_at_fault_and_little_else() {
    let has_matmul = |case: &Case| case.to_string().contains("core.matmul");
    let lines = |case: &Case| case.to_string().lines().count();
    let is_flat = |case: &Case| !case.to_string().contains("core.yield");
    let large = (0..)
        .map(generate)
        .find(|case| has_matmul(case) && is_flat(case) && lines(case) > 80)
        .unwrap();
    let small = shrink(large, has_matmul);
    assert!(has_matmul(&small) && lines(&small) < 20, "{small}");
}

/// Runs itself in a child process, which reads one byte outside a tensor.
#[cfg(unix)]
#[test]
#[allow(unsafe_code)]
fn a_stray_read_is_fatal() {
    use std::os::unix::process::ExitStatusExt;

    use tenon_random::guard::{Side, guarded_tensor, protect};

    if let Ok(offset) = std::env::var("STRAY_OFFSET").map(|offset| offset.parse::<isize>().unwrap())
    {
        protect(if offset < 0 { Side::Start } else { Side::End });
        let tensor = guarded_tensor(tenon_ir::ElementType::U8, &[3], &[1, 2, 3]);
        // SAFETY: it is inside the tensor or on a guard page, which ends this process.
        return assert_eq!(
            unsafe { tensor.bytes().as_ptr().wrapping_offset(offset).read_volatile() },
            3
        );
    }
    for (offset, is_fatal) in [("-1", true), ("2", false), ("3", true)] {
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        let status =
            child.arg("a_stray_read_is_fatal").env("STRAY_OFFSET", offset).output().unwrap().status;
        assert_eq!(
            (status.signal().is_some(), status.success()),
            (is_fatal, !is_fatal),
            "offset {offset}"
        );
    }
}
