//! `rewrite-partial-reg-uses`: a tuple that is only ever named in parts becomes the narrowest one that holds them.

use super::{Context, Pass};
use crate::analysis::{LiveInterval, Liveness};
use crate::diagnostic::Diagnostic;
use crate::mir::{Function, Mention, RegFlags, VirtReg};
use crate::target::{RegClass, SubIndex};
use smallvec::SmallVec;

pub const PASS: Pass = Pass {
    aliases: &["amdgpu-rewrite-partial-reg-uses"],
    ..Pass::new("rewrite-partial-reg-uses", "Narrows tuples of which only some parts are used", run)
};

fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let is_kept = context.analyses.kept_liveness(function).is_some();
    let mut liveness = is_kept.then(|| context.analyses.take_liveness(function));
    for old in function.virt_regs() {
        let Some(narrowing) = Narrowing::find(function, old) else { continue };
        let new = narrowing.apply(function, old);
        if let Some(liveness) = &mut liveness {
            narrowing.move_interval(function, liveness, old, new);
        }
        context.journal.count("tuples narrowed");
        if let Some(first) = function.mentions(new).next() {
            context.journal.explain(function, first.inst, || {
                let parts: Vec<_> = narrowing.parts.iter().map(|(old, _)| old.name()).collect();
                let (name, class) = (function.spelling(old), narrowing.class.name());
                format!("{name} is only used as {}, and becomes {new:?}:{class}", parts.join(", "))
            });
        }
    }
    if let Some(liveness) = liveness {
        context.analyses.keep_liveness(function, liveness);
    }
    Ok(())
}

struct Narrowing {
    class: RegClass,
    /// Each part in use, and what it is in the new register.
    parts: SmallVec<[(SubIndex, SubIndex); 8]>,
}

impl Narrowing {
    fn find(function: &Function, reg: VirtReg) -> Option<Narrowing> {
        let mut used = SmallVec::<[SubIndex; 8]>::new();
        for Mention { operand, .. } in function.mentions(reg) {
            if operand.sub.is_none() {
                return None;
            }
            if !used.contains(&operand.sub) {
                used.push(operand.sub);
            }
        }
        used.sort_unstable_by_key(|part| (part.offset_bits(), part.size_bits()));
        let (start, old_class) = (used.first()?.offset_bits(), function.class(reg));
        let cover = used.iter().copied().find(|cover| used.iter().all(|part| cover.lanes().contains(part.lanes())));
        let shift = if cover.is_some() { start } else { aligned_shift(old_class, &used)? };
        let shifted = |part: SubIndex| match cover {
            Some(cover) if cover == part => Some((part, SubIndex::NONE)),
            _ => Some((part, SubIndex::with_extent(part.offset_bits() - shift, part.size_bits())?)),
        };
        let parts: SmallVec<_> = used.iter().copied().map(shifted).collect::<Option<_>>()?;
        let class = narrowest_class(old_class, &parts)?;
        (class != old_class || shift != 0).then_some(Narrowing { class, parts })
    }

    fn apply(&self, function: &mut Function, old: VirtReg) -> VirtReg {
        let new = function.new_virt_reg_like(old);
        function.set_class(new, self.class);
        for Mention { inst, index, operand } in function.all_mentions(old).collect::<Vec<_>>() {
            let sub = self.parts.iter().find(|part| part.0 == operand.sub).map_or(SubIndex::NONE, |part| part.1);
            function.set_reg(inst, index, new);
            function.set_sub(inst, index, sub);
            if sub.is_none() && operand.is_def() {
                function.set_flags(inst, index, RegFlags::UNDEF, false);
            }
        }
        new
    }

    /// The ranges carry over if each subrange is one of the parts.
    fn move_interval(&self, function: &mut Function, liveness: &mut Liveness, old: VirtReg, new: VirtReg) {
        let LiveInterval { main, subranges, weight } = liveness.intervals.take(old);
        let mut interval = LiveInterval { main, subranges: Vec::new(), weight };
        for subrange in subranges {
            match self.parts.iter().find(|part| part.0.lanes() == subrange.lanes) {
                Some((_, part)) if part.is_none() => interval.main = subrange.range,
                Some((_, part)) => _ = interval.add_subrange(part.lanes(), subrange.range),
                None => {
                    liveness.recompute(function, new);
                    return;
                }
            }
        }
        liveness.intervals.put(new, interval);
    }
}

/// How far down the sorted parts can move, in bits, so that the first of the most strictly aligned stays aligned.
fn aligned_shift(class: RegClass, parts: &[SubIndex]) -> Option<u32> {
    let alignment = |part: &SubIndex| part.size_bits().min(if class.is_sgpr() { 128 } else { 32 });
    let strictest = parts.iter().min_by_key(|part| std::cmp::Reverse(alignment(part)))?;
    let distance = strictest.offset_bits() - parts[0].offset_bits();
    strictest.offset_bits().checked_sub(distance.next_multiple_of(alignment(strictest)))
}

/// The largest of the narrowest classes that is aligned like `old` and has each part in the class that it had.
fn narrowest_class(old: RegClass, parts: &[(SubIndex, SubIndex)]) -> Option<RegClass> {
    let needs: SmallVec<[_; 8]> =
        parts.iter().map(|&(from, to)| Some((to, old.part_class(from)?))).collect::<Option<_>>()?;
    let is_aligned = |class: &RegClass| class.tuple_alignment().is_multiple_of(old.tuple_alignment().max(1));
    let candidates =
        RegClass::all().filter(|class| needs.iter().all(|&(part, holder)| class.has_part_in(part, holder)));
    candidates.filter(|class| class.is_allocatable() && is_aligned(class)).min_by_key(|class| class.size_bits())
}
