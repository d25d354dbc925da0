//! Recomputing values near their users instead of keeping them in registers, in steps that can be taken back.
//!
//! The [`Rematerializer`] is a mechanism. It knows which changes keep the program's meaning and makes them; the caller
//! decides which are worth making. It knows nothing of a target beyond what instructions say of themselves.
//!
//! # Values
//!
//! The caller divides the code into [`Region`]s. A virtual register is a *value* if
//! - its defs are in one region, write disjoint lanes and come before all of its users on every path;
//! - each def is rematerializable, and reads no physical register but constant or ignorable ones;
//! - it has users, and all of them are in regions.
//!
//! A value as the input has it is an *original*. An original and its *clones* are its *versions*. The values that a
//! value reads are its *inputs*, so values form a DAG. Any other register that it reads must already be live, with the
//! same contents in the lanes that are read, wherever a clone goes.
//!
//! # Steps
//!
//! 1. [`Rematerializer::plan`] works out a clone before some instruction. For each input, the caller [chooses](Choice)
//!    a new clone or a version that exists. Nothing changes yet.
//! 2. [`Rematerializer::carry_out`] inserts the clones.
//! 3. [`Rematerializer::transfer`] makes users read another version. A version that loses its last user is deleted,
//!    and so are its inputs in turn. [`Rematerializer::clone_to_region`] is all three steps for one region.
//! 4. [`Rematerializer::roll_back`] undoes one clone, [`Rematerializer::roll_back_value`] those of one value and
//!    [`Rematerializer::roll_back_all`] everything, which restores the function exactly.
//! 5. [`Rematerializer::commit`] makes the changes final.
//!
//! Slots are always up to date. Live intervals are brought up to date in batches, by
//! [`Rematerializer::update_liveness`]. The caller must not change the function meanwhile, with one exception:
//! it may reorder instructions, if only [`Rematerializer::roll_back_to`] and the commit follow.
//!
//! ```
//! use mirc::analysis::Analyses;
//! use mirc::parse::{self, TargetOptions};
//! use mirc::passes::rematerializer::{Choice, Region, Rematerializer};
//!
//! let text = "---
//! name: example
//! tracksRegLiveness: true
//! body: |
//!   bb.0:
//!     %0:sreg_32 = S_MOV_B32 7
//!   bb.1:
//!     S_ENDPGM 0, implicit %0
//! ...";
//! let mut function = parse::functions(text, &TargetOptions::default()).unwrap().remove(0);
//! let mut liveness = Analyses::default().take_liveness(&mut function);
//! let mut rematerializer = Rematerializer::new(&function, &liveness, Region::of_blocks(&function));
//!
//! let value = rematerializer.originals().next().unwrap();
//! let user = rematerializer.users(&function, &liveness, value)[0];
//! let region = rematerializer.region_of(user).unwrap();
//! rematerializer.clone_to_region(&mut function, &mut liveness, value, region, Choice::Reuse).unwrap();
//! rematerializer.commit(&mut function, &mut liveness);
//!
//! assert_eq!(function.insts(function.entry().unwrap()).count(), 0);
//! ```

mod cloning;
mod rollback;
mod values;

pub use cloning::{Choice, Plan, Refusal};
pub use values::{Region, RegionId};

use crate::analysis::{Liveness, Slot};
use crate::mir::{Function, IdVec, InstId, Reg, RegFlags, VirtReg};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// An instruction that writes a version. A deleted one keeps its slot, which is how it finds its place again.
#[derive(Clone, Copy)]
struct Def {
    inst: InstId,
    slot: Slot,
}

struct Version {
    original: VirtReg,
    /// In order.
    defs: SmallVec<[Def; 1]>,
    is_deleted: bool,
    /// Whether its live interval is out of date.
    is_stale: bool,
    /// The defs of other versions that read it when they were deleted.
    deleted_users: Vec<InstId>,
    /// Of an original; the oldest first.
    clones: Vec<VirtReg>,
}

impl Version {
    fn new(original: VirtReg, defs: SmallVec<[Def; 1]>) -> Version {
        Version { original, defs, is_deleted: false, is_stale: false, deleted_users: Vec::new(), clones: Vec::new() }
    }

    fn last_slot(&self) -> Slot {
        self.defs[self.defs.len() - 1].slot
    }
}

