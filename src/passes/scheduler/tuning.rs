//! Changes to the graph that suit GCN: carries stay with their readers, exports together, and fences far from loads.

use super::graph::{Edge, Graph, Kind, Node};
use crate::mir::{Function, Inst, Operand};
use crate::target::{GcnFlags, Opcode, OperandName};

/// The export targets that are vertex positions.
const POSITION_TARGETS: std::ops::RangeInclusive<i64> = 12..=16;
const FENCE_LATENCY: u32 = 2000;
const SIGNAL_LATENCY: u32 = 16;

fn inst_of<'a>(function: &'a Function, graph: &Graph, node: Node) -> Option<Inst<'a>> {
    graph.inst(node).map(|inst| function.inst(inst))
}

fn is_binding(edge: &Edge) -> bool {
    !matches!(edge.kind, Kind::Cluster | Kind::Anti(_) | Kind::Output(_))
}

/// Puts the def of a carry or condition right before its reader, so that it can live in `$vcc`.
pub fn fuse_conditions(function: &Function, graph: &mut Graph) {
    use Opcode as O;
    for reader in graph.nodes() {
        let inst = function.inst(graph.insts[reader as usize]);
        if !matches!(inst.opcode(), O::V_ADDC_U32_e64 | O::V_SUBB_U32_e64 | O::V_SUBBREV_U32_e64 | O::V_CNDMASK_B32_e64)
        {
            continue;
        }
        let Some(condition) = inst.named(OperandName::SRC2).and_then(Operand::as_reg) else { continue };
        let defines = |node: Node| {
            function.inst(graph.insts[node as usize]).defs().any(|def| match (def.reg.phys(), condition.reg.phys()) {
                (Some(written), Some(read)) => written.contains(read),
                _ => def.reg == condition.reg,
            })
        };
        let is_free = |node: Node| !graph.before(node).iter().chain(graph.after(node)).any(Edge::is_weak);
        let mut sources = graph.before(reader).iter().filter(|edge| is_binding(edge)).map(|edge| edge.node);
        if !graph.before(reader).iter().any(Edge::is_weak)
            && let Some(writer) = sources.find(|&node| defines(node) && is_free(node))
        {
            fuse(graph, writer, reader);
        }
    }
}

fn fuse(graph: &mut Graph, first: Node, second: Node) {
    graph.require(first, second, Kind::Cluster);
    graph.change_latency(first, second, |_| 0);
    [first, second].into_iter().for_each(|node| graph.cluster_leaders[node as usize] = Some(first));
    for position in 0..graph.after(first).len() {
        let edge = graph.after(first)[position];
        if is_binding(&edge) && edge.node != graph.exit() {
            graph.require(second, edge.node, Kind::Artificial);
        }
    }
    for position in 0..graph.before(second).len() {
        let edge = graph.before(second)[position];
        if is_binding(&edge) {
            graph.require(edge.node, first, Kind::Artificial);
        }
    }
}

/// Chains the exports, positions first, and frees other instructions from waiting for them.
pub fn cluster_exports(function: &Function, graph: &mut Graph) {
    let is_export =
        |graph: &Graph, node| inst_of(function, graph, node).is_some_and(|inst| inst.opcode().is(GcnFlags::EXP));
    let mut exports: Vec<Node> = graph.nodes().filter(|&node| is_export(graph, node)).collect();
    let barriers_before = |graph: &Graph, node: Node, of_exports: bool| -> Vec<Node> {
        let barriers = graph.before(node).iter().filter(|edge| edge.kind == Kind::Barrier);
        barriers.map(|edge| edge.node).filter(|&barrier| is_export(graph, barrier) == of_exports).collect()
    };
    for &export in &exports {
        let followers: Vec<Node> = graph.after(export).iter().map(|edge| edge.node).collect();
        for node in std::iter::once(export).chain(followers) {
            for awaited in barriers_before(graph, node, true) {
                graph.disconnect(awaited, node, Kind::Barrier);
                let inherited =
                    if is_export(graph, node) { Vec::new() } else { barriers_before(graph, awaited, false) };
                for barrier in inherited {
                    graph.require(barrier, node, Kind::Barrier);
                }
            }
        }
    }
    let target = |node| inst_of(function, graph, node)?.named(OperandName::TGT)?.as_imm();
    exports.sort_by_key(|&export| !target(export).is_some_and(|target| POSITION_TARGETS.contains(&target)));
    for pair in exports.windows(2) {
        for position in 0..graph.before(pair[1]).len() {
            let edge = graph.before(pair[1])[position];
            if !edge.is_weak() && !is_export(graph, edge.node) {
                graph.require(edge.node, exports[0], Kind::Artificial);
            }
        }
        graph.require(pair[0], pair[1], Kind::Barrier);
        graph.require(pair[0], pair[1], Kind::Cluster);
    }
}

fn signals_barrier(inst: Inst) -> bool {
    use Opcode as O;
    matches!(
        inst.opcode(),
        O::S_BARRIER
            | O::S_BARRIER_SIGNAL_M0
            | O::S_BARRIER_SIGNAL_IMM
            | O::S_BARRIER_SIGNAL_ISFIRST_M0
            | O::S_BARRIER_SIGNAL_ISFIRST_IMM
    )
}

/// Whether the fence orders more than the threads of one wave.
fn is_wide_fence(inst: Inst) -> bool {
    let scope = || inst.function.module.sync_scope(inst.imm(1)?.try_into().ok()?);
    inst.opcode() == Opcode::ATOMIC_FENCE
        && !scope().is_some_and(|name| name.starts_with("wavefront") || name.starts_with("singlethread"))
}

/// A fence waits for loads, and a barrier for the other waves: longer edges draw other work into those waits.
pub fn lengthen_waits(function: &Function, graph: &mut Graph) {
    for node in graph.nodes() {
        let inst = function.inst(graph.insts[node as usize]);
        let is_fence = is_wide_fence(inst);
        if !is_fence && inst.opcode() != Opcode::S_BARRIER_WAIT {
            continue;
        }
        for position in 0..graph.before(node).len() {
            let Edge { node: earlier, kind, .. } = graph.before(node)[position];
            let awaited = function.inst(graph.insts[earlier as usize]);
            let added = match is_fence {
                true if kind == Kind::Barrier && awaited.may_load() && !awaited.may_store() => FENCE_LATENCY,
                false if signals_barrier(awaited) => SIGNAL_LATENCY,
                _ => continue,
            };
            graph.change_latency(earlier, node, |edge| edge.latency + if edge.kind == kind { added } else { 0 });
        }
    }
}
