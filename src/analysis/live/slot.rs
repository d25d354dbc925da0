//! Points in a function that can be compared on their own.
//!
//! A slot names an entry of its function's order, not a number: inserting an instruction may renumber its neighbours,
//! and every live range must follow without being visited. So that `<` needs no context, the numbers of all functions
//! are kept in one table, of which each function leases pages.

use std::num::NonZeroU32;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const PAGE: usize = 1 << 10;
const PAGES: usize = 1 << 15;

static NUMBERS: [AtomicU32; PAGE * PAGES] = [const { AtomicU32::new(0) }; PAGE * PAGES];
/// For each page, how many its holder leased before it.
static PAGE_RANKS: [AtomicU32; PAGES] = [const { AtomicU32::new(0) }; PAGES];
/// The highest page ever leased, and those that came back. Page 0 is kept so that no slot is 0.
static FREE_PAGES: Mutex<(usize, Vec<usize>)> = Mutex::new((0, Vec::new()));

/// One of the four moments of an instruction, or the boundary between two blocks.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Slot(NonZeroU32);

impl Slot {
    /// Between the numbers of two instructions, before any insertion.
    pub const SPACING: u32 = 16;

    #[inline]
    fn with_moment(self, moment: u32) -> Slot {
        NonZeroU32::new(self.0.get() & !3 | moment).map_or(self, Slot)
    }

    #[inline]
    fn moment(self) -> u32 {
        self.0.get() & 3
    }

    #[inline]
    fn cell(self) -> &'static AtomicU32 {
        &NUMBERS[(self.0.get() >> 2) as usize % NUMBERS.len()]
    }

    /// Before the instruction does anything; also where a block starts. Printed with `B`.
    #[inline]
    pub fn base(self) -> Slot {
        self.with_moment(0)
    }

    /// Where early-clobber operands are written. Printed with `e`.
    #[inline]
    pub fn early(self) -> Slot {
        self.with_moment(1)
    }

    /// Where reads end and ordinary writes begin. Printed with `r`.
    #[inline]
    pub fn reg(self) -> Slot {
        self.with_moment(2)
    }

    /// Where a value that nothing reads ends. Printed with `d`.
    #[inline]
    pub fn dead(self) -> Slot {
        self.with_moment(3)
    }

    /// Where a def writes.
    #[inline]
    pub fn def(self, is_early_clobber: bool) -> Slot {
        if is_early_clobber { self.early() } else { self.reg() }
    }

    #[inline]
    pub fn is_base(self) -> bool {
        self.moment() == 0
    }

    pub fn is_early(self) -> bool {
        self.moment() == 1
    }

    pub fn is_dead(self) -> bool {
        self.moment() == 3
    }

    #[inline]
    pub fn is_same_inst(self, other: Slot) -> bool {
        self.base() == other.base()
    }

    #[inline]
    pub fn is_earlier_inst(self, other: Slot) -> bool {
        self.cell().load(Relaxed) < other.cell().load(Relaxed)
    }

    /// llc's number for it. An insertion nearby may change it.
    #[inline]
    pub fn number(self) -> u32 {
        self.cell().load(Relaxed) | self.moment()
    }

    pub fn distance_to(self, other: Slot) -> i32 {
        other.number().wrapping_sub(self.number()) as i32
    }

    /// How many instructions apart the two would be at the first spacing.
    pub fn inst_distance_to(self, other: Slot) -> i32 {
        self.base().distance_to(other.base()) / Slot::SPACING as i32
    }

    /// The moment before or after it within its instruction.
    pub(super) fn stepped(self, by: i32) -> Option<Slot> {
        self.moment().checked_add_signed(by).filter(|&moment| moment < 4).map(|moment| self.with_moment(moment))
    }

    pub(super) fn renumber(self, number: u32) {
        self.cell().store(number, Relaxed);
    }

    /// How many entries its [`Lease`] gave out before it.
    #[inline]
    pub(super) fn rank(self) -> usize {
        let entry = (self.0.get() >> 2) as usize;
        PAGE_RANKS[entry / PAGE % PAGES].load(Relaxed) as usize * PAGE + entry % PAGE
    }
}

impl Ord for Slot {
    #[inline]
    fn cmp(&self, other: &Slot) -> std::cmp::Ordering {
        self.number().cmp(&other.number())
    }
}

impl PartialOrd for Slot {
    #[inline]
    fn partial_cmp(&self, other: &Slot) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl std::fmt::Display for Slot {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}{}", self.base().number(), ['B', 'e', 'r', 'd'][self.moment() as usize])
    }
}

impl std::fmt::Debug for Slot {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        std::fmt::Display::fmt(self, formatter)
    }
}

/// The pages that one function holds. Its slots mean nothing once this is dropped.
#[derive(Default)]
pub(super) struct Lease {
    pages: Vec<usize>,
    used: usize,
}

impl Lease {
    #[inline]
    pub fn new_entry(&mut self, number: u32) -> Slot {
        if self.used == self.pages.len() * PAGE {
            self.add_page();
        }
        let entry = self.pages[self.used / PAGE] * PAGE + self.used % PAGE;
        self.used += 1;
        let slot = Slot(NonZeroU32::new((entry << 2) as u32).expect("page 0 is never leased"));
        slot.renumber(number);
        slot
    }

    fn add_page(&mut self) {
        let (highest, returned) = &mut *FREE_PAGES.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let page = returned.pop().unwrap_or_else(|| {
            *highest += 1;
            *highest
        });
        assert!(page < PAGES, "the input limits keep the slots of all open functions within the table");
        PAGE_RANKS[page].store(self.pages.len() as u32, Relaxed);
        self.pages.push(page);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        FREE_PAGES.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).1.append(&mut self.pages);
    }
}
