//! Facts derived from a function: control flow, liveness, pressure, divergence and aliasing.

pub mod alias;
mod cache;
mod divergence;
mod dominators;
mod frequency;
mod held;
mod live;
mod loops;
mod physical;
mod pressure;

pub use cache::Analyses;
pub use dominators::Dominators;
pub use frequency::{Frequencies, Frequency};
pub use held::HeldValues;
pub use live::*;
pub use loops::{Loop, LoopId, Loops};
pub use physical::{LiveUnits, MaskReading, clobbered_units, live_in_units};
pub use pressure::*;
