//! The end of a split: hands each operand to its piece, and works out the pieces' live ranges from the parent's.

use super::editor::{Editor, Holding, Mode, REMAINDER};
use crate::analysis::{LiveRange, Segment, Slot, ValueId, access_slot, undefining_slots};
use crate::mir::{BlockId, Mention, Reg, RegFlags, VirtReg};
use crate::passes::greedy::State;
use crate::target::LaneMask;

/// What is known at the ends of blocks of a piece's values that have several defs.
#[derive(Clone, Default)]
struct Crossings {
    leaving: Vec<(BlockId, Option<ValueId>)>,
    entering: Vec<(BlockId, Option<Slot>)>,
}

/// Up to where some lanes of a piece must be live.
type Reads = Vec<(Slot, LaneMask)>;

/// A piece may live on after a `dead` def of a part: other lanes pass it, or it reaches a read that was undefined.
fn revive_defs(state: &mut State, reg: VirtReg, range: &LiveRange) {
    let lives_on = |def: &Mention| range.is_live_at(state.liveness.slots.of(def.inst).dead());
    for def in state.function.defs(reg).filter(|def| def.operand.is_dead()).filter(lives_on).collect::<Vec<_>>() {
        state.function.set_flags(def.inst, def.index, RegFlags::DEAD, false);
    }
}

impl Editor<'_, '_> {
    /// Returns each new register with the number of its piece. A piece that fell apart has several.
    pub fn finish(mut self) -> Vec<(VirtReg, usize)> {
        self.keep_original_defs();
        if self.mode != Mode::Disjoint {
            self.merge_back_copies();
        }
        let is_complete = self.share_out_segments();
        let reads = self.rewrite_operands();
        if !is_complete {
            reads.into_iter().enumerate().for_each(|(piece, reads)| self.extend_to_reads(piece, &reads));
            self.extend_to_phis();
        }
        let Editor { state, edit, pieces, .. } = self;
        let mut dead = Vec::new();
        for (piece, interval) in pieces.into_iter().enumerate() {
            let unread = interval.main.segments.iter().filter(|segment| segment.end == segment.start.dead());
            dead.extend(unread.filter(|_| !is_complete).filter_map(|def| state.mark_dead(edit.nth(piece), def.start)));
            if interval.has_subranges() {
                revive_defs(state, edit.nth(piece), &interval.main);
            }
            state.liveness.intervals.put(edit.nth(piece), interval);
        }
        state.delete_dead(&mut dead, &[]);
        let mut regs: Vec<(VirtReg, usize)> = edit.new_regs(state).into_iter().zip(0..).collect();
        for piece in 0..regs.len() {
            let reg = regs[piece].0;
            state.liveness.intervals[reg].remove_empty_subranges();
            state.liveness.intervals[reg].main.renumber_values();
            for component in state.liveness.split_components(state.function, reg) {
                state.allocation.assignment.set_original(component, state.original(reg));
                regs.push((component, piece));
            }
        }
        edit.finish(state, &[edit.parent]);
        regs
    }

    fn keep_original_defs(&mut self) {
        for (value, def) in self.parent.main.values().collect::<Vec<_>>() {
            let is_defined = |range: &LiveRange| range.value_at(def).is_some_and(|value| range.def(value) == def);
            let defined = self.parent.subranges.iter().filter(|subrange| is_defined(&subrange.range));
            let lanes = defined.fold(LaneMask::NONE, |lanes, subrange| lanes | subrange.lanes);
            self.define(self.owners.at(def), value, def, lanes);
        }
        // A value that is recomputed may no longer be needed everywhere, nor those that meet in it.
        let mut is_doubtful = self.is_recomputed.clone();
        let mut pending: Vec<_> = self.parent.main.values().filter(|(value, _)| is_doubtful[value.index()]).collect();
        while let Some((value, def)) = pending.pop() {
            (0..self.pieces.len()).for_each(|piece| self.work_out_from_reads(piece, value));
            let (slots, range) = (&self.state.liveness.slots, &self.parent.main);
            let predecessors = self.state.function.block(slots.block_at(def)).predecessors().iter();
            let sources =
                predecessors.filter(|_| def.is_base()).filter_map(|&block| range.value_before(slots.end(block)));
            let news = sources.filter(|source| !std::mem::replace(&mut is_doubtful[source.index()], true));
            pending.extend(news.map(|source| (source, range.def(source))));
        }
    }

    /// Gives each part of the parent's range to its owner. Returns whether that leaves nothing to work out from reads.
    fn share_out_segments(&mut self) -> bool {
        if self.parent.has_subranges() {
            return false;
        }
        let owners: Vec<_> = self.owners.0.iter().map(|(&start, &(end, piece))| (start, end, piece)).collect();
        let mut owners = owners.into_iter().peekable();
        let (mut crossings, mut is_complete) = (vec![Crossings::default(); self.pieces.len()], true);
        for position in 0..self.parent.main.segments.len() {
            let Segment { mut start, end: segment_end, value } = self.parent.main.segments[position];
            while start < segment_end {
                while owners.next_if(|&(_, end, _)| end <= start).is_some() {}
                let (end, piece) = match owners.peek() {
                    Some(&(first, end, piece)) if first <= start => (end.min(segment_end), piece),
                    Some(&(first, ..)) => (first.min(segment_end), REMAINDER),
                    None => (segment_end, REMAINDER),
                };
                match self.holdings.get(&(piece, value)) {
                    Some(&Holding::Once(value)) => {
                        self.pieces[piece].main.add_segment(Segment { start, end, value });
                    }
                    Some(Holding::AsRead) => is_complete = false,
                    _ => self.note_crossings(piece, Segment { start, end, value }, &mut crossings[piece]),
                }
                start = end;
            }
        }
        for (interval, crossings) in self.pieces.iter_mut().zip(crossings).filter(|pair| !pair.1.entering.is_empty()) {
            let (extender, flow, _) = self.state.liveness.extending(self.state.function);
            crossings.leaving.into_iter().for_each(|(block, value)| extender.set_live_out(block, value));
            crossings.entering.into_iter().for_each(|(block, until)| extender.add_live_in(block, until));
            extender.resolve(flow, &mut interval.main);
        }
        is_complete
    }

