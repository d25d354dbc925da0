//! Whether each virtual register that is read holds a value on every path.

use super::{Checked, Mistakes};
use crate::analysis::Dominators;
use crate::diagnostic::{Diagnostic, Span};
use crate::mir::{BlockId, Function, IdVec, Inst, InstId, Mention, Properties, RegOperand, VirtReg};
use std::cell::LazyCell;

/// With fewer blocks, following every path is cheaper than finding dominators.
const MANY_BLOCKS: usize = 48;

/// What one block does with one register.
#[derive(Clone, Copy, Default)]
struct Usage {
    block: Option<BlockId>,
    /// In this block or an earlier one.
    is_defined: bool,
    /// After the instructions seen so far.
    is_live: bool,
    /// Whether the block reads a value from before it.
    needs_value: bool,
    kill: Option<InstId>,
    /// One more than the position, in `earlier`, of the register's usage in an earlier block.
    previous: u32,
}

/// A read that needs a value to arrive: at the start of its block, or for a PHI at the end of `source`.
#[derive(Clone, Copy)]
struct Demand {
    reg: VirtReg,
    inst: InstId,
    index: u32,
    source: Option<BlockId>,
}

pub(super) struct VirtualFlow<'a> {
    function: &'a Function,
    latest: IdVec<VirtReg, Usage>,
    earlier: Vec<Usage>,
    demands: Vec<Demand>,
}

impl<'a> VirtualFlow<'a> {
    pub fn new(function: &'a Function) -> Self {
        let latest = IdVec::filled(function.virt_reg_count(), Usage::default());
        VirtualFlow { function, latest, earlier: Vec::new(), demands: Vec::new() }
    }

    #[inline]
    fn usage(&mut self, reg: VirtReg, block: BlockId) -> &mut Usage {
        let usage = &mut self.latest[reg];
        if usage.block != Some(block) {
            // Only blocks that write or kill the register matter to paths.
            let mut previous = usage.previous;
            if usage.is_live || usage.kill.is_some() {
                self.earlier.push(*usage);
                previous = self.earlier.len() as u32;
            }
            *usage = Usage { block: Some(block), previous, is_defined: usage.is_defined, ..Usage::default() };
        }
        usage
    }

    #[inline]
    pub fn read(&mut self, inst: Inst, index: usize, reg: VirtReg) -> Checked {
        let function = self.function;
        let usage = self.usage(reg, inst.block());
        let mut source = None;
        if inst.is_phi() {
            source = inst.operands().get(index + 1).and_then(|operand| operand.as_block());
        } else if usage.is_live {
            return Ok(());
        }
        if let Some(kill) = usage.kill.filter(|_| !usage.is_live) {
            usage.is_live = true;
            return Err(read_after_kill(inst, index, reg, function.inst(kill)).into());
        }
        if source.is_none() && std::mem::replace(&mut usage.needs_value, true) {
            return Ok(());
        }
        if !usage.is_defined && function.defs(reg).next().is_none() {
            let message = format!("`{}` is never defined", function.spelling(reg));
            let help = "mark the read `undef` if its value does not matter";
            return Err(Diagnostic::at(inst.operand_span(index), message).with_help(help).into());
        }
        self.demands.push(Demand { reg, inst: inst.id, index: index as u32, source });
        Ok(())
    }

    /// Ends the register's value, by `kill` or else by a dead def.
    #[inline]
    pub fn end(&mut self, block: BlockId, reg: VirtReg, kill: Option<InstId>) {
        let usage = self.usage(reg, block);
        (usage.is_live, usage.kill) = (false, kill.or(usage.kill));
    }

    #[inline]
    pub fn write(&mut self, block: BlockId, reg: VirtReg, def: &Mention) -> Checked {
        let (function, usage) = (self.function, self.usage(reg, block));
        usage.is_live |= !def.operand.is_dead();
        if std::mem::replace(&mut usage.is_defined, true) && function.header.has(Properties::SSA) {
            let message = format!("`{}` has several defs in SSA form", function.spelling(reg));
            return Err(super::about_operand(function.inst(def.inst), def.index, message));
        }
        Ok(())
    }

    fn usages(&self, reg: VirtReg) -> impl Iterator<Item = &Usage> + Clone {
        let previous = |usage: &&Usage| self.earlier.get((usage.previous as usize).wrapping_sub(1));
        std::iter::successors(Some(&self.latest[reg]), previous)
    }

