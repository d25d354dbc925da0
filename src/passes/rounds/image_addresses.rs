//! `amdgpu-nsa-reassign`: moves the addresses of an image instruction into consecutive VGPRs, for a shorter encoding.

use crate::analysis::{Liveness, Slot};
use crate::diagnostic::Diagnostic;
use crate::mir::{Function, Inst, InstId, Mention, RegOperand, VirtReg};
use crate::passes::allocation::{Allocation, Assignment};
use crate::passes::{Context, Pass};
use crate::target::{Feature, Generation, OperandName, PhysReg, RegClass};
use smallvec::SmallVec;

pub const PASS: Pass = Pass {
    ..Pass::new("amdgpu-nsa-reassign", "Moves the addresses of image instructions into consecutive VGPRs", run)
};

/// The image encodings of gfx10 and gfx11 that name each address on its own.
const SCATTERED_ENCODINGS: [u16; 2] = [1, 3];

/// An image instruction whose addresses are all free to move.
struct Candidate {
    inst: InstId,
    slot: Slot,
    addresses: SmallVec<[VirtReg; 4]>,
    /// Whether its addresses are consecutive, and must stay so.
    is_settled: bool,
}

fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let mut liveness = context.analyses.take_liveness(function);
    if function.subtarget.has(Feature::NSA_ENCODING) && function.subtarget.generation < Generation::Gfx12 {
        let mut allocation = Allocation::take(context, function, &liveness);
        let candidates = function.all_insts().filter_map(|inst| Candidate::of(inst, &liveness, &allocation.assignment));
        let mut candidates: Vec<_> = candidates.collect();
        for position in 0..candidates.len() {
            if !candidates[position].is_settled {
                let is_settled = settle(function, &mut liveness, &mut allocation, &candidates, position);
                candidates[position].is_settled = is_settled;
                let verb = if is_settled { "move to" } else { "find no" };
                context
                    .journal
                    .explain(function, candidates[position].inst, || format!("the addresses {verb} consecutive VGPRs"));
            }
        }
        context.handover.put(allocation);
    }
    context.analyses.keep_liveness(function, liveness);
    Ok(())
}

impl Candidate {
    fn of(inst: Inst, liveness: &Liveness, assignment: &Assignment) -> Option<Candidate> {
        let opcode = Some(inst.opcode()).filter(|_| !inst.is_inside_bundle())?;
        opcode.image_facts().filter(|facts| SCATTERED_ENCODINGS.contains(&facts.encoding))?;
        let indices = opcode.operand_index(OperandName::VADDR0)?..opcode.operand_index(OperandName::SRSRC)?;
        let addresses = indices.map(|index| movable(inst.function, assignment, inst.reg(index)?));
        let addresses: SmallVec<_> = addresses.collect::<Option<_>>()?;
        let is_settled = are_consecutive(&addresses, assignment);
        Some(Candidate { inst: inst.id, slot: liveness.slots.of(inst.id), addresses, is_settled })
    }
}

/// The register, if it is one dword that was not split and whose move would bring back no copy.
fn movable(function: &Function, assignment: &Assignment, address: RegOperand) -> Option<VirtReg> {
    let reg = address.reg.virt().filter(|&reg| function.class(reg).size_bits() == 32 && address.sub.is_none())?;
    let physical = assignment.physical(reg).filter(|_| assignment.split_from(reg).is_none())?;
    let copy_names = |inst: InstId, index| {
        function.inst(inst).is_copy() && function.inst(inst).reg(index).is_some_and(|other| other.reg == physical)
    };
    let pins = |read: Mention| read.operand.is_implicit() || copy_names(read.inst, 0);
    let is_pinned = function.sole_def(reg).is_some_and(|def| copy_names(def, 1)) || function.uses(reg).any(pins);
    (!is_pinned).then_some(reg)
}

fn are_consecutive(addresses: &[VirtReg], assignment: &Assignment) -> bool {
    let number = |reg| assignment.physical(reg).map_or(0, PhysReg::index);
    addresses.windows(2).all(|pair| number(pair[0]) + 1 == number(pair[1]))
}

/// Returns whether the candidate's addresses are now consecutive. If not, they are where they were.
fn settle(
    function: &mut Function,
    liveness: &mut Liveness,
    allocation: &mut Allocation,
    candidates: &[Candidate],
    position: usize,
) -> bool {
    let addresses = &candidates[position].addresses;
    if are_consecutive(addresses, &allocation.assignment) {
        return true;
    }
    if (1..addresses.len()).any(|index| addresses[..index].contains(&addresses[index])) {
        return false;
    }
    let before: SmallVec<[_; 4]> = addresses.iter().filter_map(|&reg| allocation.assignment.physical(reg)).collect();
    if let Some(row) = find_row(function, liveness, allocation, addresses) {
        allocation.reassign(liveness, addresses, row);
        let ranges = addresses.iter().map(|&reg| &liveness.intervals[reg].main);
        let (start, end) =
            (ranges.clone().filter_map(|range| range.start()).min(), ranges.filter_map(|range| range.end()).max());
        let first = candidates[..position].partition_point(|other| Some(other.slot) < start);
        let mut nearby = candidates[first..].iter().take_while(|other| Some(other.slot) < end);
        if nearby.all(|other| !other.is_settled || are_consecutive(&other.addresses, &allocation.assignment)) {
            return true;
        }
    }
    allocation.reassign(liveness, addresses, &before);
    false
}

/// The lowest free row that costs neither occupancy nor the save of another register. It may unassign the addresses.
fn find_row(
    function: &mut Function,
    liveness: &mut Liveness,
    allocation: &mut Allocation,
    addresses: &[VirtReg],
) -> Option<&'static [PhysReg]> {
    let info = &function.header.info;
    let limit =
        function.subtarget.max_vgprs(info.occupancy.max(1), info.dynamic_vgpr_block_size).min(info.budget.max_vgprs);
    RegClass::VGPR_32.members()[..limit as usize].windows(addresses.len()).find(|row| {
        let needs_save = |reg| !allocation.matrix.is_used(reg) && function.callee_saved_registers().contains(&reg);
        if row.iter().any(|&reg| function.is_reserved(reg) || needs_save(reg)) {
            return false;
        }
        allocation.reassign(liveness, addresses, &[]);
        let mut pairs = addresses.iter().zip(*row);
        pairs.all(|(&reg, &physical)| allocation.matrix.is_free(function, liveness, reg, physical))
    })
}
