//! Scheduling models: how long instructions take, and which parts of the hardware they keep busy.

use super::records::{ModelRecord, TimingRecord};
use super::tables::*;
use super::{Opcode, Subtarget};

/// More than the number of any resource. They are numbered from 1.
pub const RESOURCE_BOUND: usize = 10;

/// Which of its timings an opcode has, where that depends on the operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimingForm {
    /// On scalar registers, or on matrices of the smallest formats.
    Small,
    /// On up to eight vector registers, or on matrices of larger formats.
    Narrow,
    Wide,
}

#[derive(Clone, Copy)]
pub struct Timing(&'static TimingRecord);

impl Timing {
    /// The cycles until each def can be read, in operand order. Later defs have no entry.
    pub fn latencies(self) -> &'static [u16] {
        self.0.latencies.of(&NUMBER_LISTS)
    }

    /// How much longer the instruction waits for its first input than for others.
    pub fn first_read_delay(self) -> u32 {
        self.0.first_read_delay.into()
    }

    pub fn issue_cycles(self) -> u32 {
        self.0.issue_cycles.into()
    }

    /// Each resource that it uses, with the cycles for which it does.
    pub fn resources(self) -> impl Iterator<Item = (usize, u32)> {
        let uses = self.0.resources.of(&NUMBER_LISTS).iter().zip(self.0.cycles.of(&NUMBER_LISTS));
        uses.map(|(&resource, &cycles)| (resource.into(), cycles.into()))
    }

    /// The cycles for which no other instruction can enter the matrix unit.
    pub fn matrix_cycles(self) -> u32 {
        self.0.matrix_cycles.into()
    }

    /// Whether it holds up what follows while it waits for its inputs.
    pub fn waits_in_order(self) -> bool {
        self.0.waits_in_order != 0
    }
}

impl Subtarget {
    fn model(&self) -> &'static ModelRecord {
        &MODELS[usize::from(MODEL_OF_PROCESSOR[self.processor_index()])]
    }

    /// The generic processors have none.
    pub fn has_scheduling_model(&self) -> bool {
        self.model().of_class.len != 0
    }

    /// `None` if the model says nothing of the opcode. `form` is asked only if it matters.
    #[inline]
    pub fn timing(&self, opcode: Opcode, form: impl FnOnce() -> TimingForm) -> Option<Timing> {
        let model = self.model();
        let fixed = TIMINGS.get(usize::from(*model.of_class.of(&NUMBER_LISTS).get(opcode.scheduling_class())?));
        let variable = || {
            let position = model.variable_opcodes.of(&NUMBER_LISTS).binary_search(&opcode.0).ok()?;
            TIMINGS.get(usize::from(model.of_form[form() as usize].of(&NUMBER_LISTS)[position]))
        };
        fixed.or_else(variable).map(Timing)
    }
}
