//! The operands that say where a GCN load or store goes.

use crate::mir::{Inst, Operand};
use crate::target::{GcnFlags, Opcode, OperandName as Name};
use smallvec::SmallVec;

pub struct Address {
    /// Registers and stack objects, the most telling first.
    pub bases: SmallVec<[Operand; 3]>,
    pub offset: i64,
    /// The size of the data registers.
    pub bytes: u32,
}

impl Address {
    pub fn of(inst: Inst) -> Option<Address> {
        let is = |family| inst.opcode().is(family);
        let imm = |name| inst.named(name).and_then(Operand::as_imm);
        let present = |names: &[Name]| names.iter().filter_map(|&name| inst.named(name)).collect();
        let data = || operand_bytes(inst, Name::VDST).or_else(|| operand_bytes(inst, Name::VDATA));
        if !inst.may_load() && !inst.may_store() {
            None
        } else if is(GcnFlags::DS) {
            in_lds(inst)
        } else if is(GcnFlags::MUBUF | GcnFlags::MTBUF) {
            let mut bases = smallvec::smallvec![inst.named(Name::SRSRC)?];
            bases.extend(inst.named(Name::VADDR).filter(|base| base.as_frame().is_none()));
            bases.extend(inst.named(Name::SOFFSET).filter(|base| base.as_reg().is_some()));
            let offset = imm(Name::OFFSET)?.wrapping_add(imm(Name::SOFFSET).unwrap_or(0));
            Some(Address { bases, offset, bytes: data()? })
        } else if is(GcnFlags::MIMG | GcnFlags::VIMAGE | GcnFlags::VSAMPLE) {
            let index = |name| inst.opcode().operand_index(name);
            let resource = index(Name::SRSRC).or(index(Name::RSRC))?;
            let first = index(Name::VADDR0).or(index(Name::VADDR))?;
            let bases = std::iter::once(resource).chain(first..resource).map(|index| inst.operand(index)).collect();
            Some(Address { bases, offset: 0, bytes: operand_bytes(inst, Name::VDATA)? })
        } else if is(GcnFlags::SMRD) {
            let bases = smallvec::smallvec![inst.named(Name::SBASE)?];
            Some(Address { bases, offset: imm(Name::OFFSET).unwrap_or(0), bytes: operand_bytes(inst, Name::SDST)? })
        } else if is(GcnFlags::FLAT) {
            Some(Address { bases: present(&[Name::VADDR, Name::SADDR]), offset: imm(Name::OFFSET)?, bytes: data()? })
        } else {
            None
        }
    }

    pub fn has_same_bases(&self, other: &Address) -> bool {
        self.bases.len() == other.bases.len()
            && self.bases.iter().zip(&other.bases).all(|(ours, &theirs)| ours.means_same_as(theirs))
    }
}

/// A paired access counts only if its two elements are neighbours.
fn in_lds(inst: Inst) -> Option<Address> {
    let bases = smallvec::smallvec![inst.named(Name::ADDR)?];
    let (loaded, stored) = (operand_bytes(inst, Name::VDST), operand_bytes(inst, Name::DATA0));
    if let Some(offset) = inst.named(Name::OFFSET) {
        return Some(Address { bases, offset: offset.as_imm()?, bytes: loaded.or(stored)? });
    }
    let position = |name| Some(inst.named(name)?.as_imm()? & 0xff);
    let first = position(Name::OFFSET0).filter(|first| Some(first + 1) == position(Name::OFFSET1))?;
    let bytes = loaded.or(stored.map(|bytes| 2 * bytes))?;
    let is_strided = matches!(
        inst.opcode(),
        Opcode::DS_READ2ST64_B32 | Opcode::DS_READ2ST64_B64 | Opcode::DS_WRITE2ST64_B32 | Opcode::DS_WRITE2ST64_B64
    );
    let stride = i64::from(bytes / 2) * if is_strided { 64 } else { 1 };
    Some(Address { bases, offset: first * stride, bytes })
}

fn operand_bytes(inst: Inst, name: Name) -> Option<u32> {
    let index = inst.opcode().operand_index(name)?;
    let operand = inst.reg(index)?;
    if operand.sub.is_some() {
        return Some(operand.sub.size_bits() / 8);
    }
    let class = inst.opcode().operands()[index].class(&inst.function.subtarget);
    Some(class.or_else(|| inst.function.class_of(operand.reg))?.size_bits() / 8)
}
