use super::block::capacity_of;
use super::*;

fn run_with(heap: &mut Heap, size: usize) {
    heap.allocate(size, Kind::Bytes).unwrap();
    heap.end_run();
}

#[test]
fn each_size_has_the_smallest_class_that_holds_it() {
    for size in (0..5000).chain([1 << 30, (1 << 30) + 1, LARGEST]) {
        let class = class_of(size);
        assert!(capacity_of(class) >= size && (class == 0 || capacity_of(class - 1) < size), "{size}");
    }
}

#[test]
fn the_end_of_a_run_takes_back_what_is_still_live() {
    let mut heap = Heap::new(Depot::new());
    let first = heap.allocate(1000, Kind::Bytes).unwrap().retain();
    heap.end_run();
    assert_eq!((heap.used, heap.is_idle()), (0, true));
    assert_eq!(heap.allocate(990, Kind::Bytes).unwrap().address(), first.address());
}

#[test]
fn large_memory_is_kept_only_while_runs_keep_needing_it() {
    let (mut heap, large) = (Heap::new(Depot::new()), 64 << 20);
    run_with(&mut heap, large);
    assert_eq!(heap.held, 0);
    run_with(&mut heap, large);
    assert_eq!(heap.held, large);
    (0..5).for_each(|_| run_with(&mut heap, 64));
    assert_eq!(heap.held, 64);
}

#[test]
fn a_dropped_loan_serves_the_next_run_and_may_outlive_its_heap() {
    let mut heap = Heap::new(Depot::new());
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
    let mut heap = Heap::new(Depot::new());
    assert!(heap.allocate(usize::MAX, Kind::Bytes).is_err());
    heap.limit = 1000;
    let block = heap.allocate(600, Kind::Bytes).unwrap();
    assert!(matches!(heap.allocate(600, Kind::Bytes), Err(RunError::OutOfMemory(_))));
    assert!(block.forget());
    heap.free(block);
    assert!(heap.allocate(1000, Kind::Bytes).is_ok());
}

#[test]
fn a_long_copy_is_whole_unless_its_run_must_stop() {
    let (mut heap, late) = (Heap::new(Depot::new()), Controls::new().timeout(std::time::Duration::ZERO));
    let bytes: Vec<_> = (0..COPIED_AT_ONCE + 3).map(|position| (position % 251) as u8).collect();
    let block = heap.allocate(bytes.len(), Kind::Bytes).unwrap();
    // SAFETY: the block is as large as the vector.
    unsafe {
        heap.fill(block, bytes.as_ptr(), bytes.len()).unwrap();
        assert!(std::slice::from_raw_parts(block.payload::<u8>(), bytes.len()) == bytes);
        heap.controls = &raw const late;
        assert_eq!(heap.fill(block, bytes.as_ptr(), bytes.len()), Err(RunError::Deadline));
    }
}
