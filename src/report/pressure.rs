//! How many registers of each bank are live after each line, and the waves that this allows.

use serde_json::{Value, json};

use super::lifetimes::Register;
use crate::analysis::Pressure;
use crate::mir::Function;
use crate::target::LaneMask;

pub fn describe(function: &Function, registers: &[Register], lines: usize) -> Value {
    let profile = after_each_line(registers, lines);
    let counts = |count: fn(&Pressure) -> u32| profile.iter().map(count).collect::<Value>();
    let peak = profile.iter().copied().fold(Pressure::default(), Pressure::max);
    let vgprs_for = |waves| function.subtarget.max_vgprs(waves, function.header.info.dynamic_vgpr_block_size);
    let mut steps: Vec<_> = (1..=Pressure::default().occupancy(function)).rev().collect();
    steps.dedup_by_key(|waves| vgprs_for(*waves));
    json!({
        "pressure": { "sgpr": counts(Pressure::sgprs), "vgpr": counts(Pressure::vgprs), "agpr": counts(Pressure::agprs) },
        "waves": peak.occupancy(function),
        "steps": steps.into_iter().map(|waves| json!({ "waves": waves, "vgprs": vgprs_for(waves) })).collect::<Value>(),
    })
}

fn after_each_line(registers: &[Register], lines: usize) -> Vec<Pressure> {
    // Every bound of a lane turns it on or off.
    let mut toggles = vec![Vec::new(); lines + 1];
    for (index, register) in registers.iter().enumerate() {
        for lane in &register.lanes {
            lane.bounds.iter().for_each(|time| toggles[time / 2].push((index, lane.mask)));
        }
    }
    let (mut live, mut pressure) = (vec![LaneMask::NONE; registers.len()], Pressure::default());
    let step = |toggles: &Vec<(usize, LaneMask)>| {
        for &(index, mask) in toggles {
            let now = LaneMask(live[index].0 ^ mask.0);
            pressure.change(registers[index].class, std::mem::replace(&mut live[index], now), now);
        }
        pressure
    };
    toggles[..lines].iter().map(step).collect()
}
