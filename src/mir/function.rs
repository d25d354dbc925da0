//! A machine function: its header, its virtual registers, and the arenas that hold its body.

use super::inst::InstData;
use super::mentions::Link;
use super::{
    Block, BlockId, Header, IdVec, InstId, IrFunction, LowLevelType, MemOperand, Module, Operand, Reg, SymbolId, Text,
    TextPool, VirtReg,
};
use crate::diagnostic::Span;
use crate::target::{LaneMask, PhysReg, RegBits, RegClass, Subtarget, UnitSet};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// A register bank of GlobalISel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bank {
    Sgpr,
    Vgpr,
    Agpr,
    Vcc,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct VirtRegInfo {
    pub class: Option<RegClass>,
    pub bank: Option<Bank>,
    pub ty: LowLevelType,
    /// Without the `%`; empty for a register that is printed by number.
    pub name: Text,
    /// Where the input first spells it, or lists its `id`; empty for a register that a pass made.
    pub written: Span,
    /// `preferred-register`.
    pub hint: Option<Reg>,
    /// The `WWM_REG` flag: its inactive threads matter too.
    pub is_whole_wave: bool,
}

/// An operand that is kept as the text that it is printed with.
#[derive(Clone, Copy, Debug)]
pub struct Symbol {
    pub text: Text,
}

/// Counts changes, so that an analysis can tell whether it still describes the function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Revision {
    pub cfg: u32,
    /// Any change to blocks, instructions, operands or classes, but for ties, details, memory operands, and kill, dead
    /// and renamable flags.
    pub code: u64,
}

#[derive(Clone)]
pub struct Function {
    pub module: Arc<Module>,
    pub subtarget: Arc<Subtarget>,
    pub header: Header,
    /// A register is reserved if any of its units is.
    pub reserved: UnitSet,
    pub pool: TextPool,
    pub symbols: IdVec<SymbolId, Symbol>,
    /// The registers that each `CustomRegMask` preserves, as [`RegBits`].
    pub custom_masks: Vec<Box<[u64]>>,
    pub(super) virt_regs: IdVec<VirtReg, VirtRegInfo>,
    pub(super) blocks: IdVec<BlockId, Block>,
    pub(super) last_block: Option<BlockId>,
    pub(super) insts: IdVec<InstId, InstData>,
    pub(super) operands: Vec<Operand>,
    pub(super) memory: Vec<MemOperand>,
    /// One for each operand.
    pub(super) links: Vec<Link>,
    pub(super) virtual_heads: IdVec<VirtReg, u32>,
    pub(super) physical_heads: FxHashMap<PhysReg, u32>,
    pub(super) revision: Revision,
}

impl Function {
    pub fn new(module: Arc<Module>, subtarget: Arc<Subtarget>, header: Header) -> Function {
        Function {
            module,
            subtarget,
            header,
            reserved: UnitSet::EMPTY,
            pool: TextPool::default(),
            symbols: IdVec::default(),
            custom_masks: Vec::new(),
            virt_regs: IdVec::default(),
            blocks: IdVec::default(),
            last_block: None,
            insts: IdVec::default(),
            operands: Vec::new(),
            memory: Vec::new(),
            links: Vec::new(),
            virtual_heads: IdVec::default(),
            physical_heads: FxHashMap::default(),
            revision: Revision::default(),
        }
    }

    /// Makes room for a body of about this size.
    pub fn reserve_room(&mut self, insts: usize, operands: usize) {
        self.insts.reserve(insts);
        self.operands.reserve(operands);
        self.links.reserve(operands);
    }

    pub fn name(&self) -> &str {
        &self.header.name
    }

    pub fn ir(&self) -> &IrFunction {
        &self.module.functions[self.header.ir_function]
    }

    pub fn text(&self, text: Text) -> &str {
        text.resolve(self.module.source(), &self.pool)
    }

    pub fn symbol_text(&self, symbol: SymbolId) -> &str {
        self.text(self.symbols[symbol].text)
    }

    pub fn revision(&self) -> Revision {
        self.revision
    }

    #[inline]
    pub(super) fn note_change(&mut self) {
        self.revision.code += 1;
    }

    pub(super) fn note_cfg_change(&mut self) {
        self.revision.cfg += 1;
        self.note_change();
    }

