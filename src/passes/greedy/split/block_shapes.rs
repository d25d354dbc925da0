//! Where the copies go within one block, given which pieces enter and leave it and where their registers are taken.

use super::editor::Editor;
use super::uses::UseBlock;
use crate::analysis::Slot;
use crate::mir::BlockId;

/// The piece that holds the value at one end of a block.
#[derive(Clone, Copy)]
pub struct Border {
    pub piece: usize,
    /// For an entering piece, where its register is first taken. For a leaving one, until when it is.
    pub obstacle: Option<Slot>,
}

impl Editor<'_, '_> {
    /// Gives the accesses of one block a piece of their own.
    pub fn isolate(&mut self, stretch: &UseBlock) {
        let (piece, last_slot) = (self.open(), self.last_slot(stretch.block));
        let start = self.enter_before(piece, stretch.first.min(last_slot));
        let end = self.leave_after_accesses(piece, stretch, stretch.live_out && stretch.last >= last_slot);
        self.owners.give(start, end, piece);
    }

    /// Copies back after the last access or, if that is too late in the block, beside it.
    fn leave_after_accesses(&mut self, piece: usize, stretch: &UseBlock, is_too_late: bool) -> Slot {
        if !is_too_late {
            return self.leave_after(stretch.last);
        }
        let end = self.leave_before(self.last_slot(stretch.block));
        self.overlap(piece, end, stretch.last);
        end
    }

    /// For a block that the value is live into and out of. An end without a piece belongs to the remainder.
    pub fn split_crossed_block(&mut self, block: BlockId, entry: Option<Border>, exit: Option<Border>) {
        let (entry, exit) = match (entry, exit) {
            (Some(entry), Some(exit)) => (entry, exit),
            (Some(entry), None) => return self.leave_at_top(entry.piece, block),
            (None, Some(exit)) => {
                self.enter_at_end(exit.piece, block);
                return;
            }
            (None, None) => return,
        };
        let (start, end) = self.state.liveness.slots.bounds(block);
        let (handed_over, taken_over) = match (entry.obstacle, exit.obstacle) {
            // Neither register is free in the middle, so the remainder bridges it.
            (Some(first), Some(last)) if entry.piece == exit.piece || first.base() <= last.dead() => {
                let taken_over = self.enter_after(exit.piece, last);
                (self.leave_before(first), taken_over)
            }
            _ if entry.piece == exit.piece => (end, end),
            (Some(first), _) if first < self.last_slot(block) => [self.enter_before(exit.piece, first); 2].into(),
            _ => (self.enter_at_end(exit.piece, block), end),
        };
        self.owners.give(taken_over, end, exit.piece);
        self.owners.give(start, handed_over, entry.piece);
    }

    /// For a block with accesses that a piece enters and none leaves.
    pub fn split_entered_block(&mut self, stretch: &UseBlock, Border { piece, obstacle }: Border) {
        let start = self.state.liveness.slots.start(stretch.block);
        let is_late = stretch.last >= self.last_slot(stretch.block);
        let end = match obstacle.filter(|&obstacle| obstacle <= stretch.last.dead()) {
            early if !stretch.live_out && early.is_none_or(|obstacle| obstacle >= stretch.last) => stretch.last,
            None => self.leave_after_accesses(piece, stretch, is_late),
            // The accesses from the obstacle on get a local piece, which can take another register.
            Some(obstacle) => {
                let (local, is_too_late) = (self.open(), stretch.live_out && is_late);
                let local_end = self.leave_after_accesses(local, stretch, is_too_late);
                let local_start =
                    self.enter_before(local, if is_too_late { obstacle.min(local_end) } else { obstacle });
                self.owners.give(local_start, local_end, local);
                local_start
            }
        };
        self.owners.give(start, end, piece);
    }

    /// For a block with accesses that a piece leaves and none enters.
    pub fn split_left_block(&mut self, stretch: &UseBlock, Border { piece, obstacle }: Border) {
        let start = match obstacle.filter(|&obstacle| obstacle >= stretch.first.base()) {
            late if !stretch.live_in && late.is_none_or(|obstacle| obstacle <= stretch.first) => stretch.first,
            None => self.enter_before(piece, stretch.first.min(self.last_slot(stretch.block))),
            // The accesses up to the obstacle's end get a local piece.
            Some(obstacle) => {
                let start = self.enter_after(piece, obstacle);
                let local = self.open();
                let local_start = self.enter_before(local, start.min(stretch.first));
                self.owners.give(local_start, start, local);
                start
            }
        };
        self.owners.give(start, self.state.liveness.slots.end(stretch.block), piece);
    }
}
