//! Blocks: labels, successors, live-ins and bundles.

use super::Printer;
use super::output::{LOWERCASE, Output, UPPERCASE};
use crate::mir::{BlockId, InstFlags, Probability};
use crate::target::LaneMask;

impl Printer<'_> {
    pub(super) fn body(&mut self) {
        for (position, block) in self.function.blocks().enumerate() {
            self.out.text(if position == 0 { "  " } else { "  \n  " });
            self.label(block);
            self.out.text(":\n");
            let has_lists = self.successors(block) | self.live_ins(block);
            if has_lists && self.function.block(block).first_inst().is_some() {
                self.out.text("  \n");
            }
            self.instructions(block);
        }
    }

    pub(super) fn label(&mut self, block: BlockId) {
        let data = self.function.block(block);
        self.out.text("bb.").number(block.index());
        if !data.name.is_empty() {
            self.out.text(".").text(self.function.text(data.name));
        }
        if !data.attributes.is_empty() {
            self.out.text(" (").text(self.function.text(data.attributes)).text(")");
        }
    }

    /// Returns whether it printed a line.
    fn successors(&mut self, block: BlockId) -> bool {
        let successors = self.function.block(block).successors();
        let probabilities = self.function.block(block).probabilities();
        let has_weights = !self.options.simplify && !successors.is_empty() || !are_even(probabilities);
        if !has_weights && self.function.implied_successors(block) == successors {
            return false;
        }
        let mut known = smallvec::SmallVec::<[_; 4]>::from_slice(probabilities);
        if known.contains(&Probability::UNKNOWN) {
            Probability::normalize(&mut known);
        }
        self.out.text("    successors:");
        for (position, (successor, probability)) in successors.iter().zip(known).enumerate() {
            self.out.text(if position == 0 { " %bb." } else { ", %bb." }).number(successor.index());
            if has_weights {
                self.out.text("(").hexadecimal(probability.0.into(), 8, LOWERCASE).text(")");
            }
        }
        self.out.push(b'\n');
        true
    }

    /// Returns whether it printed a line.
    fn live_ins(&mut self, block: BlockId) -> bool {
        let live_ins = &self.function.block(block).live_ins;
        for (position, live_in) in live_ins.iter().enumerate() {
            self.out.text(if position == 0 { "    liveins: $" } else { ", $" }).text(live_in.reg.name());
            if live_in.lanes != LaneMask::ALL {
                self.out.text(":").hexadecimal(live_in.lanes.0, 16, UPPERCASE);
            }
        }
        self.out.extend((!live_ins.is_empty()).then_some(b'\n'));
        !live_ins.is_empty()
    }

    fn instructions(&mut self, block: BlockId) {
        for inst in self.function.insts(block) {
            let bundling = inst.flags() & InstFlags::BUNDLED;
            self.out.text("    ");
            if inst.is_inside_bundle() {
                self.out.text("  ");
            }
            self.instruction(inst);
            match bundling {
                InstFlags::BUNDLED_WITH_NEXT => self.out.text(" {\n"),
                InstFlags::BUNDLED_WITH_PREVIOUS => self.out.text("\n    }\n"),
                _ => self.out.text("\n"),
            };
        }
    }
}

/// Whether a reader would arrive at these probabilities if they were left out.
fn are_even(probabilities: &[Probability]) -> bool {
    if probabilities.len() < 2 {
        return true;
    }
    let mut normalized = probabilities.to_vec();
    Probability::normalize(&mut normalized);
    normalized.iter().all(|share| share.0 == Probability::CERTAIN.0 / normalized.len() as u32)
}