/// Every method must be given the function and the liveness that it was made with. A register that is given as a
/// version must be one.
pub struct Rematerializer {
    regions: IdVec<InstId, Option<RegionId>>,
    /// Where each of the input's instructions stood. This orders them among debug instructions, which have no slots.
    positions: IdVec<InstId, u32>,
    versions: IdVec<VirtReg, Option<Version>>,
    /// The number of the first register that it made.
    first_clone: usize,
    stale: Vec<VirtReg>,
    /// The operand list of each register that was touched, as it was at first. Later passes depend on the order.
    mention_orders: FxHashMap<Reg, Vec<(InstId, usize)>>,
}

impl Rematerializer {
    /// The values, by rising number.
    pub fn originals(&self) -> impl Iterator<Item = VirtReg> + '_ {
        self.versions.ids().take(self.first_clone).filter(|&reg| self.versions[reg].is_some())
    }

    /// The original of a version; `None` for any other register.
    pub fn original(&self, reg: VirtReg) -> Option<VirtReg> {
        Some(self.versions.get(reg)?.as_ref()?.original)
    }

    /// The clones of a version's original that were not rolled back, the oldest first. Some may be deleted.
    pub fn clones(&self, version: VirtReg) -> &[VirtReg] {
        &self.version(self.version(version).original).clones
    }

    pub fn is_deleted(&self, version: VirtReg) -> bool {
        self.version(version).is_deleted
    }

    /// The instructions that write a version, in order. Those of a deleted one are in no block.
    pub fn defs(&self, version: VirtReg) -> impl DoubleEndedIterator<Item = InstId> + ExactSizeIterator + '_ {
        self.version(version).defs.iter().map(|def| def.inst)
    }

    /// Where a version is complete, or was before it was deleted.
    pub fn def_slot(&self, version: VirtReg) -> Slot {
        self.version(version).last_slot()
    }

    /// The versions that a version reads.
    pub fn inputs(&self, function: &Function, version: VirtReg) -> SmallVec<[VirtReg; 2]> {
        let reads = self.defs(version).flat_map(|def| function.inst(def).uses()).filter(|operand| operand.reads());
        let mut inputs = SmallVec::new();
        for input in reads.filter_map(|operand| operand.reg.virt()) {
            if self.original(input).is_some() && !inputs.contains(&input) {
                inputs.push(input);
            }
        }
        inputs
    }

    /// The instructions, or the first of the bundles, that read a version, in layout order.
    pub fn users(&self, function: &Function, liveness: &Liveness, version: VirtReg) -> Vec<InstId> {
        let mut users: Vec<_> = readers(function, version).collect();
        users.sort_unstable_by_key(|&user| liveness.slots.of(user));
        users.dedup();
        users
    }

    /// A clone is in the region of the instruction that it was put before.
    pub fn region_of(&self, inst: InstId) -> Option<RegionId> {
        self.regions.get(inst).copied().flatten()
    }

    /// Brings every live interval up to date.
    pub fn update_liveness(&mut self, function: &mut Function, liveness: &mut Liveness) {
        self.update_liveness_of(function, liveness, |_, _| true);
    }

    /// Brings the intervals that `is_wanted` accepts up to date, and returns their registers. The others can wait.
    pub fn update_liveness_of(
        &mut self,
        function: &mut Function,
        liveness: &mut Liveness,
        is_wanted: impl Fn(&Function, VirtReg) -> bool,
    ) -> Vec<VirtReg> {
        let mut updated: Vec<_> = self.stale.extract_if(.., |&mut reg| is_wanted(function, reg)).collect();
        updated.retain(|&reg| {
            let Some(version) = self.versions[reg].as_mut().filter(|version| version.is_stale) else { return false };
            version.is_stale = false;
            if version.is_deleted {
                liveness.intervals.remove(reg);
            } else {
                version.defs.iter().for_each(|def| function.set_flags(def.inst, 0, RegFlags::DEAD, false));
                liveness.recompute(function, reg);
            }
            true
        });
        updated
    }

    /// Makes the changes final and updates the live intervals.
    ///
    /// Clones that never got a user go. The first clone of a deleted original takes over its register, so a value
    /// that only moved keeps its name, and debug values stay attached to it.
    pub fn commit(mut self, function: &mut Function, liveness: &mut Liveness) {
        let clones: Vec<_> =
            self.versions.ids().skip(self.first_clone).filter(|&reg| self.versions[reg].is_some()).collect();
        self.delete_unused(function, liveness, clones.clone());
        self.update_liveness(function, liveness);
        let mut next = self.first_clone;
        for clone in clones {
            let Version { original, is_deleted: false, .. } = *self.version(clone) else { continue };
            let inherits = std::mem::take(&mut self.version_mut(original).is_deleted);
            let name = if inherits { original } else { VirtReg::new(next) };
            if !inherits {
                *function.virt_reg_mut(name) = *function.virt_reg(clone);
                next += 1;
            }
            function.replace_reg(clone, name);
            let interval = liveness.intervals.take(clone);
            liveness.intervals.put(name, interval);
        }
        function.truncate_virt_regs(next);
    }

    fn version(&self, reg: VirtReg) -> &Version {
        self.versions[reg].as_ref().expect("the register is a version")
    }

    fn version_mut(&mut self, reg: VirtReg) -> &mut Version {
        self.versions[reg].as_mut().expect("the register is a version")
    }

    fn mark_stale(&mut self, version: VirtReg) {
        if !std::mem::replace(&mut self.version_mut(version).is_stale, true) {
            self.stale.push(version);
        }
    }

    /// Call it before an operand joins or leaves a register's list.
    fn remember_mentions(&mut self, function: &Function, reg: Reg) {
        if reg.virt().is_none_or(|reg| reg.index() < self.first_clone) {
            let order = || function.all_mentions(reg).map(|mention| (mention.inst, mention.index)).collect();
            self.mention_orders.entry(reg).or_insert_with(order);
        }
    }

    /// Call it before an instruction is placed or removed.
    ///
    /// The interval of an input that is no value never changes: a clone is put where that is live, and every path to
    /// the clone passes the original.
    fn note_operands(&mut self, function: &Function, inst: InstId) {
        for operand in function.inst(inst).regs() {
            self.remember_mentions(function, operand.reg);
            if let Some(reg) = operand.reg.virt().filter(|&reg| self.original(reg).is_some()) {
                self.mark_stale(reg);
            }
        }
    }

    /// Makes an instruction, which may be deleted, and the rest of its bundle read `to` in place of `from`.
    fn redirect(&mut self, function: &mut Function, user: InstId, from: VirtReg, to: VirtReg) {
        for reg in [from, to] {
            self.remember_mentions(function, reg.into());
            self.mark_stale(reg);
        }
        let reads = function.inst(user).bundle().flat_map(|member| {
            let reads = member.indexed_regs().filter(|(_, operand)| operand.reg == from && operand.is_use());
            reads.filter(|(_, operand)| operand.reads()).map(move |(index, _)| (member.id, index))
        });
        reads.collect::<SmallVec<[_; 4]>>().into_iter().for_each(|(inst, index)| function.set_reg(inst, index, to));
    }

    /// Deletes those of `pending` that nothing reads, and then their inputs likewise.
    fn delete_unused(&mut self, function: &mut Function, liveness: &mut Liveness, mut pending: Vec<VirtReg>) {
        while let Some(version) = pending.pop() {
            if self.is_deleted(version) || readers(function, version).next().is_some() {
                continue;
            }
            let defs = self.version(version).defs.clone();
            for input in self.inputs(function, version) {
                self.version_mut(input).deleted_users.extend(defs.iter().map(|def| def.inst));
                pending.push(input);
            }
            for def in defs {
                self.note_operands(function, def.inst);
                liveness.slots.erase(function, def.inst);
            }
            self.version_mut(version).is_deleted = true;
        }
    }
}

/// With repeats, in no order.
fn readers(function: &Function, reg: VirtReg) -> impl Iterator<Item = InstId> {
    function.uses(reg).filter(|read| read.operand.reads()).map(|read| function.inst(read.inst).bundle_head().id)
}

/// Whether every path to the instruction at `later` passes the one at `earlier`.
fn precedes(liveness: &Liveness, earlier: Slot, later: Slot) -> bool {
    let (above, below) = (liveness.slots.block_at(earlier), liveness.slots.block_at(later));
    if above == below { earlier < later } else { liveness.dominators.dominates(above, below) }
}
