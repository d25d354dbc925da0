//! Decides on which edges a value should be in a register.
//!
//! Edges that share a block's entry or exit must agree, and form a junction. Each junction is pulled towards register
//! or stack by the blocks at it, and towards its neighbours by the blocks between them, until nothing changes.

use crate::analysis::{Frequencies, Frequency, Partition};
use crate::mir::{BlockId, Function};
use smallvec::SmallVec;
use std::rc::Rc;

/// What one end of a block would like.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wish {
    Nothing,
    Register,
    Stack,
    /// The register is taken there.
    MustSpill,
}

#[derive(Clone, Copy)]
pub struct Wishes {
    pub block: BlockId,
    pub entry: Wish,
    pub exit: Wish,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Leaning {
    #[default]
    Undecided,
    Register,
    Stack,
}

#[derive(Clone, Default)]
struct Junction {
    blocks: SmallVec<[BlockId; 4]>,
    is_active: bool,
    is_pending: bool,
    leaning: Leaning,
    for_register: Frequency,
    for_stack: Frequency,
    links: SmallVec<[(usize, Frequency); 4]>,
}

pub struct Placement {
    /// Each block's entry, then its exit.
    junction_of: Vec<usize>,
    junctions: Vec<Junction>,
    frequencies: Rc<Frequencies>,
    /// The margin by which one side must win, so that near ties settle.
    margin: Frequency,
    active: Vec<usize>,
    pending: Vec<usize>,
    /// Those that turned to the register in the last step.
    pub gained: Vec<usize>,
}

impl Placement {
    /// Junctions of more blocks come from large switches, and lean to the stack so as to keep regions small.
    const HUGE: usize = 100;

    pub fn new(function: &Function, frequencies: Rc<Frequencies>) -> Placement {
        let mut ends = Partition::new(2 * function.block_count());
        for block in function.blocks() {
            let successors = function.block(block).successors().iter();
            successors.for_each(|successor| ends.join(2 * block.index() + 1, 2 * successor.index()));
        }
        let components = ends.into_components();
        let mut junctions = vec![Junction::default(); components.count];
        for (end, &junction) in components.of_member.iter().enumerate() {
            let (blocks, block) = (&mut junctions[junction].blocks, BlockId::new(end / 2));
            blocks.extend((blocks.last() != Some(&block)).then_some(block));
        }
        let margin = Frequency(((frequencies.entry().0 + (1 << 12)) >> 13).max(1));
        let (active, pending, gained) = Default::default();
        Placement { junction_of: components.of_member, junctions, frequencies, margin, active, pending, gained }
    }

    pub fn entry(&self, block: BlockId) -> usize {
        self.junction_of[2 * block.index()]
    }

    pub fn exit(&self, block: BlockId) -> usize {
        self.junction_of[2 * block.index() + 1]
    }

    pub fn blocks_at(&self, junction: usize) -> &[BlockId] {
        &self.junctions[junction].blocks
    }

    /// For the block's entry and exit.
    pub fn ends_in_register(&self, block: BlockId) -> [bool; 2] {
        [self.entry(block), self.exit(block)].map(|end| self.is_in_register(end))
    }

    fn is_in_register(&self, junction: usize) -> bool {
        self.junctions[junction].leaning == Leaning::Register
    }

    pub fn junctions_in_register(&self) -> impl Iterator<Item = usize> + '_ {
        self.active.iter().copied().filter(|&junction| self.is_in_register(junction))
    }

    pub fn reset(&mut self) {
        self.pending.clear();
        for index in self.active.drain(..) {
            let junction = &mut self.junctions[index];
            (junction.is_active, junction.is_pending, junction.leaning) = (false, false, Leaning::Undecided);
        }
    }

    fn touch(&mut self, index: usize) -> &mut Junction {
        let junction = &mut self.junctions[index];
        if !std::mem::replace(&mut junction.is_pending, true) {
            self.pending.push(index);
        }
        if !std::mem::replace(&mut junction.is_active, true) {
            self.active.push(index);
            let reluctance = if junction.blocks.len() > Self::HUGE { self.frequencies.entry().0 >> 4 } else { 0 };
            (junction.for_register, junction.for_stack) = (Frequency::ZERO, Frequency(reluctance));
            junction.links.clear();
        }
        junction
    }

    pub fn add_wishes(&mut self, Wishes { block, entry, exit }: Wishes) {
        let frequency = self.frequencies[block];
        for (junction, wish) in [(self.entry(block), entry), (self.exit(block), exit)] {
            match wish {
                Wish::Nothing => {}
                Wish::Register => self.touch(junction).for_register += frequency,
                Wish::Stack => self.touch(junction).for_stack += frequency,
                Wish::MustSpill => self.touch(junction).for_stack = Frequency::MAX,
            }
        }
    }

    /// Records a block that costs a copy if its ends disagree.
    pub fn add_link(&mut self, block: BlockId) {
        let (entry, exit, frequency) = (self.entry(block), self.exit(block), self.frequencies[block]);
        for (from, to) in [(entry, exit), (exit, entry)].into_iter().filter(|_| entry != exit) {
            let links = &mut self.touch(from).links;
            match links.iter_mut().find(|(known, _)| *known == to) {
                Some((_, sum)) => *sum += frequency,
                None => links.push((to, frequency)),
            }
        }
    }

    /// Lets each junction follow its own wishes, before there are links. Returns whether any wants the register.
    pub fn seed(&mut self) -> bool {
        self.gained.clear();
        self.active.sort_unstable();
        for position in 0..self.active.len() {
            self.update(self.active[position]);
        }
        !self.gained.is_empty()
    }

    /// Spreads changes until they die down, or for a bounded time if they do not.
    pub fn settle(&mut self) {
        self.gained.clear();
        for _ in 0..10 * self.junctions.len() {
            let Some(index) = self.pending.pop() else { return };
            self.junctions[index].is_pending = false;
            self.update(index);
        }
    }

    fn update(&mut self, index: usize) {
        let junction = &self.junctions[index];
        let (mut for_register, mut for_stack) = (junction.for_register, junction.for_stack);
        for &(neighbour, frequency) in &junction.links {
            match self.junctions[neighbour].leaning {
                Leaning::Register => for_register += frequency,
                Leaning::Stack => for_stack += frequency,
                Leaning::Undecided => {}
            }
        }
        let leaning = match () {
            _ if for_stack >= for_register + self.margin => Leaning::Stack,
            _ if for_register >= for_stack + self.margin => Leaning::Register,
            _ => Leaning::Undecided,
        };
        let was_in_register = self.is_in_register(index);
        self.junctions[index].leaning = leaning;
        if was_in_register == self.is_in_register(index) {
            return;
        }
        self.gained.extend((!was_in_register).then_some(index));
        for position in 0..self.junctions[index].links.len() {
            let neighbour = self.junctions[index].links[position].0;
            if self.junctions[neighbour].leaning != leaning {
                self.touch(neighbour);
            }
        }
    }
}
