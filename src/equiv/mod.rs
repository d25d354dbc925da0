//! Decides whether two functions compute the same values.
