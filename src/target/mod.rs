//! What mirc knows of GCN: built-in tables from LLVM 22, and the subtarget that flags choose.

mod classes;
mod immediates;
mod lanes;
mod latency;
mod limits;
mod opcodes;
mod operands;
mod properties;
mod records;
mod registers;
mod subtarget;
mod tables;
mod unit_set;

pub use classes::RegClass;
pub use lanes::{LaneMask, SubIndex};
pub use latency::{RESOURCE_BOUND, Timing, TimingForm};
pub use opcodes::{ImageFacts, ImageTraits, Opcode, Relation};
pub use operands::{
    Intrinsic, OperandInfo, OperandKind, OperandName, SDWA_PRESERVE, SDWA_WORDS, SELECT_FOR_HIGH, SELECT_FOR_LOW,
    ValueType, operand_flags, target_indices,
};
pub use properties::{GcnFlags, Property};
pub use registers::{CalleeSaved, PhysReg, RegBits, RegMask, RegUnit, pressure_set_names};
pub use subtarget::{Feature, Generation, Os, Subtarget, processor_names};
pub use unit_set::UnitSet;
