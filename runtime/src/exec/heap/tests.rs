use tenon_element::ElementType;

use super::block::capacity_of;
use super::*;
use crate::exec::view::View;

fn run_with(heap: &mut Heap, size: usize) {
    heap.allocate(size, Kind::Bytes).unwrap();
    heap.end_run();
}

#[test]
fn each_size_has_the_smallest_class_that_holds_it() {
    for size in (0..5000).chain([1 << 30, (1 << 30) + 1, LARGEST]) {
        let class = class_of(size);
        assert!(
            capacity_of(class) >= size && (class == 0 || capacity_of(class - 1) < size),
            "{size}"
        );
    }
}

#[test]
fn the_end_of_a_run_takes_back_what_is_still_live() {
    let mut heap = Heap::new(Arc::default());
    let first = heap.allocate(1000, Kind::Bytes).unwrap().retain();
    heap.end_run();
    assert_eq!((heap.used, heap.is_idle()), (0, true));
    assert_eq!(heap.allocate(990, Kind::Bytes).unwrap().address(), first.address());
}

#[test]
fn large_memory_is_kept_only_while_runs_keep_needing_it() {
    let mut heap = Heap::new(Arc::default());
    let large = 64 << 20;
    run_with(&mut heap, large);
    assert_eq!(heap.held, 0);
    run_with(&mut heap, large);
    assert_eq!(heap.held, large);
    (0..5).for_each(|_| run_with(&mut heap, 64));
    assert_eq!(heap.held, 64);
}

#[test]
fn a_dropped_loan_serves_the_next_run_and_may_outlive_its_heap() {
    let mut heap = Heap::new(Arc::default());
    let first = heap.allocate(4096, Kind::Bytes).unwrap();
    drop(heap.lend(first, first.payload(), 0));
    let second = heap.allocate(4096, Kind::Bytes).unwrap();
    assert_eq!((second.address(), heap.held), (first.address(), 4096));
    let loan = heap.lend(second, second.payload(), 0);
    drop(heap);
    assert!(loan.as_ref().is_empty());
}

#[test]
fn the_limit_counts_what_is_in_use() {
    let mut heap = Heap::new(Arc::default());
    assert!(heap.allocate(usize::MAX, Kind::Bytes).is_err());
    let controls = Controls::new().memory_limit(1000);
    heap.begin(&controls, None, 0);
    let block = heap.allocate(600, Kind::Bytes).unwrap();
    assert!(matches!(heap.allocate(600, Kind::Bytes), Err(RunError::OutOfMemory(_))));
    assert!(block.forget());
    heap.free(block);
    assert!(heap.allocate(1000, Kind::Bytes).is_ok());
}

#[test]
fn the_scratch_of_all_workers_counts_against_one_limit() {
    let controls = Controls::new().memory_limit(1000);
    let shared_use = AtomicUsize::new(100);
    let mut workers = [(); 2].map(|()| Heap::new(Arc::default()));
    // The first worker's later tasks reuse its share.
    for _ in 0..3 {
        workers[0].begin(&controls, Some(&shared_use), 0);
        let block = workers[0].allocate(600, Kind::Bytes).unwrap();
        workers[0].release(Some(block));
    }
    workers[1].begin(&controls, Some(&shared_use), 0);
    assert!(matches!(workers[1].allocate(600, Kind::Bytes), Err(RunError::OutOfMemory(_))));
    assert!(workers[1].allocate(300, Kind::Bytes).is_ok());
    assert_eq!(workers.each_mut().map(Heap::give_up_share), [600, 300]);
}

#[test]
#[cfg(target_os = "linux")]
fn more_than_the_machine_has_is_refused_before_the_system_is_asked_for_it() {
    let error = Heap::new(Arc::default()).allocate(LARGEST / 2, Kind::Bytes).err().unwrap();
    assert!(error.to_string().contains("to spare"), "{error}");
}

#[test]
fn a_long_copy_or_fill_is_whole_unless_its_run_must_stop() {
    let mut heap = Heap::new(Arc::default());
    let bytes = [1, 2, 3].repeat(pacing::BYTES_PER_POLL / 2);
    let mut copy = vec![0; bytes.len()];
    heap.copy_slice(&mut copy, &bytes).unwrap();
    assert!(copy == bytes);

    let late = Controls::new().deadline(std::time::Instant::now());
    heap.begin(&late, None, 0);
    assert_eq!(heap.copy_slice(&mut copy, &bytes), Err(RunError::Deadline));
    assert_eq!(heap.fill(&mut copy, 0), Err(RunError::Deadline));
}

#[test]
fn the_constants_of_a_dispatch_body_are_copied_to_be_kept_and_inputs_are_not() {
    let mut heap = Heap::new(Arc::default());
    let mut elements = [7u8; 3];
    let data = elements.as_mut_ptr();
    for (owner, is_copied) in [(heap.lasting(), false), (heap.body_constants(), true)] {
        let kept = heap.keep(&View::new(ElementType::U8, &[3], data, Some(owner))).unwrap();
        assert_eq!(kept.data != data, is_copied);
    }
}
