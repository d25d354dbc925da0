//! Instructions and their operands.

use super::Printer;
use super::output::{Output, UPPERCASE};
use crate::mir::{DELAY_DEPENDENCIES, DELAY_SKIPS, FrameIndex, Inst, InstFlags, Operand, Reg, RegFlags, RegOperand};
use crate::target::{Opcode, OperandKind, PhysReg, Property, RegBits};

/// The flags that follow `implicit` or `def`, in printing order.
const REGISTER_FLAGS: [(RegFlags, &str); 5] = [
    (RegFlags::INTERNAL, "internal "),
    (RegFlags::DEAD, "dead "),
    (RegFlags::KILL, "killed "),
    (RegFlags::UNDEF, "undef "),
    (RegFlags::EARLY_CLOBBER, "early-clobber "),
];

/// What printing one operand needs to know of the others.
struct Context<'a> {
    inst: Inst<'a>,
    /// Whether the ties are other than the opcode implies, and so are all spelled out. Worked out at the first tie.
    spells_ties: Option<bool>,
    /// A bit for each of a generic opcode's types that has been printed.
    printed_types: u8,
}

impl<'a> Context<'a> {
    fn new(inst: Inst<'a>) -> Context<'a> {
        Context { inst, spells_ties: None, printed_types: 0 }
    }

    fn spells_ties(&mut self) -> bool {
        let (inst, declared) = (self.inst, self.inst.opcode().operands());
        let is_unexpected = |(index, operand): (usize, RegOperand)| {
            operand.is_use() && operand.tied_to() != declared.get(index).and_then(|info| info.tied_to())
        };
        *self.spells_ties.get_or_insert_with(|| inst.indexed_regs().any(is_unexpected))
    }

    /// Operands that share a type print it once.
    fn claims_type(&mut self, index: usize) -> bool {
        let opcode = self.inst.opcode();
        let Some(OperandKind::Typed(number)) = opcode.operands().get(index).map(|info| info.kind()) else {
            return true;
        };
        let is_first = self.printed_types >> number & 1 == 0;
        self.printed_types |= 1 << number;
        is_first || opcode.has(Property::VARIADIC)
    }
}

fn is_subregister_index(opcode: Opcode, index: usize) -> bool {
    match opcode {
        Opcode::EXTRACT_SUBREG => index == 2,
        Opcode::INSERT_SUBREG | Opcode::SUBREG_TO_REG => index == 3,
        Opcode::REG_SEQUENCE => index > 1 && index.is_multiple_of(2),
        _ => false,
    }
}

impl Printer<'_> {
    pub(super) fn instruction(&mut self, inst: Inst) {
        let (operands, mut context) = (inst.operands(), Context::new(inst));
        let mut defs = 0;
        while let Some(def) = inst.reg(defs).filter(|operand| operand.is_def() && !operand.is_implicit()) {
            if defs > 0 {
                self.out.text(", ");
            }
            self.register_operand(&mut context, defs, def, true);
            defs += 1;
        }
        if defs > 0 {
            self.out.text(" = ");
        }
        self.flags(inst.flags() - InstFlags::BUNDLED);
        self.out.text(inst.opcode().name());
        let mut remarks = super::inline_asm::remarks(inst).into_iter().peekable();
        for (index, &operand) in operands.iter().enumerate().skip(defs) {
            _ = if index == defs { self.out.text(" ") } else { self.out.text(", ") };
            let remark = remarks.next_if(|remark| remark.0 == index).map(|remark| remark.1);
            if self.is_dump && self.dump_operand(inst, index, remark.as_deref()) {
                continue;
            }
            self.operand(&mut context, index, operand);
            if let Some(remark) = remark {
                self.out.text(" /* ").text(&remark).text(" */");
            }
        }
        self.annotations(inst, operands.len() > defs);
        for (position, access) in inst.memory().iter().enumerate() {
            self.out.text(if position == 0 { " :: " } else { ", " });
            self.memory_operand(access);
        }
    }

    #[inline]
    fn flags(&mut self, mut flags: InstFlags) {
        if !self.options.lr_split {
            flags -= InstFlags::LIVE_RANGE_SPLIT;
        }
        if !flags.is_empty() {
            for (_, word) in InstFlags::WORDS.iter().filter(|word| flags.contains(word.0)) {
                self.out.text(word).push(b' ');
            }
        }
    }

    #[inline]
    fn annotations(&mut self, inst: Inst, mut needs_comma: bool) {
        let details = inst.details();
        let mut separate =
            |out: &mut Vec<u8>| _ = out.text(if std::mem::replace(&mut needs_comma, true) { ", " } else { " " });
        if !details.annotations.is_empty() {
            separate(self.out);
            self.out.text(self.function.text(details.annotations));
        }
        if details.debug_number != 0 {
            separate(self.out);
            self.out.text("debug-instr-number ").number(details.debug_number);
        }
        if !details.origin.debug_location.is_empty() {
            separate(self.out);
            self.out.text("debug-location ").text(self.function.text(details.origin.debug_location));
        }
    }

