//! Machine functions, and the only ways to change them.

mod text;

pub use text::{Text, TextPool};
