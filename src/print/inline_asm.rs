//! The comments that explain the flag words of inline assembly.

use crate::mir::{AsmEffects, AsmGroup, AsmRole, Inst};

/// In printing order.
const EFFECTS: [(AsmEffects, &str); 6] = [
    (AsmEffects::SIDE_EFFECTS, "sideeffect"),
    (AsmEffects::MAY_LOAD, "mayload"),
    (AsmEffects::MAY_STORE, "maystore"),
    (AsmEffects::CONVERGENT, "isconvergent"),
    (AsmEffects::ALIGNS_STACK, "alignstack"),
    (AsmEffects::MAY_UNWIND, "unwind"),
];

const ROLES: [&str; 7] = ["reguse", "regdef", "regdef-ec", "clobber", "imm", "mem", "mem"];

/// By number, from 1.
const MEMORY_CONSTRAINTS: &str = "es i k m o v A Q R S T Um Un Uq Us Ut Uv Uy X Z ZB ZC Zy p ZQ ZR ZS ZT";

/// Each commented operand's index and its comment, by rising index. Empty for any other instruction.
#[inline]
pub(super) fn remarks(inst: Inst) -> Vec<(usize, String)> {
    if !inst.is_inline_asm() {
        return Vec::new();
    }
    let effects = inst.imm(1).map(|word| (1, effects(AsmEffects::from_bits_truncate(word as u32))));
    effects.into_iter().chain(inst.asm_groups().filter_map(|group| Some((group.index, describe(group)?)))).collect()
}

fn effects(word: AsmEffects) -> String {
    let dialect = if word.contains(AsmEffects::INTEL_DIALECT) { "inteldialect" } else { "attdialect" };
    let names = EFFECTS.iter().filter(|effect| word.contains(effect.0)).map(|effect| effect.1);
    names.chain([dialect]).collect::<Vec<_>>().join(" ")
}

fn describe(group: AsmGroup) -> Option<String> {
    let role = group.role()?;
    let mut text = ROLES[role as usize].to_owned();
    let constraint = || MEMORY_CONSTRAINTS.split(' ').nth((group.word as usize >> 16 & 0x7fff).checked_sub(1)?);
    let detail = if role == AsmRole::Memory { constraint() } else { group.class().map(|class| class.title()) };
    if let Some(detail) = detail {
        text.extend([":", detail]);
    }
    if let Some(def) = group.tied_group() {
        text.push_str(&format!(" tiedto:${def}"));
    }
    if matches!(role, AsmRole::Use | AsmRole::Def | AsmRole::EarlyClobberDef) && group.word >> 30 & 1 != 0 {
        text.push_str(" foldable");
    }
    Some(text)
}
