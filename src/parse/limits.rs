//! What the parser refuses to read. `docs/input.md` lists these.

/// Positions and the lengths of texts have 31 bits.
pub const MAX_FILE_BYTES: usize = (1 << 31) - 1;

/// Of YAML collections, of metadata written in place, and of `!DILocation`s that are inlined at one another.
pub const MAX_NESTING: usize = 256;

/// The parser stops reading a function after this many errors.
pub const MAX_ERRORS_PER_FUNCTION: usize = 50;

pub const MAX_OPERANDS: usize = u16::MAX as usize - 1;

/// Each `successors:` line rescales the probabilities of those before it.
pub const MAX_SUCCESSOR_LISTS: usize = 64;
