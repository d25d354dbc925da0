//! The binary's memory allocator.
//!
//! Large blocks come from mimalloc, which asks for huge pages; without those, page faults take a third of a long run.
//! Small ones come from the system, because clearing one huge page takes a tenth of a short run.

use std::alloc::{GlobalAlloc, Layout, System};

use mimalloc::MiMalloc;

/// The output's buffer is this large, so a small test never leaves the system's allocator.
const LARGEST_SMALL_BLOCK: usize = 1 << 16;

pub struct BySize;

fn is_large(size: usize) -> bool {
    size > LARGEST_SMALL_BLOCK
}

// SAFETY: a block's size alone says which allocator made it, and callers give that size back with the block.
unsafe impl GlobalAlloc for BySize {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { if is_large(layout.size()) { MiMalloc.alloc(layout) } else { System.alloc(layout) } }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { if is_large(layout.size()) { MiMalloc.dealloc(block, layout) } else { System.dealloc(block, layout) } }
    }
}