    /// Extends the def at the start of `span` within its block, and notes the other blocks that the span covers.
    fn note_crossings(&mut self, piece: usize, span: Segment, crossings: &mut Crossings) {
        let (slots, mut from) = (&self.state.liveness.slots, span.start);
        while from < span.end {
            let block = slots.block_at(from);
            let (block_start, block_end) = slots.bounds(block);
            let mut value = None;
            if from != block_start || from == self.parent.main.def(span.value) {
                value = self.pieces[piece].main.extend_in_block(block_start, block_end.min(span.end));
            } else {
                crossings.entering.push((block, Some(span.end).filter(|&end| end < block_end)));
            }
            if block_end <= span.end {
                crossings.leaving.push((block, value));
            }
            from = block_end;
        }
    }

    /// Returns the reads of each piece.
    fn rewrite_operands(&mut self) -> Vec<Reads> {
        let mut reads = vec![Reads::new(); self.pieces.len()];
        let (function, slots) = (&mut *self.state.function, &self.state.liveness.slots);
        for mention in function.all_mentions(self.edit.parent).collect::<Vec<_>>() {
            let operand = mention.operand;
            let Some(base) = slots.find(mention.inst) else {
                function.set_reg(mention.inst, mention.index, Reg::NONE);
                continue;
            };
            let piece = self.owners.at(match operand.is_def() || operand.is_undef() {
                true => base.def(operand.is_early_clobber()),
                false => base,
            });
            function.set_reg(mention.inst, mention.index, self.edit.nth(piece));
            let slot = access_slot(function, slots, mention);
            let continues_value = || {
                (operand.sub.is_some() || operand.is_early_clobber())
                    && !self.parent.has_subranges()
                    && self.parent.main.segment_before(slot).is_some()
            };
            if !operand.is_undef() && (operand.is_use() || continues_value()) {
                reads[piece].push((slot, operand.sub.lanes()));
            }
        }
        reads
    }

    fn extend_to_reads(&mut self, piece: usize, reads: &Reads) {
        let (function, liveness) = (&*self.state.function, &mut self.state.liveness);
        let (reg, interval) = (self.edit.nth(piece), &mut self.pieces[piece]);
        let of_lanes = |wanted: LaneMask| -> Vec<Slot> {
            reads.iter().filter(|(_, lanes)| lanes.overlaps(wanted)).map(|&(slot, _)| slot).collect()
        };
        if !self.parent.has_subranges() {
            return liveness.extend(function, &mut interval.main, &of_lanes(LaneMask::ALL), &[]);
        }
        interval.remove_empty_subranges();
        for subrange in &mut interval.subranges {
            let undefs = undefining_slots(function, &liveness.slots, reg, subrange.lanes);
            liveness.extend(function, &mut subrange.range, &of_lanes(subrange.lanes), &undefs);
        }
        let (extender, flow, _) = liveness.extending(function);
        extender.compute_main_range(flow, reg, interval);
    }

    /// Where values of the parent meet, the piece that holds the result needs them at the end of each predecessor.
    fn extend_to_phis(&mut self) {
        let (function, liveness) = (&*self.state.function, &mut self.state.liveness);
        let subranges = self.parent.subranges.iter().map(|subrange| (Some(subrange.lanes), &subrange.range));
        for (lanes, parent) in std::iter::once((None, &self.parent.main)).chain(subranges) {
            for (_, def) in parent.values().filter(|(_, def)| def.is_base()) {
                let piece = self.owners.at(def);
                let interval = &mut self.pieces[piece];
                let range = match lanes {
                    Some(lanes) => {
                        interval.subranges.iter_mut().find(|ours| ours.lanes == lanes).map(|ours| &mut ours.range)
                    }
                    None => Some(&mut interval.main),
                };
                let Some((segment, range)) = range.and_then(|range| Some((range.segment_at(def)?, range))) else {
                    continue;
                };
                if segment.end == def.dead() {
                    range.remove_value(segment.value);
                    continue;
                }
                let slots = &liveness.slots;
                let exits = function.block(slots.block_at(def)).predecessors().iter().map(|&block| slots.end(block));
                let exits: Vec<_> = exits.filter(|&exit| parent.segment_before(exit).is_some()).collect();
                let undefs = lanes.map(|lanes| undefining_slots(function, slots, self.edit.nth(piece), lanes));
                liveness.extend(function, range, &exits, &undefs.unwrap_or_default());
            }
        }
    }
}
