//! The numbers by which debug instructions refer to others.

use super::Checked;
use crate::diagnostic::Diagnostic;
use crate::mir::Function;
use rustc_hash::FxHashMap;

pub(super) fn check(function: &Function) -> Checked {
    let mut numbered = FxHashMap::default();
    for inst in function.all_insts().filter(|inst| inst.details().debug_number != 0 && !inst.is_inside_bundle()) {
        if let Some(first) = numbered.insert(inst.details().debug_number, inst) {
            let mistake = Diagnostic::at(inst.span(), "two instructions have this `debug-instr-number`");
            return Err(mistake.with_label(first.span(), "first used here").into());
        }
    }
    Ok(())
}
