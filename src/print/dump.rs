//! Instructions as llc's listings show them, which is not MIR: each one can be read without the others.

use super::Printer;
use super::output::Output;
use crate::mir::Inst;
use crate::target::RegBits;

/// A register mask shows this many of its registers.
const SHOWN_OF_MASK: usize = 33;

impl Printer<'_> {
    /// Prints an operand that listings show in their own way, and returns whether it is one.
    pub(super) fn dump_operand(&mut self, inst: Inst, index: usize, remark: Option<&str>) -> bool {
        match (self.function.preserved_by(inst.operand(index)), remark) {
            (Some(preserved), _) => self.dump_mask(preserved),
            (_, Some(effects)) if index == 1 => self.dump_asm_effects(effects),
            (_, Some(role)) => {
                let group = inst.asm_groups().take_while(|group| group.index < index).count();
                self.out.text("$").number(group).text(":[").text(role).text("]");
            }
            _ => return false,
        }
        true
    }

    /// The effects follow the assembly text with no comma.
    fn dump_asm_effects(&mut self, effects: &str) {
        self.out.truncate(self.out.len() - ", ".len());
        for effect in effects.split(' ').filter(|&effect| effect != "unwind") {
            self.out.text(" [").text(effect).text("]");
        }
    }

    fn dump_mask(&mut self, preserved: RegBits) {
        self.out.text("<regmask");
        for reg in preserved.iter().take(SHOWN_OF_MASK) {
            self.out.text(" $").text(reg.name());
        }
        match preserved.iter().count().saturating_sub(SHOWN_OF_MASK) {
            0 => self.out.text(">"),
            hidden => self.out.text(" and ").number(hidden).text(" more...>"),
        };
    }
}
