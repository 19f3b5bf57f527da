//! The built-in recipes' allocator: the standard library's, set to start in what is left of the
//! module's one page of memory. Growing that would cost the host two system calls a decision.
#![cfg(target_family = "wasm")]

use std::alloc::{GlobalAlloc, Layout};
use std::sync::Mutex;

use dlmalloc::Dlmalloc;

struct Heap(Mutex<Dlmalloc>);

#[global_allocator]
static HEAP: Heap = {
    let mut heap = Dlmalloc::new();
    assert!(heap.set_granularity(4096));
    Heap(Mutex::new(heap))
};

// SAFETY: `malloc` and `free` have the contracts of `alloc` and `dealloc`.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { self.0.lock().unwrap().malloc(layout.size(), layout.align()) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { (self.0.lock().unwrap()).free(block, layout.size(), layout.align()) }
    }
}
