//! Reads and writes of the element of a tuple that a register chooses, as pseudos and as their expansions.

use super::Lowering;
use crate::equiv::program::{Action, Role, Threads};
use crate::equiv::value::Constant;
use crate::mir::{Inst, RegOperand};
use crate::target::{Opcode, PhysReg};

/// The modes of `S_SET_GPR_IDX_ON` that index just the first source, and just the result.
const INDEXES_SOURCE: i64 = 1;
const INDEXES_RESULT: i64 = 8;

/// An operand, by its instruction and position.
type At<'a> = (Inst<'a>, usize);

struct Indexed<'a> {
    tuple: RegOperand,
    /// The dword that the index counts from.
    first: u32,
    /// `None` for m0. Any other index passes through m0 and leaves it undefined.
    index: Option<At<'a>>,
    /// What is written; `None` for a read.
    value: Option<At<'a>>,
    result: RegOperand,
}

fn from_pseudo(inst: Inst) -> Option<Indexed> {
    let family = inst.opcode().name().get(2..)?.strip_prefix("INDIRECT_REG_")?;
    let (value, index, base) = match () {
        () if family.starts_with("WRITE_MOVREL") => (Some(2), None, 3),
        () if family.starts_with("WRITE_GPR_IDX") => (Some(2), Some(3), 4),
        () => (None, Some(2), 3),
    };
    let first = inst.operands().get(base)?.as_sub_index()?.offset_bits() / 32;
    let [index, value] = [index, value].map(|at| Some((inst, at?)));
    Some(Indexed { tuple: inst.reg(1)?, first, index, value, result: inst.reg(0)? })
}

/// The real instruction names the first element, and has the whole tuple as its last use.
fn from_access<'a>(inst: Inst<'a>, index: Option<At<'a>>, writes: bool) -> Option<Indexed<'a>> {
    let (element, tuple) = (inst.reg(usize::from(!writes))?.reg.phys()?, inst.uses().next_back()?);
    let whole = tuple.reg.phys().filter(|whole| tuple.is_implicit() && whole.contains(element))?;
    let first = element.hardware_index().checked_sub(whole.hardware_index())?;
    let result = if writes { inst.defs().find(|def| def.reg == whole)? } else { inst.reg(0)? };
    Some(Indexed { tuple, first, index, value: writes.then_some((inst, 1)), result })
}

fn from_bundle(on: Inst) -> Option<Indexed> {
    let access = on.bundle().nth(1)?;
    on.bundle().nth(2).filter(|off| off.opcode() == Opcode::S_SET_GPR_IDX_OFF)?;
    match (access.opcode(), on.imm(1)?) {
        (Opcode::V_MOV_B32_indirect_write, INDEXES_RESULT) => from_access(access, Some((on, 0)), true),
        (Opcode::V_MOV_B32_indirect_read, INDEXES_SOURCE) => from_access(access, Some((on, 0)), false),
        _ => None,
    }
}

impl Lowering<'_, '_> {
    /// Lowers an indexed access that starts at `inst`, and returns how many instructions it has.
    pub fn indexed_access(&mut self, inst: Inst) -> Option<usize> {
        let (access, count) = match inst.opcode() {
            Opcode::S_SET_GPR_IDX_ON => (from_bundle(inst)?, 3),
            Opcode::V_MOVRELD_B32_e32 | Opcode::S_MOVRELD_B32 | Opcode::S_MOVRELD_B64 => {
                (from_access(inst, None, true)?, 1)
            }
            _ => (from_pseudo(inst)?, 1),
        };
        self.read_constant(Constant::Immediate(access.first.into()));
        self.read_register(access.tuple, Role::Data, None);
        match access.index {
            Some((inst, at)) => self.read_operand(inst, at, Role::Data),
            None => self.read_physical(PhysReg::M0),
        }
        access.value.into_iter().for_each(|(inst, at)| self.read_operand(inst, at, Role::Data));
        self.write_register(access.result);
        let is_wide = inst.opcode().name().contains("_B64");
        let opcode = match access.value {
            Some(_) if is_wide => Opcode::S_MOVRELD_B64,
            Some(_) => Opcode::S_MOVRELD_B32,
            None => Opcode::S_MOVRELS_B32,
        };
        self.finish(
            inst,
            Action::Compute(opcode, None),
            if self.writes_vector() { Threads::Each } else { Threads::Wave },
        );
        if access.index.is_some() {
            self.write_register(RegOperand::def(PhysReg::M0));
            self.finish_forget(inst);
        }
        self.forget_other_lanes(inst);
        Some(count)
    }
}
