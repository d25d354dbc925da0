//! Instructions: what is stored for each, and a view that reads it.

use super::{BlockId, Function, InstId, MemOperand, Operand, RegFlags, RegOperand, Text};
use crate::diagnostic::Span;
use crate::target::{Opcode, OperandName, Property};
use std::ops::Range;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct InstFlags: u32 {
        const FRAME_SETUP = 1;
        const FRAME_DESTROY = 1 << 1;
        const BUNDLED_WITH_PREVIOUS = 1 << 2;
        const BUNDLED_WITH_NEXT = 1 << 3;
        const NO_NANS = 1 << 4;
        const NO_INFS = 1 << 5;
        const NO_SIGNED_ZEROS = 1 << 6;
        const ALLOW_RECIPROCAL = 1 << 7;
        const CONTRACT = 1 << 8;
        const APPROXIMATE = 1 << 9;
        const REASSOCIATE = 1 << 10;
        const NO_UNSIGNED_WRAP = 1 << 11;
        const NO_SIGNED_WRAP = 1 << 12;
        const EXACT = 1 << 13;
        const NO_FP_EXCEPT = 1 << 14;
        const NO_MERGE = 1 << 15;
        const UNPREDICTABLE = 1 << 16;
        const NO_CONVERGENT = 1 << 17;
        const NON_NEGATIVE = 1 << 18;
        const DISJOINT = 1 << 19;
        const NO_UNSIGNED_SIGNED_WRAP = 1 << 20;
        const SAME_SIGN = 1 << 21;
        const IN_BOUNDS = 1 << 22;
        /// A copy that live-range splitting inserted.
        const LIVE_RANGE_SPLIT = 1 << 23;
        const BUNDLED = Self::BUNDLED_WITH_PREVIOUS.bits() | Self::BUNDLED_WITH_NEXT.bits();
    }
}

/// Where an instruction comes from. One that a pass makes takes the origin of the one that it stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// In the input; empty if there is no such place.
    pub span: Span,
    /// What follows `debug-location`.
    pub debug_location: Text,
}

/// What an instruction has besides its opcode, operands and memory operands.
#[derive(Clone, Copy, Debug, Default)]
pub struct Details {
    pub flags: InstFlags,
    pub origin: Origin,
    /// Symbols, `pcsections`, `mmra` and the like, as printed.
    pub annotations: Text,
    /// `debug-instr-number`; 0 for none.
    pub debug_number: u32,
}

#[derive(Clone)]
pub(super) struct InstData {
    pub opcode: Opcode,
    pub details: Details,
    pub operands: Range<u32>,
    pub memory: Range<u32>,
    pub block: Option<BlockId>,
    pub previous: Option<InstId>,
    pub next: Option<InstId>,
}

#[inline]
pub(super) fn widen(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

/// One instruction of a function.
#[derive(Clone, Copy)]
pub struct Inst<'a> {
    pub function: &'a Function,
    pub id: InstId,
    data: &'a InstData,
}

impl Function {
    #[inline]
    pub fn inst(&self, id: InstId) -> Inst<'_> {
        Inst { function: self, id, data: &self.insts[id] }
    }

    /// More than every instruction's index, removed ones included.
    pub fn inst_count(&self) -> usize {
        self.insts.len()
    }

    /// Every instruction of a block, those inside bundles too.
    #[inline]
    pub fn insts(&self, block: BlockId) -> Insts<'_> {
        Insts { function: self, ends: self.blocks[block].first.zip(self.blocks[block].last) }
    }

    /// The instructions of a block that are not inside a bundle, and the first of each bundle.
    #[inline]
    pub fn bundles(&self, block: BlockId) -> impl DoubleEndedIterator<Item = Inst<'_>> + Clone {
        self.insts(block).filter(|inst| !inst.is_inside_bundle())
    }

    /// Every instruction, in layout order.
    pub fn all_insts(&self) -> impl Iterator<Item = Inst<'_>> + Clone {
        self.blocks().flat_map(|block| self.insts(block))
    }

    /// The first instruction of the run of terminators that ends the block.
    pub fn first_terminator(&self, block: BlockId) -> Option<Inst<'_>> {
        let tail = self.bundles(block).rev().filter(|inst| !inst.is_debug());
        tail.take_while(|inst| inst.is_terminator()).last()
    }
}

impl<'a> Inst<'a> {
    #[inline]
    pub fn opcode(self) -> Opcode {
        self.data.opcode
    }

