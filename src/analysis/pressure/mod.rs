//! Register pressure by live lane, and the occupancy that it allows.
//!
//! Only virtual registers count, as in llc. [`Pressure`] is the count at one point, [`Tracker`] follows it from one
//! instruction to the next, and [`BlockPressure`] has it for a whole function.

mod count;
mod limits;
mod profile;
mod tracker;

pub use count::{Pressure, RegisterFile};
pub use limits::PressureLimits;
pub use profile::{BlockPressure, InstPressure};
pub use tracker::{LiveSet, Tracker};
