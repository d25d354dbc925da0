//! Whether two instructions may touch the same memory, by their addresses and by the IR behind them.

mod address;
mod offsets;
mod pointers;
mod types;

pub use address::Address;
pub use types::index_bits;

use crate::mir::{FrameIndex, Function, Inst, MemBase, MemOperand, Module};
use crate::target::{GcnFlags, Opcode};
use pointers::{PointerId, Pointers};
use smallvec::SmallVec;

/// With more pairs of memory operands than this, two instructions are taken to overlap.
const MAX_COMPARED_PAIRS: usize = 16;

/// What an offset is counted from. Equal origins are the same place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Unknown,
    Ir(PointerId),
    /// Memory that the back end made, and that an IR pointer may reach.
    Shared(MemBase),
    /// The same, but no IR pointer reaches it.
    Private(MemBase),
}

#[derive(Clone, Copy)]
struct Location {
    origin: Origin,
    offset: i64,
    size: Option<u64>,
}

/// All that [`Aliases`] needs to know of one load or store.
pub struct Access {
    pub address: Option<Address>,
    /// Empty unless the kind of instruction can tell its memory apart from another's.
    family: GcnFlags,
    stores: bool,
    locations: SmallVec<[Location; 1]>,
}

/// Answers for one function. The IR is read only when a question needs it.
pub struct Aliases<'m> {
    pointers: Pointers<'m>,
}