    /// What a register mask preserves; `None` for any other operand.
    pub fn preserved_by(&self, operand: Operand) -> Option<RegBits<'_>> {
        match operand {
            Operand::Mask(mask) => Some(mask.preserved()),
            Operand::CustomMask(index) => Some(RegBits(&self.custom_masks[index as usize])),
            _ => None,
        }
    }

    pub fn virt_reg_count(&self) -> usize {
        self.virt_regs.len()
    }

    /// The first register that the code names and that has only a type or a bank, as before instruction selection.
    pub fn first_without_class(&self) -> Option<VirtReg> {
        self.virt_regs().find(|&reg| self.virt_reg(reg).class.is_none() && self.is_mentioned(reg))
    }

    pub fn virt_regs(&self) -> impl DoubleEndedIterator<Item = VirtReg> + Clone + use<> {
        self.virt_regs.ids()
    }

    #[inline]
    pub fn virt_reg(&self, reg: VirtReg) -> &VirtRegInfo {
        &self.virt_regs[reg]
    }

    pub fn virt_reg_mut(&mut self, reg: VirtReg) -> &mut VirtRegInfo {
        self.note_change();
        &mut self.virt_regs[reg]
    }

    pub fn add_virt_reg(&mut self, info: VirtRegInfo) -> VirtReg {
        self.virtual_heads.push(super::mentions::END);
        self.virt_regs.push(info)
    }

    pub fn new_virt_reg(&mut self, class: RegClass) -> VirtReg {
        self.add_virt_reg(VirtRegInfo { class: Some(class), ..VirtRegInfo::default() })
    }

    /// A new register with the class, type and flags of `original`.
    pub fn new_virt_reg_like(&mut self, original: VirtReg) -> VirtReg {
        let VirtRegInfo { class, bank, ty, is_whole_wave, .. } = self.virt_regs[original];
        self.add_virt_reg(VirtRegInfo { class, bank, ty, is_whole_wave, ..VirtRegInfo::default() })
    }

    /// Moves each register, with its operands, to another number. `number_of` must be a permutation.
    /// Hints and the header's live-ins keep the numbers that they have.
    pub fn renumber_virt_regs(&mut self, number_of: impl Fn(VirtReg) -> VirtReg) {
        let numbers: IdVec<VirtReg, VirtReg> = self.virt_regs().map(number_of).collect();
        let (infos, heads) = (self.virt_regs.clone(), self.virtual_heads.clone());
        for reg in numbers.ids() {
            (self.virt_regs[numbers[reg]], self.virtual_heads[numbers[reg]]) = (infos[reg], heads[reg]);
        }
        for operand in &mut self.operands {
            if let Operand::Reg(operand) = operand
                && let Some(&number) = operand.reg.virt().and_then(|reg| numbers.get(reg))
            {
                operand.reg = number.into();
            }
        }
        self.note_change();
    }

    /// Forgets every virtual register. No operand may name one.
    pub fn clear_virt_regs(&mut self) {
        self.virt_regs = IdVec::default();
        self.virtual_heads = IdVec::default();
        self.header.live_ins.iter_mut().for_each(|live_in| live_in.copy = None);
        self.note_change();
    }

    /// The class of a register that has one. The driver gives a pass no generic registers unless it accepts them.
    #[inline]
    pub fn class(&self, reg: VirtReg) -> RegClass {
        self.virt_regs[reg].class.expect("a pass that needs classes gets no generic register")
    }

    /// A virtual register's class, or a physical register's base class.
    pub fn class_of(&self, reg: Reg) -> Option<RegClass> {
        match reg.virt() {
            Some(reg) => self.virt_regs[reg].class,
            None => reg.phys()?.base_class(),
        }
    }

    pub fn set_class(&mut self, reg: VirtReg, class: RegClass) {
        self.virt_reg_mut(reg).class = Some(class);
    }

    /// Every lane that the register has.
    pub fn lanes(&self, reg: VirtReg) -> LaneMask {
        self.virt_regs[reg].class.map_or(LaneMask::ALL, RegClass::lanes)
    }

    pub fn is_reserved(&self, reg: PhysReg) -> bool {
        self.reserved.touches(reg)
    }

    pub fn is_allocatable(&self, reg: PhysReg) -> bool {
        reg.is_in_allocatable_class() && !self.is_reserved(reg)
    }

    /// The register as the user wrote it, for messages. One that a pass made is `%newN`, and is printed as `%N`:
    /// the input may have a `%N` of its own.
    pub fn spelling(&self, reg: impl Into<Reg>) -> String {
        let reg = reg.into();
        let Some(reg) = reg.virt() else { return format!("{reg:?}") };
        match self.module.source()[self.virt_regs[reg].written.range()].trim_start_matches('%') {
            "" => format!("%new{}", reg.index()),
            written => format!("%{written}"),
        }
    }
}
