//! A map from the numbers that a file gives things, which are nearly always small, but can be anything.

use rustc_hash::FxHashMap;

pub(super) struct NumberMap<T> {
    dense: Vec<Option<T>>,
    sparse: FxHashMap<u32, T>,
    /// Numbers below this go into `dense`.
    dense_limit: usize,
}

impl<T: Copy> NumberMap<T> {
    /// The memory used is at most proportional to `text_bytes`, the size of the text that holds the numbers.
    pub fn new(text_bytes: usize) -> NumberMap<T> {
        NumberMap { dense: Vec::new(), sparse: FxHashMap::default(), dense_limit: text_bytes / 4 }
    }

    #[inline]
    pub fn get(&self, number: u32) -> Option<T> {
        match self.dense.get(number as usize) {
            Some(&found) => found,
            None => self.sparse.get(&number).copied(),
        }
    }

    /// Returns what the number stood for before.
    #[inline]
    pub fn insert(&mut self, number: u32, value: T) -> Option<T> {
        let index = number as usize;
        if index >= self.dense_limit {
            return self.sparse.insert(number, value);
        }
        if index >= self.dense.len() {
            self.dense.resize(self.dense_limit.min(2 * index + 16), None);
        }
        self.dense[index].replace(value)
    }
}
