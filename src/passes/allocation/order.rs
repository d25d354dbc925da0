//! The order in which the registers of each class are tried.

use crate::mir::Function;
use crate::passes::{Context, Setting};
use crate::target::{PhysReg, RegClass, UnitSet};
use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

pub const STRESS: Setting = Setting::number("stress-regalloc", "Limit each register class to this many registers");

/// Most functions of a module reserve the same registers, so their orders are shared.
const REMEMBERED: usize = 16;

thread_local! {
    static RECENT: RefCell<Vec<Rc<Orders>>> = const { RefCell::new(Vec::new()) };
}

pub struct Orders {
    reserved: UnitSet,
    callee_saved: Vec<PhysReg>,
    callee_saved_units: UnitSet,
    limit: usize,
    of_class: Vec<OnceCell<Box<[PhysReg]>>>,
}

impl Orders {
    /// For the registers that the function reserves now.
    pub fn of(function: &Function, context: &Context) -> Rc<Orders> {
        let limit = context.options.number(STRESS.name).filter(|&limit| limit != 0);
        Orders::limited(function, limit.map_or(usize::MAX, |limit| limit as usize))
    }

    /// With at most `limit` registers in each class, whatever the options say.
    pub fn limited(function: &Function, limit: usize) -> Rc<Orders> {
        let fits = |orders: &&Rc<Orders>| {
            orders.reserved == function.reserved
                && orders.callee_saved == function.callee_saved_registers()
                && orders.limit == limit
        };
        RECENT.with_borrow_mut(|recent| {
            recent.iter().find(fits).cloned().unwrap_or_else(|| {
                recent.truncate(REMEMBERED - 1);
                recent.insert(0, Rc::new(Orders::new(function, limit)));
                recent[0].clone()
            })
        })
    }

    fn new(function: &Function, limit: usize) -> Orders {
        let mut callee_saved_units = UnitSet::EMPTY;
        function.callee_saved_registers().iter().for_each(|&reg| callee_saved_units.insert_reg(reg));
        Orders {
            reserved: function.reserved.clone(),
            callee_saved: function.callee_saved_registers().to_vec(),
            callee_saved_units,
            limit,
            of_class: vec![OnceCell::new(); RegClass::count()],
        }
    }

    /// The class's registers that are not reserved. Those that must be saved come last.
    #[inline]
    pub fn order(&self, class: RegClass) -> &[PhysReg] {
        self.of_class[class.index()].get_or_init(|| {
            let usable = class.members().iter().copied().filter(|&reg| !self.reserved.touches(reg));
            let (costly, free): (Vec<_>, Vec<_>) = usable.partition(|&reg| self.is_callee_saved(reg));
            free.into_iter().chain(costly).take(self.limit).collect()
        })
    }

    /// Whether any part of it is.
    pub fn is_callee_saved(&self, reg: PhysReg) -> bool {
        self.callee_saved_units.touches(reg)
    }

    /// Whether a register of `class` would have more to choose from in the widest class that it could move to.
    pub fn is_proper_subclass(&self, function: &Function, class: RegClass) -> bool {
        self.order(function.subtarget.widest_legal_class(class)).len() > self.order(class).len()
    }
}
