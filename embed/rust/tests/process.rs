//! Forks and exits at awkward moments.

#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, thread};

use tenon::{Controls, Model, Options, Specialize, Tensor};

/// Runs `work` in the child of a fork, and tells whether it ended without a panic, a signal or a
/// hang.
fn succeeds_in_child(work: impl FnOnce()) -> bool {
    // SAFETY: the child leaves by `_exit` or by the alarm, and never returns to the test harness.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(120);
            libc::_exit(catch_unwind(AssertUnwindSafe(work)).is_err().into());
        }
        let mut status = 0;
        child > 0 && libc::waitpid(child, &mut status, 0) == child && status == 0
    }
}

fn lookup() -> Model {
    Options::new().threads(2).load_bytes(include_str!("../../testdata/lookup.mlir")).unwrap()
}

fn look_up(model: &Model, count: usize) {
    let outputs =
        model.run([("ids", Tensor::from_vec(&[count], vec![1i64; count]).unwrap())]).unwrap();
    assert!(outputs.tensor("rows").unwrap().as_slice::<f32>().unwrap() == [4.0, 6.0].repeat(count));
}

/// Calls for a compilation for each new rank.
fn sum_ones(model: &Model, rank: usize) {
    let x = Tensor::from_slice(&vec![1; rank], &[5]).unwrap();
    let inputs = [("x", x), ("axes", Tensor::from_slice(&[1], &[0i64]).unwrap())];
    let outputs =
        model.run_with(inputs, &Controls::new().timeout(Duration::from_secs(600))).unwrap();
    assert_eq!(outputs.tensor("sum").unwrap().as_slice::<i32>().unwrap(), [5]);
}

#[test]
fn a_child_starts_helpers_of_its_own() {
    let model = Options::new().threads(2).specialize(Specialize::Off);
    let model = model.load_bytes(include_str!("../../testdata/lookup.mlir")).unwrap();
    look_up(&model, 1 << 20);
    assert!(succeeds_in_child(|| {
        look_up(&model, 1 << 20);
        assert_eq!(fs::read_dir("/proc/self/task").unwrap().count(), 2);
    }));
}

#[test]
fn a_child_specialises_what_its_parent_had_only_begun_to() {
    let model = lookup();
    for _ in 0..3 {
        look_up(&model, 4);
    }
    assert!(succeeds_in_child(|| {
        model.wait_for_specialization();
        look_up(&model, 4);
        model.wait_for_specialization();
        look_up(&model, 4);
    }));
}

#[test]
fn a_child_can_use_models_that_other_threads_were_running_and_compiling() {
    const RANKS: usize = 12;
    let lookup = lookup();
    let sum = Model::from_bytes(include_str!("../../testdata/sum.mlir")).unwrap();
    let is_done = AtomicBool::new(false);
    let outcomes = thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                look_up(&lookup, 3);
            }
        });
        let mut outcomes = Vec::new();
        for rank in 1..=RANKS {
            let sum = &sum;
            scope.spawn(move || sum_ones(sum, rank));
            // Each fork comes at another point of the compilation.
            thread::sleep(Duration::from_micros(300) * rank as u32);
            outcomes.push(succeeds_in_child(|| {
                look_up(&lookup, 3);
                sum_ones(sum, rank);
            }));
        }
        is_done.store(true, Ordering::Relaxed);
        outcomes
    });
    assert_eq!(outcomes, [true; RANKS]);
}

#[test]
fn a_process_can_exit_during_a_compilation() {
    let model = lookup();
    assert!(succeeds_in_child(|| {
        for _ in 0..3 {
            look_up(&model, 4);
        }
        std::process::exit(0);
    }));
}
