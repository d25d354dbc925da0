//! Decides whether a function is well formed.