impl<'m> Aliases<'m> {
    pub fn new(module: &'m Module, function: &Function) -> Aliases<'m> {
        Aliases { pointers: Pointers::new(module, module.function_named(function.name())) }
    }

    pub fn access(&mut self, inst: Inst) -> Access {
        let flags = inst.opcode().gcn_flags();
        let copies_to_lds = flags.contains(GcnFlags::VALU) && flags.intersects(GcnFlags::MUBUF | GcnFlags::FLAT);
        let is_plain = !copies_to_lds && inst.opcode() != Opcode::BUNDLE;
        let location = |access: &MemOperand| Location {
            origin: self.origin(inst.function, access),
            offset: access.offset,
            size: access.size(),
        };
        Access {
            address: Address::of(inst),
            family: if is_plain && !inst.has_side_effects() && !inst.has_ordered_access() {
                flags
            } else {
                GcnFlags::empty()
            },
            stores: inst.may_store(),
            locations: inst.memory().iter().map(location).collect(),
        }
    }

    fn origin(&mut self, function: &Function, access: &MemOperand) -> Origin {
        match access.base {
            MemBase::Unknown => Origin::Unknown,
            MemBase::Local(name) => Origin::Ir(self.pointers.named('%', function.text(name), access.address_space)),
            MemBase::Global(name) => Origin::Ir(self.pointers.named('@', function.text(name), access.address_space)),
            MemBase::Constant(text) => self.pointers.typed(function.text(text)).map_or(Origin::Unknown, Origin::Ir),
            MemBase::Frame(object) if !function.header.frame.is_spill_slot(object) => Origin::Shared(access.base),
            MemBase::Stack | MemBase::GwsResource => Origin::Shared(access.base),
            base => Origin::Private(base),
        }
    }

    /// The separate objects that an instruction stays within, if they are all known.
    pub fn objects(&mut self, inst: Inst, access: &Access) -> Option<SmallVec<[Origin; 2]>> {
        let frame = &inst.function.header.frame;
        let is_apart = |object: FrameIndex| !frame[object].is_aliased;
        let mut objects = SmallVec::new();
        for (operand, location) in inst.memory().iter().zip(&access.locations) {
            match location.origin {
                _ if operand.is_volatile() || operand.is_atomic() => return None,
                Origin::Unknown | Origin::Shared(MemBase::GwsResource) => return None,
                Origin::Ir(pointer) => objects.extend(self.pointers.distinct_objects(pointer)?.map(Origin::Ir)),
                // A tail call's arguments overlay the incoming ones.
                _ if frame.has_tail_call || !operand.frame_index().is_none_or(is_apart) => return None,
                origin => objects.push(origin),
            }
        }
        Some(objects)
    }

    /// Whether each has one memory operand, and both are offsets from one defined IR pointer.
    pub fn share_ir_base(&mut self, first: &Access, second: &Access) -> bool {
        let ([first], [second]) = (&first.locations[..], &second.locations[..]) else { return false };
        let (Origin::Ir(first), Origin::Ir(second)) = (first.origin, second.origin) else { return false };
        self.pointers.share_base(first, second)
    }

    /// Whether their order matters: one stores, and they may overlap.
    pub fn conflict(&mut self, first: &Access, second: &Access) -> bool {
        if !(first.stores || second.stores) || are_apart_by_address(first, second) {
            return false;
        }
        let pairs = first.locations.len() * second.locations.len();
        !(1..=MAX_COMPARED_PAIRS).contains(&pairs)
            || first.locations.iter().any(|&ours| second.locations.iter().any(|&theirs| self.overlap(ours, theirs)))
    }

    fn overlap(&mut self, first: Location, second: Location) -> bool {
        let lowest = first.offset.min(second.offset);
        let reach = |location: Location| location.size?.checked_add(location.offset.abs_diff(lowest));
        match (first.origin, second.origin) {
            (Origin::Unknown, _) | (_, Origin::Unknown) => true,
            (ours, theirs) if ours == theirs => {
                first.size.zip(second.size).is_none()
                    || !are_apart((first.offset, first.size), (second.offset, second.size))
            }
            (Origin::Private(_), Origin::Ir(_)) | (Origin::Ir(_), Origin::Private(_)) => false,
            (Origin::Ir(ours), Origin::Ir(theirs)) => {
                !self.pointers.are_disjoint((ours, reach(first)), (theirs, reach(second)))
            }
            _ => true,
        }
    }
}

/// Whether the lower of two spans, each an offset and a size, ends before the other.
fn are_apart(first: (i64, Option<u64>), second: (i64, Option<u64>)) -> bool {
    let lower = if first.0 <= second.0 { first } else { second };
    lower.1.is_some_and(|size| size <= first.0.abs_diff(second.0))
}

/// Whether the kinds of instruction, or offsets from the same registers, rule out an overlap. As in llc, the answer
/// depends on which comes first.
fn are_apart_by_address(first: &Access, second: &Access) -> bool {
    const BUFFER: GcnFlags = GcnFlags::MUBUF.union(GcnFlags::MTBUF);
    const SEGMENT: GcnFlags = GcnFlags::FLAT_GLOBAL.union(GcnFlags::FLAT_SCRATCH);
    let (ours, theirs) = (first.family, second.family);
    let by_offset = || match (&first.address, &first.locations[..], &second.address, &second.locations[..]) {
        (Some(ours), [our_place], Some(theirs), [their_place]) => {
            ours.has_same_bases(theirs) && are_apart((ours.offset, our_place.size), (theirs.offset, their_place.size))
        }
        _ => false,
    };
    let both = |family: GcnFlags| ours.intersects(family) && theirs.intersects(family);
    if theirs.is_empty() {
        false
    } else if both(GcnFlags::DS) || both(BUFFER) || both(GcnFlags::SMRD) {
        by_offset()
    } else if both(GcnFlags::FLAT) {
        (ours | theirs).contains(SEGMENT) || by_offset()
    } else if ours.contains(GcnFlags::DS) {
        !theirs.contains(GcnFlags::FLAT) || theirs.intersects(SEGMENT)
    } else if ours.intersects(BUFFER | GcnFlags::SMRD) && theirs.contains(GcnFlags::FLAT) {
        theirs.contains(GcnFlags::FLAT_SCRATCH)
    } else {
        ours.intersects(BUFFER | GcnFlags::SMRD) && !theirs.intersects(BUFFER | GcnFlags::SMRD)
    }
}
