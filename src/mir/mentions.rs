//! For each register, the list of operands that name it.
//!
//! Results depend on the order, which is llc's: a def joins at the front and a use at the back.

use super::{Function, InstId, Operand, Reg, RegOperand};
use crate::target::{PhysReg, RegUnit};

pub(super) const END: u32 = u32::MAX;

/// What is known of an operand besides its value.
#[derive(Clone, Copy)]
pub(super) struct Link {
    /// That of a list's first operand is the last. [`END`] in an operand that is in no list.
    pub previous: u32,
    pub next: u32,
    pub inst: InstId,
    /// Where it starts in the input; 0 if a pass made it.
    pub position: u32,
}

/// A register operand and where it is. It is a copy, so later changes do not show in it.
#[derive(Clone, Copy, Debug)]
pub struct Mention {
    pub inst: InstId,
    pub index: usize,
    pub operand: RegOperand,
}

impl Function {
    #[inline]
    fn head(&self, reg: Reg) -> u32 {
        match reg.virt() {
            Some(reg) => self.virtual_heads[reg],
            None => reg.phys().and_then(|reg| self.physical_heads.get(&reg).copied()).unwrap_or(END),
        }
    }

    /// The head of the list that the operand at `place` belongs in, and the links.
    #[inline(always)]
    fn list_of(&mut self, place: u32) -> Option<(&mut u32, &mut [Link], RegOperand)> {
        let operand = self.operands[place as usize].as_reg()?;
        let head = match operand.reg.virt() {
            Some(reg) => &mut self.virtual_heads[reg],
            None => self.physical_heads.entry(operand.reg.phys()?).or_insert(END),
        };
        Some((head, &mut self.links, operand))
    }

    #[inline(always)]
    pub(super) fn link(&mut self, place: u32) {
        let Some((head, links, operand)) = self.list_of(place) else { return };
        let (previous, next) = if *head == END {
            *head = place;
            (place, END)
        } else {
            let last = std::mem::replace(&mut links[*head as usize].previous, place);
            if operand.is_def() {
                (last, std::mem::replace(head, place))
            } else {
                links[last as usize].next = place;
                (last, END)
            }
        };
        (links[place as usize].previous, links[place as usize].next) = (previous, next);
    }

    pub(super) fn unlink(&mut self, place: u32) {
        let Link { previous, next, .. } = self.links[place as usize];
        if previous == END {
            return;
        }
        let Some((head, links, _)) = self.list_of(place) else { return };
        let first = *head;
        *(if place == first { head } else { &mut links[previous as usize].next }) = next;
        links[if next == END { first } else { next } as usize].previous = previous;
        links[place as usize].previous = END;
    }

    /// Moves an operand to an unused place in the arena, keeping its turn in its list.
    pub(super) fn relocate(&mut self, from: u32, to: u32) {
        let link = self.links[from as usize];
        self.operands[to as usize] = self.operands[from as usize];
        self.links[to as usize] = link;
        if link.previous == END {
            return;
        }
        let Some((head, links, _)) = self.list_of(to) else { return };
        *(if *head == from { &mut *head } else { &mut links[link.previous as usize].next }) = to;
        links[if link.next == END { *head } else { link.next } as usize].previous = to;
    }

    /// Every operand that names this very register, debug operands included: defs, then uses.
    #[inline]
    pub fn all_mentions(&self, reg: impl Into<Reg>) -> Mentions<'_> {
        Mentions { function: self, next: self.head(reg.into()) }
    }

    /// [`Function::all_mentions`] without debug operands.
    #[inline]
    pub fn mentions(&self, reg: impl Into<Reg>) -> impl Iterator<Item = Mention> + Clone {
        self.all_mentions(reg).filter(|mention| !mention.operand.is_debug())
    }

    pub fn defs(&self, reg: impl Into<Reg>) -> impl Iterator<Item = Mention> + Clone {
        self.all_mentions(reg).take_while(|mention| mention.operand.is_def())
    }

    /// Without debug operands.
    pub fn uses(&self, reg: impl Into<Reg>) -> impl Iterator<Item = Mention> + Clone {
        self.mentions(reg).filter(|mention| mention.operand.is_use())
    }

    /// Whether an operand other than a debug operand names it.
    pub fn is_mentioned(&self, reg: impl Into<Reg>) -> bool {
        self.mentions(reg).next().is_some()
    }

    /// The instruction that has all of the register's defs.
    pub fn sole_def(&self, reg: impl Into<Reg>) -> Option<InstId> {
        let mut defs = self.defs(reg).map(|def| def.inst);
        defs.next().filter(|&first| defs.all(|other| other == first))
    }

    /// The register's only use.
    pub fn sole_use(&self, reg: impl Into<Reg>) -> Option<Mention> {
        let mut uses = self.uses(reg);
        uses.next().filter(|_| uses.next().is_none())
    }

    /// The physical registers that any operand names, in no fixed order.
    pub fn mentioned_physical(&self) -> impl Iterator<Item = PhysReg> + Clone + '_ {
        self.physical_heads.iter().filter(|&(_, &head)| head != END).map(|(&reg, _)| reg)
    }

    /// The registers that hold `unit` and that any operand names, in no fixed order.
    pub fn mentioned_holders(&self, unit: RegUnit) -> impl Iterator<Item = PhysReg> + '_ {
        // Whichever list is shorter is searched.
        let by_holder = unit.holders().len() < self.physical_heads.len();
        let holders = unit.holders().iter().copied().take_while(move |_| by_holder);
        let mentioned = self.mentioned_physical().take_while(move |_| !by_holder);
        let holds = move |reg: &PhysReg| reg.units().binary_search(&unit).is_ok();
        holders.filter(|&holder| self.head(holder.into()) != END).chain(mentioned.filter(holds))
    }

    /// Whether `reg` has one value throughout: nothing writes it, and the allocator will not.
    pub fn is_constant(&self, reg: PhysReg) -> bool {
        let is_written = |other: PhysReg| other.overlaps(reg) && self.defs(other).next().is_some();
        let is_allocatable = || {
            let free = reg.units().iter().filter(|&&unit| !self.reserved.contains(unit));
            free.flat_map(|unit| unit.holders()).any(|&holder| self.is_allocatable(holder))
        };
        reg.is_constant() || !is_written(reg) && !is_allocatable() && !self.mentioned_physical().any(is_written)
    }
}

#[derive(Clone)]
pub struct Mentions<'a> {
    function: &'a Function,
    next: u32,
}

impl Iterator for Mentions<'_> {
    type Item = Mention;

    #[inline]
    fn next(&mut self) -> Option<Mention> {
        let place = self.next as usize;
        let &Link { next, inst, .. } = self.function.links.get(place)?;
        self.next = next;
        let Operand::Reg(operand) = self.function.operands[place] else { unreachable!("lists hold registers only") };
        Some(Mention { inst, index: place - self.function.insts[inst].operands.start as usize, operand })
    }
}
