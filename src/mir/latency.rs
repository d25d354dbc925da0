//! How many cycles an instruction's results take, by the subtarget's scheduling model.

use super::{Inst, RegOperand};
use crate::target::{Opcode, OperandName, Timing, TimingForm};

/// Assumed of a load that the model says nothing of.
const LOAD_LATENCY: u32 = 4;
/// The numbers of matrix formats: those up to this one have 8 bits.
const LAST_8_BIT_FORMAT: i64 = 1;
const FP4_FORMAT: i64 = 4;

impl Inst<'_> {
    #[inline]
    pub fn timing(self) -> Option<Timing> {
        self.function.subtarget.timing(self.opcode(), || self.timing_form())
    }

    fn timing_form(self) -> TimingForm {
        let class = |operand: RegOperand| self.function.class_of(operand.reg);
        let narrow_if = |is_narrow| if is_narrow { TimingForm::Narrow } else { TimingForm::Small };
        if let Some((to, _)) = self.copy_operands() {
            let Some(class) = class(to).filter(|class| !class.is_sgpr()) else { return TimingForm::Small };
            let bits = if to.sub.is_some() { to.sub.size_bits() } else { class.size_bits() };
            return if bits <= 256 { TimingForm::Narrow } else { TimingForm::Wide };
        }
        if self.opcode() == Opcode::V_ACCVGPR_WRITE_B32_e64 {
            return narrow_if(self.reg(1).and_then(class).is_some_and(|class| class.is_vgpr()));
        }
        if self.named(OperandName::CBSZ).is_some() {
            let mut formats = [OperandName::CBSZ, OperandName::BLGP].into_iter().filter_map(|name| self.named(name));
            return narrow_if(formats.any(|format| format.as_imm() <= Some(LAST_8_BIT_FORMAT)));
        }
        // The formats of a WMMA are its first two immediates that have no name in the tables.
        let unnamed = self.opcode().operands().iter().zip(self.operands()).filter(|(info, _)| info.name().is_none());
        narrow_if(unnamed.filter_map(|(_, operand)| operand.as_imm()).take(2).any(|format| format != FP4_FORMAT))
    }

    fn assumed_latency(self) -> u32 {
        match () {
            () if self.is_transient() => 0,
            () if self.may_load() => LOAD_LATENCY,
            () => 1,
        }
    }

    /// The cycles until all of its results can be read.
    pub fn latency(self) -> u32 {
        if self.opcode() == Opcode::BUNDLE {
            let members = self.bundle().skip(1);
            let longest = members.clone().map(Inst::latency).max().unwrap_or(0);
            return (longest + members.count() as u32).saturating_sub(1);
        }
        let longest = |timing: Timing| timing.latencies().iter().max().map_or(0, |&cycles| cycles.into());
        self.timing().map_or_else(|| self.assumed_latency(), longest)
    }

    /// The cycles from operand `def` to the operand of another instruction that reads it, or to any reader.
    pub fn operand_latency(self, def: usize, reader: Option<(Inst, usize)>) -> u32 {
        let earlier_defs = self.indexed_regs().take_while(|&(index, _)| index < def).filter(|(_, reg)| reg.is_def());
        match self.timing().and_then(|timing| timing.latencies().get(earlier_defs.count())) {
            Some(&cycles) => u32::from(cycles) + reader.map_or(0, |(reader, index)| reader.read_delay(index)),
            None => self.assumed_latency(),
        }
    }

    fn read_delay(self, index: usize) -> u32 {
        let is_first_read = || {
            let mut earlier = self.indexed_regs().take_while(|&(earlier, _)| earlier < index);
            !earlier.any(|(_, operand)| operand.is_use() && operand.reads())
        };
        self.timing().map(Timing::first_read_delay).filter(|&delay| delay != 0 && is_first_read()).unwrap_or(0)
    }
}
