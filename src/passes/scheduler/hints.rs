//! The edges that a programmer asks for with `SCHED_BARRIER`, `SCHED_GROUP_BARRIER` and `IGLP_OPT`.

use super::graph::{Graph, Kind, Node};
use super::pipelines::{Filling, Step};
use crate::mir::{Function, Inst};
use crate::target::{GcnFlags, Opcode};
use std::cmp::Reverse;
use std::collections::BTreeMap;

bitflags::bitflags! {
    /// The bits of a hint's mask.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Sorts: u32 {
        const ALU = 1;
        const VALU = 1 << 1;
        const SALU = 1 << 2;
        const MATRIX = 1 << 3;
        const VMEM = 1 << 4;
        const VMEM_READ = 1 << 5;
        const VMEM_WRITE = 1 << 6;
        const DS = 1 << 7;
        const DS_READ = 1 << 8;
        const DS_WRITE = 1 << 9;
        const TRANS = 1 << 10;
    }
}

impl Sorts {
    /// Each general sort with the narrower ones that it stands for.
    const FAMILIES: [(Sorts, Sorts); 3] = [
        (Sorts::ALU, Sorts::VALU.union(Sorts::SALU).union(Sorts::MATRIX).union(Sorts::TRANS)),
        (Sorts::VMEM, Sorts::VMEM_READ.union(Sorts::VMEM_WRITE)),
        (Sorts::DS, Sorts::DS_READ.union(Sorts::DS_WRITE)),
    ];

    fn in_mask(hint: Inst) -> Sorts {
        Sorts::from_bits_truncate(hint.imm(0).unwrap_or(0) as u32)
    }

    fn of(inst: Inst) -> Sorts {
        use GcnFlags as G;
        let is = |flags| inst.opcode().is(flags) && !inst.is_meta();
        let is_move = matches!(inst.opcode(), Opcode::V_ACCVGPR_WRITE_B32_e64 | Opcode::V_ACCVGPR_READ_B32_e64);
        let is_matrix = is(G::MAI | G::WMMA | G::SWMMAC) && !is_move;
        let is_vmem = is(G::MUBUF | G::MTBUF | G::MIMG | G::VIMAGE | G::VSAMPLE | G::FLAT);
        let computes = !inst.may_load() && !inst.may_store();
        let memberships = [
            (Sorts::ALU, computes && (is_matrix || is(G::VALU | G::SALU | G::TRANS))),
            (Sorts::VALU, computes && is(G::VALU) && !is_matrix && !is(G::TRANS)),
            (Sorts::SALU, is(G::SALU)),
            (Sorts::MATRIX, is_matrix),
            (Sorts::VMEM, is_vmem),
            (Sorts::VMEM_READ, is_vmem && inst.may_load()),
            (Sorts::VMEM_WRITE, is_vmem && inst.may_store()),
            (Sorts::DS, is(G::DS)),
            (Sorts::DS_READ, is(G::DS) && inst.may_load()),
            (Sorts::DS_WRITE, is(G::DS) && inst.may_store()),
            (Sorts::TRANS, is(G::TRANS)),
        ];
        memberships.into_iter().filter(|pair| pair.1).map(|pair| pair.0).collect()
    }

    /// A bundle counts if all its members do.
    fn include(self, inst: Inst) -> bool {
        inst.bundle()
            .filter(|member| member.opcode() != Opcode::BUNDLE)
            .all(|member| Sorts::of(member).intersects(self))
    }

    /// The sorts that may not pass a barrier which lets these pass.
    fn held_back(self) -> Sorts {
        let passing = Sorts::FAMILIES.into_iter().fold(self, |passing, (general, narrow)| match () {
            () if self.contains(general) => passing | narrow,
            () if self.intersects(narrow) => passing | general,
            () => passing,
        });
        !passing
    }
}

