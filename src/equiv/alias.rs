//! Whether two memory accesses of the first function may touch the same byte.

use crate::analysis::alias::{Address, Aliases};
use crate::mir::{Function, Inst, InstId};
use rustc_hash::FxHashMap;
use std::cell::{OnceCell, RefCell};

pub struct Overlaps<'a> {
    function: &'a Function,
    aliases: OnceCell<RefCell<Aliases<'a>>>,
    /// Of each instruction in the function, once asked for.
    positions: OnceCell<FxHashMap<InstId, usize>>,
    /// For an access, the position of the next write of its base registers in its block.
    base_changes: RefCell<FxHashMap<InstId, Option<usize>>>,
}

impl<'a> Overlaps<'a> {
    pub fn new(function: &'a Function) -> Overlaps<'a> {
        Overlaps { function, aliases: OnceCell::new(), positions: OnceCell::new(), base_changes: RefCell::default() }
    }

    /// The two are in one block, `earlier` first.
    pub fn are_possible(&self, earlier: Inst, later: Inst) -> bool {
        let create = || RefCell::new(Aliases::new(&self.function.module, self.function));
        let aliases = &mut *self.aliases.get_or_init(create).borrow_mut();
        let [mut ours, theirs] = [earlier, later].map(|inst| aliases.access(inst));
        let objects = aliases.objects(earlier, &ours).zip(aliases.objects(later, &theirs));
        if objects.is_some_and(|(ours, theirs)| {
            !ours.is_empty() && !theirs.is_empty() && !ours.iter().any(|it| theirs.contains(it))
        }) {
            return false;
        }
        let address = ours.address.take();
        if !(aliases.conflict(&ours, &theirs) && aliases.conflict(&theirs, &ours)) {
            return false;
        }
        ours.address = address;
        aliases.conflict(&ours, &theirs) || !ours.address.is_some_and(|address| self.stays(&address, earlier, later))
    }

    /// Offsets from one register say nothing if it is written between the two accesses.
    fn stays(&self, address: &Address, earlier: Inst, later: Inst) -> bool {
        let positions = self.positions.get_or_init(|| self.function.all_insts().map(|inst| inst.id).zip(0..).collect());
        let find = || base_change(address, earlier).map(|write| positions[&write]);
        self.base_changes
            .borrow_mut()
            .entry(earlier.id)
            .or_insert_with(find)
            .is_none_or(|at| at >= positions[&later.id])
    }
}

fn base_change(address: &Address, access: Inst) -> Option<InstId> {
    let bases = || address.bases.iter().filter_map(|base| base.as_reg());
    let writes = |inst: &Inst| {
        bases().any(|base| match base.reg.is_virtual() {
            true => inst.defs().any(|def| def.reg == base.reg && def.sub.lanes().overlaps(base.sub.lanes())),
            false => inst.modifies(base.reg),
        })
    };
    std::iter::once(access).chain(access.later()).find(writes).map(|write| write.id)
}