    /// Follows each demand back through the blocks until it meets a def.
    pub fn check_paths(&mut self, mistakes: &mut Mistakes) {
        let function = self.function;
        self.demands.sort_unstable_by_key(|demand| (demand.reg, demand.inst));
        let dominators = LazyCell::new(|| Dominators::compute(function));
        let mut search = Search { function, marks: IdVec::filled(function.block_count(), None), pending: Vec::new() };
        for demands in self.demands.chunk_by(|first, second| first.reg == second.reg) {
            let (reg, usages) = (demands[0].reg, self.usages(demands[0].reg));
            let (mut first_def, mut is_killed) = (None, false);
            for (usage, block) in usages.filter_map(|usage| Some((usage, usage.block?))) {
                if usage.is_live {
                    (search.marks[block], first_def) = (Some((reg, None)), Some(block));
                } else if usage.kill.is_some() {
                    (search.marks[block], is_killed) = (Some((reg, usage.kill)), true);
                }
            }
            let sure_def = first_def.filter(|_| !is_killed && function.block_count() >= MANY_BLOCKS);
            let is_sure = |demand: &Demand| {
                let block = demand.source.unwrap_or(function.inst(demand.inst).block());
                sure_def.is_some_and(|def| def != block && dominators.dominates(def, block))
            };
            if mistakes.is_full() {
                return;
            }
            mistakes
                .note(demands.iter().filter(|demand| !is_sure(demand)).try_for_each(|&demand| search.follow(demand)));
        }
    }
}

struct Search<'a> {
    function: &'a Function,
    /// The register that the block was last marked for, and its kill there. Without a kill, the search stops there.
    marks: IdVec<BlockId, Option<(VirtReg, Option<InstId>)>>,
    pending: Vec<BlockId>,
}

impl Search<'_> {
    fn follow(&mut self, Demand { reg, inst, index, source }: Demand) -> Checked {
        let (function, inst, index) = (self.function, self.function.inst(inst), index as usize);
        self.pending.clear();
        match source {
            Some(source) => self.pending.push(source),
            None => self.pending.extend(function.block(inst.block()).predecessors()),
        }
        while let Some(block) = self.pending.pop() {
            match self.marks[block].replace((reg, None)).filter(|&(marked, _)| marked == reg) {
                Some((_, None)) => {}
                Some((_, Some(kill))) => return Err(read_after_kill(inst, index, reg, function.inst(kill)).into()),
                None if Some(block) == function.entry() => return Err(read_before_def(inst, index, reg).into()),
                None => self.pending.extend(function.block(block).predecessors()),
            }
        }
        Ok(())
    }
}

fn span_of(inst: Inst, chosen: impl Fn(RegOperand) -> bool) -> Span {
    inst.indexed_regs().find(|&(_, operand)| chosen(operand)).map_or(inst.span(), |(index, _)| inst.operand_span(index))
}

#[cold]
fn read_after_kill(inst: Inst, index: usize, reg: VirtReg, kill: Inst) -> Diagnostic {
    Diagnostic::at(inst.operand_span(index), format!("`{}` is read after it is killed", inst.function.spelling(reg)))
        .with_label(span_of(kill, |operand| operand.reg == reg && operand.is_kill()), "killed here")
}

#[cold]
fn read_before_def(inst: Inst, index: usize, reg: VirtReg) -> Diagnostic {
    let (function, span) = (inst.function, inst.operand_span(index));
    let name = function.spelling(reg);
    if let Some(def) = inst.reg(index).filter(|operand| operand.is_def()) {
        let sub = def.sub.name();
        return Diagnostic::at(
            span,
            format!("writing `{name}.{sub}` keeps the other lanes, but they may have no value"),
        )
        .with_help(format!("the first def of a part needs `undef`, as in `undef {name}.{sub} = ...`"));
    }
    let mistake = Diagnostic::at(span, format!("`{name}` is not defined on every path to this read"));
    match function.defs(reg).last() {
        Some(def) => {
            let note = if def.operand.is_dead() { "defined here, but marked `dead`" } else { "defined here" };
            mistake.with_label(function.inst(def.inst).operand_span(def.index), note)
        }
        None => mistake,
    }
}

/// The defs of parts in the entry block that keep lanes which nothing has written.
///
/// llc's verifier lets them pass, so [`super::function`] does too. But no live interval can describe them.
pub fn missing_undef_flags(function: &Function) -> Vec<Diagnostic> {
    let (mut is_written, mut mistakes) = (IdVec::filled(function.virt_reg_count(), false), Mistakes::default());
    for inst in function.entry().into_iter().flat_map(|entry| function.insts(entry)) {
        for (index, def) in inst.indexed_regs().filter(|(_, operand)| operand.is_def()) {
            let Some(reg) = def.reg.virt() else { continue };
            if !std::mem::replace(&mut is_written[reg], true) && def.reads() && inst.reads_virtual(reg) {
                mistakes.add(read_before_def(inst, index, reg));
            }
        }
    }
    mistakes.0
}