/// Whether the instruction asks for a pipeline, which leaves no say to other heuristics.
pub fn is_pipeline(inst: Inst) -> bool {
    matches!(inst.opcode(), Opcode::SCHED_GROUP_BARRIER | Opcode::IGLP_OPT)
}

pub fn is_unsupported(inst: Inst) -> bool {
    inst.opcode() == Opcode::IGLP_OPT && filler(inst).is_none()
}

/// What an `IGLP_OPT` puts after each matrix instruction, and how many.
fn filler(request: Inst) -> Option<(Sorts, i64)> {
    match request.imm(0)? {
        0 => Some((Sorts::DS, 2)),
        3 => Some((Sorts::TRANS, 1)),
        _ => None,
    }
}

pub fn apply(function: &Function, graph: &mut Graph) {
    let inst = |graph: &Graph, node: Node| function.inst(graph.insts[node as usize]);
    // They are filled in the order of llc's hash table.
    let key = |name: i64| (Reverse(name.wrapping_mul(37) & 63), name);
    let mut pipelines = BTreeMap::<_, Vec<Step>>::new();
    let mut is_last_hint = true;
    for node in graph.nodes().rev() {
        let hint = inst(graph, node);
        let step = |hint, (sorts, room)| Step { hint, sorts, room, members: Vec::new() };
        match hint.opcode() {
            Opcode::SCHED_BARRIER => {
                hold_back(function, graph, node, (0..node).rev());
                hold_back(function, graph, node, node + 1..graph.exit());
            }
            Opcode::SCHED_GROUP_BARRIER => {
                let step = step(Some(node), (Sorts::in_mask(hint), hint.imm(1).unwrap_or(0)));
                pipelines.entry(key(hint.imm(2).unwrap_or(0))).or_default().push(step);
            }
            Opcode::IGLP_OPT if is_last_hint => {
                let matrices = graph.nodes().filter(|&node| Sorts::of(inst(graph, node)).contains(Sorts::MATRIX));
                let pair = filler(hint).into_iter().flat_map(|filler| [filler, (Sorts::MATRIX, 1)]);
                let steps = pair.cycle().take(6 * matrices.count()).map(|contents| step(None, contents));
                pipelines.entry(key(0)).or_default().extend(steps);
            }
            _ => continue,
        }
        is_last_hint = false;
    }
    let mut trial_edges = Vec::new();
    for steps in pipelines.values_mut() {
        steps.reverse();
        let mut filling = Filling::new(graph, steps);
        for node in graph.nodes() {
            let inst = inst(graph, node);
            let takes = |step: &Step| step.hint.is_none_or(|hint| node < hint) && step.sorts.include(inst);
            filling.assign(graph, node, takes, &mut trial_edges);
        }
    }
    trial_edges.into_iter().for_each(|(from, to)| graph.disconnect(from, to, Kind::Artificial));
    for step in pipelines.values().flatten() {
        step.order_before(graph, step.hint.into_iter());
    }
    for steps in pipelines.values() {
        for (position, step) in steps.iter().enumerate().filter(|(_, step)| !step.members.is_empty()) {
            let later = steps[position + 1..].iter().flat_map(|later| later.hint.iter().chain(&later.members));
            step.order_before(graph, later.copied());
        }
    }
}

/// Keeps the nodes on one side of a barrier there, nearest first. Beyond another barrier that is as strict, and that
/// is already in order with this one, they need no edge.
fn hold_back(function: &Function, graph: &mut Graph, barrier: Node, outward: impl Iterator<Item = Node>) {
    let held = Sorts::in_mask(function.inst(graph.insts[barrier as usize])).held_back();
    let mut holds_any = false;
    for node in outward {
        let inst = function.inst(graph.insts[node as usize]);
        if held.include(inst) {
            holds_any |= graph.require(node.min(barrier), node.max(barrier), Kind::Artificial);
        } else if holds_any && inst.opcode() == Opcode::SCHED_BARRIER && Sorts::in_mask(inst).held_back().contains(held)
        {
            return;
        }
    }
}
