//! Whether each physical register that is read holds a value.

use super::blocks::span;
use super::{Checked, Mistakes, ends_value};
use crate::analysis::{MaskReading, clobbered_units};
use crate::diagnostic::Diagnostic;
use crate::mir::{BlockId, Function, Inst, Operand, Properties, RegOperand};
use crate::target::{PhysReg, UnitSet};

pub(super) struct PhysicalFlow<'a> {
    function: &'a Function,
    pristine: UnitSet,
    live: UnitSet,
    /// The edges into a block that needs SCC from one that leaves none.
    edges_without_scc: Vec<(BlockId, BlockId)>,
}

impl<'a> PhysicalFlow<'a> {
    pub fn new(function: &'a Function) -> Self {
        let mut pristine = UnitSet::EMPTY;
        function.pristine_registers().for_each(|reg| pristine.insert_reg(reg));
        PhysicalFlow { function, pristine, live: UnitSet::EMPTY, edges_without_scc: Vec::new() }
    }

    pub fn enter(&mut self, block: BlockId) {
        self.live.clone_from(&self.pristine);
        self.function.block(block).live_ins.iter().for_each(|live| self.live.insert_reg(live.reg));
    }

    /// Only SCC is followed along edges: any other register may arrive partly undefined.
    pub fn leave(&mut self, block: BlockId) {
        if self.function.header.has(Properties::TRACKS_LIVENESS) && !self.live.touches(PhysReg::SCC) {
            let successors = self.function.block(block).successors().iter();
            let needy = successors.filter(|&&successor| self.function.block(successor).has_live_in(PhysReg::SCC));
            self.edges_without_scc.extend(needy.map(|&successor| (block, successor)));
        }
    }

    pub fn check_edges(&self, mistakes: &mut Mistakes) {
        for &(from, to) in &self.edges_without_scc {
            let message = format!("`$scc` is live into this block, but not out of `{}`", self.function.label(from));
            mistakes.add(Diagnostic::at(span(self.function, to), message));
        }
    }

    #[inline]
    pub fn read(&mut self, inst: Inst, index: usize, reg: PhysReg) -> Checked {
        if reg == PhysReg::EXEC || self.live.touches(reg) || self.function.is_reserved(reg) {
            return Ok(());
        }
        self.read_without_live_unit(inst, index, reg)
    }

    #[cold]
    fn read_without_live_unit(&mut self, inst: Inst, index: usize, reg: PhysReg) -> Checked {
        // An implicit operand that holds the register answers for it.
        let holds = |other: PhysReg| other != reg && reg.units().iter().all(|unit| other.units().contains(unit));
        if inst.regs().filter(|other| other.is_implicit()).filter_map(|other| other.reg.phys()).any(holds) {
            return Ok(());
        }
        // This spares later reads the search, and the user one message for each.
        self.live.insert_reg(reg);
        let Err(ending) = search_back(inst, reg) else { return Ok(()) };
        let mistake = Diagnostic::at(inst.operand_span(index), format!("`${}` holds no value here", reg.name()));
        Err(Box::new(match ending {
            Some(ending) => mistake.with_label(ending.span(), "its value ends here"),
            None => mistake.with_help("write it first, add it to the block's `liveins`, or mark this read `undef`"),
        }))
    }

    #[inline]
    pub fn end(&mut self, reg: PhysReg) {
        self.live.remove_reg(reg);
    }

    pub fn call(&mut self, mask: Operand) {
        if let Some(clobbered) = clobbered_units(self.function, mask, MaskReading::Exact) {
            self.live.subtract(&clobbered);
        }
    }

    #[inline]
    pub fn write(&mut self, reg: PhysReg) {
        self.live.insert_reg(reg);
    }
}

/// llc lets a tuple outlive kills of all its parts. Finds such a tuple in `reg`, or else the last end of a value.
fn search_back(read: Inst, reg: PhysReg) -> Result<(), Option<Inst>> {
    let mut candidates: Vec<_> = reg.subs().map(|(_, sub)| sub).chain([reg]).collect();
    let names = |inst: Inst, chosen: fn(RegOperand) -> bool, part: PhysReg| {
        inst.regs()
            .filter(|&operand| chosen(operand))
            .filter_map(|operand| operand.reg.phys())
            .any(|reg| reg.contains(part))
    };
    let mut ending = None;
    for head in read.bundle_head().earlier().filter(|inst| !inst.is_inside_bundle() && !inst.is_debug()) {
        let writes =
            |&part: &PhysReg| head.bundle().any(|inst| names(inst, |def| def.is_def() && !def.is_dead(), part));
        if candidates.iter().any(writes) {
            return Ok(());
        }
        let count = candidates.len();
        candidates
            .retain(|&part| !head.bundle().any(|inst| names(inst, ends_value, part) || inst.clobbers_by_mask(part)));
        ending = ending.or(Some(head).filter(|_| candidates.len() < count));
        if candidates.is_empty() {
            break;
        }
    }
    let live_ins = &read.function.block(read.block()).live_ins;
    let arrives = live_ins.iter().any(|live| candidates.iter().any(|&part| live.reg.contains(part)));
    if arrives { Ok(()) } else { Err(ending) }
}
