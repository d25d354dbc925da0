//! The two registers of a copy, and how each would lie in the joined one.

use crate::mir::{Function, Inst, Reg, VirtReg};
use crate::target::{Opcode, PhysReg, RegClass, SubIndex};

pub type Part = (Reg, SubIndex);

/// What a `COPY` or `SUBREG_TO_REG` writes and reads. One in a bundle is not touched.
#[inline]
pub fn moved_parts(inst: Inst) -> Option<(Part, Part)> {
    if !inst.is_copy_like() || inst.is_bundled() {
        return None;
    }
    let to = inst.reg(0)?;
    // The copy may be the only def of another register.
    let is_other = |reg: Reg| !reg.overlaps(to.reg) && reg.phys().is_none_or(|reg| !inst.function.is_reserved(reg));
    if inst.operands().len() > 2 && inst.defs().any(|def| !def.is_dead() && is_other(def.reg)) {
        return None;
    }
    let (place, from) = match inst.opcode() {
        Opcode::SUBREG_TO_REG => (inst.operands().get(3)?.as_sub_index()?, inst.reg(2)?),
        _ => (SubIndex::NONE, inst.reg(1)?),
    };
    Some(((to.reg, to.sub.compose(place)), (from.reg, from.sub)))
}

/// A virtual register, and the part of the joined register that it becomes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Member {
    pub reg: VirtReg,
    pub place: SubIndex,
}

#[derive(Clone, Copy)]
pub struct VirtualPair {
    /// Gives the joined register its name.
    pub kept: Member,
    pub absorbed: Member,
    pub class: RegClass,
    /// Whether the copy has a subregister index.
    pub is_partial: bool,
}

#[derive(Clone, Copy)]
pub struct PhysicalPair {
    pub virt: VirtReg,
    /// What all of `virt` would become.
    pub phys: PhysReg,
    pub is_from_physical: bool,
}

#[derive(Clone, Copy)]
pub enum Pair {
    Virtual(VirtualPair),
    Physical(PhysicalPair),
}

impl Pair {
    /// `None` if no register could stand for both.
    pub fn of(copy: Inst) -> Option<Pair> {
        let (to, from) = moved_parts(copy)?;
        let physical = |virt: VirtReg, virt_sub: SubIndex, (phys, phys_sub): Part, is_from_physical| {
            let (class, part) = (copy.function.class(virt), phys.phys()?.part(phys_sub)?);
            let phys = if virt_sub.is_some() { part.super_in(virt_sub, class)? } else { part };
            class.contains(phys).then_some(Pair::Physical(PhysicalPair { virt, phys, is_from_physical }))
        };
        match (to.0.virt(), from.0.virt()) {
            (Some(to_reg), Some(from_reg)) => {
                VirtualPair::of(copy.function, (to_reg, to.1), (from_reg, from.1)).map(Pair::Virtual)
            }
            (Some(virt), None) => physical(virt, to.1, from, true),
            (None, Some(virt)) => physical(virt, from.1, to, false),
            (None, None) => None,
        }
    }
}

impl VirtualPair {
    fn of(function: &Function, to: (VirtReg, SubIndex), from: (VirtReg, SubIndex)) -> Option<VirtualPair> {
        const WHOLE: SubIndex = SubIndex::NONE;
        let (to_class, from_class) = (function.class(to.0), function.class(from.0));
        let (class, from_place, to_place) = match (to.1, from.1) {
            (to_sub, from_sub) if to.0 == from.0 && to_sub != from_sub => return None,
            (WHOLE, WHOLE) => (to_class.common_subclass(from_class)?, WHOLE, WHOLE),
            (to_sub, WHOLE) => (to_class.subclass_with_part_in(to_sub, from_class)?, to_sub, WHOLE),
            (WHOLE, from_sub) => (from_class.subclass_with_part_in(from_sub, to_class)?, WHOLE, from_sub),
            (to_sub, from_sub) => RegClass::common_container((from_class, from_sub), (to_class, to_sub))?,
        };
        let pair = VirtualPair {
            kept: Member { reg: to.0, place: to_place },
            absorbed: Member { reg: from.0, place: from_place },
            class,
            is_partial: to.1.is_some() || from.1.is_some(),
        };
        Some(if to_place.is_some() && from_place.is_none() { pair.swapped() } else { pair })
    }

    pub fn swapped(self) -> VirtualPair {
        VirtualPair { kept: self.absorbed, absorbed: self.kept, ..self }
    }

    pub fn place_of(self, reg: Reg) -> Option<SubIndex> {
        [self.kept, self.absorbed].into_iter().find(|member| reg == member.reg).map(|member| member.place)
    }

    /// Whether `inst` copies between the two registers and would copy a part onto itself once they are joined.
    pub fn makes_identity(self, inst: Inst) -> bool {
        let joined = |(reg, sub): Part| Some(self.place_of(reg)?.compose(sub));
        moved_parts(inst).is_some_and(|(to, from)| to.0 != from.0 && joined(to).is_some() && joined(to) == joined(from))
    }
}