    #[inline]
    pub fn details(self) -> &'a Details {
        &self.data.details
    }

    #[inline]
    pub fn flags(self) -> InstFlags {
        self.data.details.flags
    }

    pub fn origin(self) -> Origin {
        self.data.details.origin
    }

    /// Whether it is in a block.
    pub fn is_placed(self) -> bool {
        self.data.block.is_some()
    }

    #[inline]
    pub fn block(self) -> BlockId {
        self.data.block.expect("the instruction is in a block")
    }

    #[inline]
    pub fn previous(self) -> Option<Inst<'a>> {
        self.data.previous.map(|id| self.function.inst(id))
    }

    #[inline]
    pub fn next(self) -> Option<Inst<'a>> {
        self.data.next.map(|id| self.function.inst(id))
    }

    /// The instructions before it in its block, nearest first.
    pub fn earlier(self) -> impl Iterator<Item = Inst<'a>> + Clone {
        std::iter::successors(self.previous(), |inst| inst.previous())
    }

    /// The instructions after it in its block.
    pub fn later(self) -> impl Iterator<Item = Inst<'a>> + Clone {
        std::iter::successors(self.next(), |inst| inst.next())
    }

    pub fn is_bundled(self) -> bool {
        self.flags().intersects(InstFlags::BUNDLED)
    }

    #[inline]
    pub fn is_inside_bundle(self) -> bool {
        self.flags().contains(InstFlags::BUNDLED_WITH_PREVIOUS)
    }

    /// The first instruction of its bundle, or itself.
    #[inline]
    pub fn bundle_head(self) -> Inst<'a> {
        let mut head = self;
        while let Some(previous) = head.is_inside_bundle().then(|| head.previous()).flatten() {
            head = previous;
        }
        head
    }

    /// This instruction and the rest of its bundle.
    #[inline]
    pub fn bundle(self) -> impl Iterator<Item = Inst<'a>> + Clone {
        let next = |inst: &Inst<'a>| inst.flags().contains(InstFlags::BUNDLED_WITH_NEXT).then(|| inst.next()).flatten();
        std::iter::successors(Some(self), next)
    }

    #[inline]
    pub fn operands(self) -> &'a [Operand] {
        &self.function.operands[widen(&self.data.operands)]
    }

    #[inline]
    pub fn operand(self, index: usize) -> Operand {
        self.operands()[index]
    }

    /// Operand `index`, if there is one and it is a register.
    #[inline]
    pub fn reg(self, index: usize) -> Option<RegOperand> {
        self.operands().get(index)?.as_reg()
    }

    pub fn imm(self, index: usize) -> Option<i64> {
        self.operands().get(index)?.as_imm()
    }

    pub fn named(self, name: OperandName) -> Option<Operand> {
        self.operands().get(self.opcode().operand_index(name)?).copied()
    }

    /// The register operands, `$noreg` included.
    #[inline]
    pub fn regs(self) -> impl DoubleEndedIterator<Item = RegOperand> + Clone + 'a {
        self.operands().iter().filter_map(|operand| operand.as_reg())
    }

    #[inline]
    pub fn indexed_regs(self) -> impl DoubleEndedIterator<Item = (usize, RegOperand)> + Clone + 'a {
        self.operands().iter().enumerate().filter_map(|(index, operand)| Some((index, operand.as_reg()?)))
    }

    pub fn defs(self) -> impl DoubleEndedIterator<Item = RegOperand> + Clone + 'a {
        self.regs().filter(|operand| operand.is_def())
    }

    pub fn uses(self) -> impl DoubleEndedIterator<Item = RegOperand> + Clone + 'a {
        self.regs().filter(|operand| operand.is_use())
    }

    /// How many operands come before the implicit ones.
    pub fn explicit_count(self) -> usize {
        let declared = self.opcode().operands().len().min(self.operands().len());
        if !self.opcode().has(Property::VARIADIC) {
            return declared;
        }
        declared + self.operands()[declared..].iter().take_while(|operand| !operand.is_implicit()).count()
    }

    #[inline]
    pub fn memory(self) -> &'a [MemOperand] {
        &self.function.memory[widen(&self.data.memory)]
    }

    /// The flag counts, and is printed, only if the opcode puts no further constraint on the register.
    #[inline]
    pub fn is_renamable(self, operand: RegOperand) -> bool {
        let constraint =
            if operand.is_def() { Property::EXTRA_DEF_CONSTRAINTS } else { Property::EXTRA_SOURCE_CONSTRAINTS };
        operand.has(RegFlags::RENAMABLE) && !self.opcode().has(constraint)
    }

    /// Where to report it: its own place in the input, or that of the nearest instruction that has one.
    pub fn span(self) -> Span {
        let nearby = std::iter::once(self).chain(self.later()).chain(self.earlier()).map(|inst| inst.origin().span);
        let label = self.data.block.map(|block| self.function.block(block).span);
        nearby.chain(label).find(|span| span.len != 0).unwrap_or(self.function.header.span)
    }

    /// Where to report operand `index`: its text in the input, or else the instruction's.
    pub fn operand_span(self, index: usize) -> Span {
        let link = self.function.links[widen(&self.data.operands)].get(index);
        let Some(start) = link.map(|link| link.position as usize).filter(|&start| start != 0) else {
            return self.span();
        };
        let line = self.function.module.source()[start..].split([',', '=', ';', '{', '\n']).next().unwrap_or("");
        Span::new(start, line.split("::").next().unwrap_or(line).trim_end().len())
    }
}

impl std::fmt::Debug for Inst<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{:?} {:?}", self.opcode(), self.operands())
    }
}

#[derive(Clone)]
pub struct Insts<'a> {
    function: &'a Function,
    ends: Option<(InstId, InstId)>,
}

impl<'a> Iterator for Insts<'a> {
    type Item = Inst<'a>;

    #[inline]
    fn next(&mut self) -> Option<Inst<'a>> {
        let (first, last) = self.ends?;
        let inst = self.function.inst(first);
        self.ends = inst.data.next.filter(|_| first != last).map(|next| (next, last));
        Some(inst)
    }
}

impl DoubleEndedIterator for Insts<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        let (first, last) = self.ends?;
        let inst = self.function.inst(last);
        self.ends = inst.data.previous.filter(|_| first != last).map(|previous| (first, previous));
        Some(inst)
    }
}
