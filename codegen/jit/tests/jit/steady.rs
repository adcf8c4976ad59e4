//! A steady run asks the system for nothing but its outputs.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use super::*;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[test]
fn buffers_lists_and_products_come_from_the_pool() {
    let list = "!core.list<tensor<?x8xf32>>";
    let compiled = compile(
        "(%x: memref<?x8xf32>, %w: memref<8x8xf32>) -> memref<?x?x8xf32>",
        &format!(
            "%empty = core.list_new %c0 {{element = f32}} : {list}
            %rows = core.dim %x {{axis = 0}} : index
            %r = core.while %empty : {list} (%so_far: {list}) {{
              %length = core.list_length %so_far : index
              %more = core.lt %length, %c100 : tensor<i1>
              core.yield %more
            }} (%list: {list}) {{
              %product = loop.alloc %rows, %c8 : memref<?x8xf32>
              kernel.call matmul into(%product) a(%x) a_strides(8, 1) b(%w) b_strides(1, 8)
              %end = core.list_length %list : index
              %longer = core.list_insert %list, %end, %product : {list}
              loop.release %product
              core.yield %longer
            }}
            %stacked = core.list_stack %r {{element = f32}} : memref<?x?x8xf32>
            loop.release %r
            return %stacked : memref<?x?x8xf32>"
        ),
    );
    let inputs = [tensor(&[5, 8], samples(40)), tensor(&[8, 8], samples(64))];
    let threads = Threads::default();
    let controls = Controls::new();
    let allocations = || {
        let before = ALLOCATIONS.get();
        let results = compiled.run(&inputs, &threads, &mut Run::new(&controls), &Reverse).unwrap();
        assert_eq!(results[0].as_tensor().unwrap().shape(), [100, 5, 8]);
        ALLOCATIONS.get() - before
    };
    let first = allocations();
    let second = allocations();
    // The vector of results, and the handle on the one result's memory.
    assert!(first > 2 && second == 2, "{first} {second}");
}
