//! How many registers of each bank are live after each line, and the waves that this allows.

use serde_json::{Value, json};

use super::lifetimes::{BANKS, Register};
use crate::mir::Function;

pub fn describe(function: &Function, registers: &[Register], lines: usize) -> Value {
    let counts = [0, 1, 2].map(|bank| live_dwords(registers.iter().filter(|register| register.bank() == bank), lines));
    let [sgprs, vgprs, agprs] = counts.each_ref().map(|counts| counts.iter().copied().max().unwrap_or(0));
    let (subtarget, most) = (&function.subtarget, function.header.info.budget.work_group_occupancy.1);
    let vector = if subtarget.needs_aligned_vgprs() { vgprs.next_multiple_of(4) + agprs } else { vgprs.max(agprs) };
    let waves = subtarget.waves_with_sgprs(sgprs).min(subtarget.waves_with_vgprs(vector, 0)).min(most);
    let mut steps: Vec<_> = (1..=most).rev().map(|waves| (waves, subtarget.max_vgprs(waves, 0))).collect();
    steps.dedup_by_key(|&mut (_, vgprs)| vgprs);
    let steps: Value = steps.into_iter().map(|(waves, vgprs)| json!({ "waves": waves, "vgprs": vgprs })).collect();
    json!({ "pressure": BANKS.into_iter().zip(counts).collect::<Value>(), "waves": waves, "steps": steps })
}

fn live_dwords<'a>(registers: impl Iterator<Item = &'a Register>, lines: usize) -> Vec<u32> {
    let mut changes = vec![0; lines + 1];
    for lane in registers.flat_map(|register| &register.lanes) {
        for segment in lane.bounds.chunks_exact(2) {
            changes[segment[0] / 2] += lane.halves as i32;
            changes[segment[1] / 2] -= lane.halves as i32;
        }
    }
    let mut halves = 0;
    let running = |change: &i32| {
        halves += change;
        (halves as u32).div_ceil(2)
    };
    changes[..lines].iter().map(running).collect()
}
