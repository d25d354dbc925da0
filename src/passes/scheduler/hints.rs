//! The edges that a programmer asks for with `SCHED_BARRIER` and `SCHED_GROUP_BARRIER`.

use super::graph::{Graph, Kind, Node};
use crate::mir::{Function, Inst};
use crate::target::{GcnFlags, Opcode};
use std::collections::BTreeMap;

bitflags::bitflags! {
    /// The bits of a hint's mask.
    #[derive(Clone, Copy, PartialEq, Eq)]
    struct Sorts: u32 {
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

/// One step of a pipeline: some instructions that come after those of the step before.
struct Step {
    hint: Node,
    sorts: Sorts,
    room: i64,
    /// The hint first.
    members: Vec<Node>,
}

pub fn apply(function: &Function, graph: &mut Graph) {
    let inst = |graph: &Graph, node: Node| function.inst(graph.insts[node as usize]);
    let mut pipelines = BTreeMap::<_, Vec<Step>>::new();
    for hint in graph.nodes().rev() {
        let view = inst(graph, hint);
        if view.opcode() == Opcode::SCHED_GROUP_BARRIER {
            let step = Step { hint, sorts: Sorts::in_mask(view), room: view.imm(1).unwrap_or(0), members: vec![hint] };
            pipelines.entry(view.imm(2)).or_default().push(step);
        } else if view.opcode() == Opcode::SCHED_BARRIER {
            let held = Sorts::in_mask(view).held_back();
            for node in graph.nodes() {
                if held.include(inst(graph, node)) {
                    graph.require(node.min(hint), node.max(hint), Kind::Artificial);
                }
            }
        }
    }
    for steps in pipelines.values_mut() {
        for node in graph.nodes().rev() {
            place(graph, steps, node, inst(graph, node));
        }
    }
}

/// Gives a node to the step with room where the fewest of its edges would close a cycle. `steps` are last first.
fn place(graph: &mut Graph, steps: &mut [Step], node: Node, inst: Inst) {
    let mut best: Option<(usize, usize)> = None;
    for (position, step) in steps.iter().enumerate() {
        if step.hint > node && step.members.len() as i64 <= step.room && step.sorts.include(inst) {
            let misses = edges(steps, position, node).filter(|&(from, to)| graph.reaches(to, from)).count();
            best = best.filter(|best| best.0 <= misses).or(Some((misses, position)));
            if misses == 0 {
                break;
            }
        }
    }
    let Some((_, position)) = best else { return };
    for (from, to) in edges(steps, position, node) {
        if !graph.reaches(from, to) {
            graph.require(from, to, Kind::Artificial);
        }
    }
    steps[position].members.push(node);
}

/// The edges that put a node of one step in order with the members of the others.
fn edges(steps: &[Step], own: usize, node: Node) -> impl Iterator<Item = (Node, Node)> {
    let others = steps.iter().enumerate().filter(move |&(position, _)| position != own);
    others.flat_map(move |(position, step)| {
        step.members[1..].iter().map(move |&member| if position < own { (node, member) } else { (member, node) })
    })
}
