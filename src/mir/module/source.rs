//! The text of the input file, in memory or mapped.

use std::ops::Deref;
use std::str::{self, Utf8Error};

use memmap2::Mmap;

/// A file's text. Mapping a large file spares a page fault and a copy for each of its pages.
#[derive(Debug)]
pub struct Source(Storage);

#[derive(Debug)]
enum Storage {
    Owned(String),
    /// Holds UTF-8.
    Mapped(Mmap),
}

impl Source {
    /// Copies a mapped file first.
    pub(crate) fn to_mut(&mut self) -> &mut String {
        if let Storage::Mapped(_) = self.0 {
            self.0 = Storage::Owned(self.to_string());
        }
        let Storage::Owned(text) = &mut self.0 else { unreachable!("it has just been copied") };
        text
    }
}

impl TryFrom<Mmap> for Source {
    type Error = Utf8Error;

    fn try_from(bytes: Mmap) -> Result<Source, Utf8Error> {
        str::from_utf8(&bytes)?;
        Ok(Source(Storage::Mapped(bytes)))
    }
}

impl From<String> for Source {
    fn from(text: String) -> Source {
        Source(Storage::Owned(text))
    }
}

impl Default for Source {
    fn default() -> Source {
        String::new().into()
    }
}

impl Deref for Source {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        match &self.0 {
            Storage::Owned(text) => text,
            // SAFETY: the bytes were checked when they were mapped.
            Storage::Mapped(bytes) => unsafe { str::from_utf8_unchecked(bytes) },
        }
    }
}
