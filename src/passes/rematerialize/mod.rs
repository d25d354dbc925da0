//! The pass `rematerialize`.
