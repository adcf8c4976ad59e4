use std::mem::MaybeUninit;
use std::time::Instant;

use tenon_element::ElementType;

use super::allocation::{capacity_of, class_of};
use super::pacing::BYTES_PER_POLL;
use super::*;
use crate::exec::boundary::export_tensor;
use crate::exec::view::{OwnedView, View};

/// One run without bounds.
fn run<T>(pool: &mut BlockPool, work: impl FnOnce(&mut Heap) -> T) -> T {
    let outcome = Heap::scope(pool, Budget::new(&Controls::new()), |mut heap, _| work(&mut heap));
    pool.end_run();
    outcome
}

/// A run that allocates `size` bytes and never releases them. Gives their address.
fn leaking_run(pool: &mut BlockPool, size: usize) -> usize {
    run(pool, |heap| heap.allocate(size).unwrap().address())
}

/// A run whose result is 4096 zero bytes.
fn run_with_output(pool: &mut BlockPool) -> Tensor<'static> {
    run(pool, |heap| {
        let zeros = OwnedView::zeros(heap, ElementType::U8, &[4096]).unwrap();
        export_tensor(heap, zeros).unwrap()
    })
}

fn is_refused(outcome: Result<Block>) -> bool {
    matches!(outcome, Err(RunError::OutOfMemory(_)))
}

#[test]
fn each_size_has_the_smallest_class_that_holds_it() {
    for size in (0..5000).chain([1 << 30, (1 << 30) + 1, MAX_BLOCK_BYTES]) {
        let class = class_of(size);
        assert!(capacity_of(class) >= size, "{size}");
        assert!(class == 0 || capacity_of(class - 1) < size, "{size}");
    }
}

#[test]
fn the_end_of_a_run_takes_back_what_is_still_live() {
    let mut pool = BlockPool::default();
    let first = leaking_run(&mut pool, 1000);
    assert!(pool.is_idle());
    assert_eq!(leaking_run(&mut pool, 990), first);
}

#[test]
fn the_end_of_a_run_drops_the_host_tensors_that_it_kept_alive() {
    let elements: std::sync::Arc<[u8]> = [1, 2, 3].into();
    let tensor = Tensor::from_owner(ElementType::U8, &[3], elements.clone()).unwrap();
    run(&mut BlockPool::default(), |heap| {
        let block = heap.adopt(tensor).unwrap();
        assert_eq!(block.as_foreign().unwrap().bytes(), [1, 2, 3]);
        assert_eq!(std::sync::Arc::strong_count(&elements), 2);
    });
    assert_eq!(std::sync::Arc::strong_count(&elements), 1);
}

#[test]
#[cfg_attr(miri, ignore = "it asks the system for huge pages")]
fn large_memory_is_kept_only_while_runs_keep_needing_it() {
    let mut pool = BlockPool::default();
    let large = 64 << 20;
    leaking_run(&mut pool, large);
    assert_eq!(pool.bytes_held(), 0);
    leaking_run(&mut pool, large);
    assert_eq!(pool.bytes_held(), large);
    for _ in 0..5 {
        leaking_run(&mut pool, 64);
    }
    assert_eq!(pool.bytes_held(), 64);
}

#[test]
fn a_dropped_output_serves_the_next_run_and_may_outlive_its_pool() {
    let mut pool = BlockPool::default();
    let first_address = run_with_output(&mut pool).bytes().as_ptr();
    let second = run_with_output(&mut pool);
    assert_eq!(second.bytes().as_ptr(), first_address);
    drop(pool);
    assert_eq!(second.bytes(), [0; 4096]);
}

#[test]
fn the_limit_counts_what_is_in_use() {
    let mut pool = BlockPool::default();
    assert!(run(&mut pool, |heap| is_refused(heap.allocate(usize::MAX))));
    let controls = Controls::new().memory_limit(1000);
    Heap::scope(&mut pool, Budget::new(&controls), |mut heap, _| {
        let block = heap.allocate(600).unwrap();
        assert!(is_refused(heap.allocate(600)));
        heap.release(block);
        assert!(heap.allocate(1000).is_ok());
    });
}

#[test]
fn the_scratch_of_all_workers_counts_against_one_limit() {
    let controls = Controls::new().memory_limit(1000);
    let shared_use = AtomicUsize::new(100);
    let budget = Budget { shared_use: Some(&shared_use), ..Budget::new(&controls) };
    let mut first = BlockPool::default();
    let mut second = BlockPool::default();
    // The first worker's later tasks reuse what it has claimed.
    for _ in 0..3 {
        Heap::scope(&mut first, budget, |mut heap, _| {
            let block = heap.allocate(600).unwrap();
            heap.release(block);
        });
    }
    Heap::scope(&mut second, budget, |mut heap, _| {
        assert!(is_refused(heap.allocate(600)));
        assert!(heap.allocate(300).is_ok());
    });
    assert_eq!([first.take_claim(), second.take_claim()], [600, 300]);
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(miri, ignore = "it reads the system's files")]
fn more_than_the_machine_has_is_refused_before_the_system_is_asked_for_it() {
    let error = run(&mut BlockPool::default(), |heap| heap.allocate(MAX_BLOCK_BYTES / 2).err());
    let message = error.unwrap().to_string();
    assert!(message.contains("to spare"), "{message}");
}

#[test]
#[cfg_attr(miri, ignore = "it goes through megabytes")]
fn a_long_copy_or_fill_is_whole_unless_its_run_must_stop() {
    let mut pool = BlockPool::default();
    let bytes = [1, 2, 3].repeat(BYTES_PER_POLL / 2);
    let mut copy = vec![MaybeUninit::new(0); bytes.len()];
    run(&mut pool, |heap| heap.copy_bytes(&mut copy, &bytes).unwrap());
    // SAFETY: it was made of zeros.
    assert!(unsafe { copy.assume_init_ref() } == bytes);

    let late = Controls::new().deadline(Instant::now());
    Heap::scope(&mut pool, Budget::new(&late), |heap, _| {
        assert_eq!(heap.copy_bytes(&mut copy, &bytes), Err(RunError::Deadline));
        assert_eq!(heap.zero_bytes(&mut copy), Err(RunError::Deadline));
    });
}

#[test]
fn the_constants_of_a_dispatch_body_are_copied_to_be_kept_and_inputs_are_not() {
    static ELEMENTS: [u8; 3] = [7; 3];
    let data = ELEMENTS.as_ptr().cast_mut();
    run(&mut BlockPool::default(), |heap| {
        for (owner, is_copied) in [(heap.static_owner(), false), (heap.body_constants(), true)] {
            // SAFETY: the elements are static, and these owners let nothing write to them.
            let view = unsafe { View::new(ElementType::U8, &[3], data, &owner) };
            let kept = view.keep(heap).unwrap();
            assert_eq!(kept.view().bytes(), ELEMENTS);
            assert_eq!(kept.view().data() != data, is_copied);
        }
    });
}

#[test]
#[should_panic(expected = "only the sole holder")]
fn shared_elements_cannot_be_written() {
    run(&mut BlockPool::default(), |heap| {
        let mut zeros = OwnedView::zeros(heap, ElementType::U8, &[3]).unwrap();
        let _second = zeros.view().retain().into_owner();
        zeros.elements_mut::<u8>();
    });
}