    pub(super) fn lone_operand(&mut self, inst: Inst, index: usize) {
        self.operand(&mut Context::new(inst), index, inst.operand(index));
    }

    #[inline(always)]
    fn operand(&mut self, context: &mut Context, index: usize, operand: Operand) {
        let opcode = context.inst.opcode();
        match operand {
            Operand::Reg(operand) => self.register_operand(context, index, operand, false),
            Operand::Imm(value) => match is_subregister_index(opcode, index).then(|| operand.as_sub_index()) {
                Some(Some(sub)) if sub.is_some() => _ = self.out.text("%subreg.").text(sub.name()),
                _ if opcode == Opcode::S_DELAY_ALU => self.delay(value as usize),
                _ => _ = self.out.small_number(value),
            },
            Operand::Block(block) => _ = self.out.text("%bb.").number(block.index()),
            Operand::Frame(index) => self.stack_reference(index),
            Operand::Mask(mask) => _ = self.out.text(mask.name()),
            Operand::CustomMask(index) => self.custom_mask(RegBits(&self.function.custom_masks[index as usize])),
            Operand::Lanes(lanes) => _ = self.out.text("lanemask(").hexadecimal(lanes.0, 16, UPPERCASE).text(")"),
            Operand::Symbol(_, symbol) => _ = self.out.text(self.function.symbol_text(symbol)),
        }
    }

    #[inline]
    pub(super) fn register(&mut self, reg: Reg) {
        match reg.virt() {
            Some(reg) => match self.function.virt_reg(reg).name {
                name if name.is_empty() => self.out.text("%").small_number(reg.index() as i64),
                name => self.out.text("%").text(self.function.text(name)),
            },
            None => self.out.text("$").text(reg.phys().unwrap_or(PhysReg::NONE).name()),
        };
    }

    #[inline]
    fn register_flags(&mut self, inst: Inst, operand: RegOperand, is_result: bool) {
        match (operand.is_implicit(), operand.is_def()) {
            (true, true) => _ = self.out.text("implicit-def "),
            (true, false) => _ = self.out.text("implicit "),
            (false, true) if !is_result => _ = self.out.text("def "),
            _ => {}
        }
        if (operand.flags - RegFlags::IMPLICIT - RegFlags::DEF).is_empty() {
            return;
        }
        for (flag, word) in REGISTER_FLAGS {
            if operand.has(flag) {
                self.out.text(word);
            }
        }
        if operand.reg.is_physical() && inst.is_renamable(operand) {
            self.out.text("renamable ");
        }
    }

    /// A result is an operand before the `=`.
    #[inline]
    fn register_operand(&mut self, context: &mut Context, index: usize, operand: RegOperand, is_result: bool) {
        self.register_flags(context.inst, operand, is_result);
        self.register(operand.reg);
        if operand.sub.is_some() {
            self.out.text(".").text(operand.sub.name());
        }
        let info = operand.reg.virt().map(|reg| self.function.virt_reg(reg));
        if let Some(info) =
            info.filter(|_| is_result || self.is_dump || self.function.defs(operand.reg).next().is_none())
        {
            self.out.text(":").text(info.class_or_bank_name());
        }
        if let Some(def) = operand.tied_to().filter(|_| operand.is_use() && (self.is_dump || context.spells_ties())) {
            self.out.text("(tied-def ").number(def).text(")");
        }
        if let Some(info) = info.filter(|info| info.ty.is_valid() && context.claims_type(index)) {
            self.parenthesized_type(info.ty);
        }
    }

    pub(super) fn stack_reference(&mut self, index: FrameIndex) {
        let frame = &self.function.header.frame;
        self.out.text(if index.is_fixed() { "%fixed-stack." } else { "%stack." }).number(frame.printed_number(index));
        // llc prints any name here, but only a plain one can be read back.
        let name = self.function.text(frame[index].name);
        if !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.$".contains(&byte)) {
            self.out.text(".").text(name);
        }
    }

    fn custom_mask(&mut self, preserved: RegBits) {
        self.out.text("CustomRegMask(");
        for (position, reg) in preserved.iter().enumerate() {
            self.out.text(if position == 0 { "$" } else { ",$" }).text(reg.name());
        }
        self.out.text(")");
    }

    fn delay(&mut self, value: usize) {
        let (skip, second) = (value >> 4 & 7, value >> 7 & 15);
        self.out.text(".id0_").text(DELAY_DEPENDENCIES[value & 15]);
        if skip != 0 || second != 0 {
            self.out.text("_skip_").text(DELAY_SKIPS[skip]).text("_id1_").text(DELAY_DEPENDENCIES[second]);
        }
    }
}
