//! Looks for a run in which the two functions can be told apart.

use super::machine::{Event, Machine, World};
use super::program::{Action, Effect, EffectKind, Origin, Program, Role};
use super::value::Graph;
use super::{AFTER, BEFORE, Finding, Pair};
use crate::mir::Inst;
use crate::target::{GcnFlags, Opcode};
use std::ops::ControlFlow;

/// In dwords read or written.
const WORK_BEFORE_LAST_RUN: usize = 1_000_000;
const WORK_PER_RUN: usize = 8_000_000;

const UNDEFINED: &str = "is undefined";

/// It asks a later pass to compute its input for more threads, so a run would find those undefined.
fn widens_threads(inst: Inst) -> bool {
    matches!(inst.opcode(), Opcode::STRICT_WWM | Opcode::STRICT_WQM | Opcode::WQM | Opcode::SOFT_WQM)
}

/// A pseudo whose expansion the checker does not know, so that a run would tell the two apart wrongly.
fn has_unknown_expansion(opcode: Opcode) -> bool {
    opcode == Opcode::V_MOV_B64_DPP_PSEUDO || opcode.is(GcnFlags::SPILL)
}

pub fn find_difference(programs: &Pair<Program>, graph: &Graph, runs: u64) -> Option<Finding> {
    let unknown = |program: &Program| {
        program.operations.iter().filter_map(|operation| program.opcode_of(operation)).any(has_unknown_expansion)
    };
    if unknown(&programs[BEFORE]) != unknown(&programs[AFTER]) {
        return None;
    }
    let widens = programs[BEFORE].function.all_insts().any(widens_threads);
    let uses_lanes = |program: &Program| {
        program.operations.iter().any(|it| matches!(it.action, Action::WriteLane { .. } | Action::ReadLane { .. }))
    };
    let diverges = programs.iter().any(|program| program.writes_exec || uses_lanes(program));
    let threads = if diverges { programs[BEFORE].function.subtarget.wave_size() as usize } else { 1 };
    let mut work = 0;
    for seed in 0..runs {
        let machines = run(programs, World { graph, seed, threads });
        work += machines[BEFORE].work;
        let mut streams = [Stream::Main, Stream::Positions, Stream::OtherExports, Stream::Idle].into_iter();
        let compare = |stream| compare_runs(programs, &machines, stream, threads, widens && diverges);
        let found = streams.try_for_each(compare).break_value().flatten();
        if found.is_some() || work > WORK_BEFORE_LAST_RUN {
            return found;
        }
    }
    None
}

fn run<'a>(programs: &'a Pair<Program>, world: World<'a>) -> Pair<Machine<'a>> {
    let [mut before, mut after] = programs.each_ref().map(|program| Machine::new(world, program));
    let most_blocks = 32 + 3 * programs[BEFORE].function.block_count();
    let may_go_on = |before: &Machine| before.path.len() < most_blocks && before.work < WORK_PER_RUN;
    while before.next.is_some() && before.exec_lost_at.is_none() && may_go_on(&before) {
        before.step();
    }
    // Once exec is undefined, the first function promises nothing more: the run counts as cut short.
    if let Some(count) = before.exec_lost_at {
        before.events.truncate(count);
        before.next = before.path.last().copied();
    }
    // A condition that is undefined at first may be defined afterwards, and must not part the two.
    after.choices.clone_from(&before.choices);
    let is_behind = |after: &Machine| before.next.is_none() || after.events.len() < before.events.len();
    while after.next.is_some() && is_behind(&after) && after.path.len() < 4 * most_blocks {
        after.step();
    }
    [before, after]
}

/// Events of different streams may come in any order.
#[derive(Clone, Copy, PartialEq)]
enum Stream {
    Main,
    Positions,
    OtherExports,
    Idle,
}

fn stream_of(kind: EffectKind) -> Stream {
    match kind {
        EffectKind::Export { is_position: true } => Stream::Positions,
        EffectKind::Export { is_position: false } => Stream::OtherExports,
        EffectKind::Idle => Stream::Idle,
        _ => Stream::Main,
    }
}

fn may_trade_places(effect: &Effect) -> bool {
    matches!(effect.kind, EffectKind::Store | EffectKind::Idle)
}

/// Where `wanted` stands among the neighbours at the start of `events` that no key tells apart.
fn matching_twin(programs: &Pair<Program>, wanted: &Event, events: &[&Event], threads: usize) -> Option<usize> {
    let ours = &programs[BEFORE].effects[wanted.effect as usize];
    let is_twin = |event: &&&Event| {
        let theirs = &programs[AFTER].effects[event.effect as usize];
        may_trade_places(ours) && may_trade_places(theirs) && theirs.key == ours.key
    };
    events.iter().take_while(is_twin).position(|event| wrong_input(programs, [wanted, event], threads).is_none())
}

/// The events of one stream, with neighbouring stores in an order that does not depend on scheduling.
fn ordered<'a>(program: &Program, machine: &'a Machine, stream: Stream) -> Vec<&'a Event> {
    let effect = |event: &Event| &program.effects[event.effect as usize];
    let is_movable = |event: &Event| may_trade_places(effect(event));
    let mut events: Vec<&Event> =
        machine.events.iter().filter(|event| stream_of(effect(event).kind) == stream).collect();
    while machine.next.is_some() && events.last().is_some_and(|event| is_movable(event)) {
        events.pop();
    }
    for stores in events.chunk_by_mut(|first, second| is_movable(first) && is_movable(second)) {
        stores.sort_by_key(|event| effect(event).key);
    }
    events
}

/// Breaks with the difference, or with `None` if the runs cannot be compared any further.
fn compare_runs(
    programs: &Pair<Program>,
    machines: &Pair<Machine>,
    stream: Stream,
    threads: usize,
    widens: bool,
) -> ControlFlow<Option<Finding>> {
    let mut events = [BEFORE, AFTER].map(|side| ordered(&programs[side], &machines[side], stream));
    for place in 0..events[BEFORE].len().max(events[AFTER].len()) {
        if let Some((wanted, rest)) = events[BEFORE].get(place).zip(events[AFTER].get(place..))
            && let Some(twin) = matching_twin(programs, wanted, rest, threads)
        {
            events[AFTER].swap(place, place + twin);
            continue;
        }
        let pair = events.each_ref().map(|events| events.get(place).copied());
        let effects =
            [BEFORE, AFTER].map(|side| pair[side].map(|event| &programs[side].effects[event.effect as usize]));
        let finding = match (pair, effects) {
            ([Some(before), Some(after)], [Some(ours), Some(theirs)]) if ours.opcode == theirs.opcode => {
                let wrong = wrong_input(programs, [before, after], threads);
                if widens && wrong.is_some_and(|(_, fault, _)| fault == UNDEFINED) {
                    return ControlFlow::Break(None);
                }
                wrong.map(|(input, fault, extent)| {
                    let effects = [before.effect, after.effect];
                    Finding::of_input(programs, effects, input, |read| format!("{read} {fault}{extent}"))
                })
            }
            // Control flow may have another shape and still do the same, and a run that was cut short shows nothing.
            _ if effects.iter().flatten().any(|effect| effect.kind == EffectKind::Branch) => {
                return ControlFlow::Break(None);
            }
            _ if (0..2).any(|side| pair[side].is_none() && machines[side].next.is_some()) => break,
            _ => {
                let [ours, theirs] =
                    effects.map(|effect| effect.map_or("nothing".to_owned(), |it| format!("`{}`", it.opcode.name())));
                let spans =
                    [BEFORE, AFTER].map(|side| effects[side].map(|effect| programs[side].inst(effect.inst).span()));
                Some(Finding::new(format!("{theirs} happens in place of {ours}"), spans))
            }
        };
        if let Some(finding) = finding {
            let path = &machines[BEFORE].path;
            let path = &path[..pair[BEFORE].map_or(path.len(), |event| event.progress)];
            return ControlFlow::Break(Some(finding.along(programs[BEFORE].function, path)));
        }
    }
    ControlFlow::Continue(())
}

/// The first input that differs, how, and for which threads.
fn wrong_input(
    programs: &Pair<Program>,
    [before, after]: Pair<&Event>,
    threads: usize,
) -> Option<(usize, &'static str, &'static str)> {
    let sources = &programs[BEFORE].sources[programs[BEFORE].effects[before.effect as usize].sources.range()];
    for (input, wanted) in before.inputs.iter().enumerate() {
        let Some(found) = after.inputs.get(input) else { return Some((input, "is no longer read", "")) };
        let is_vector = matches!(sources[input].origin, Origin::Place(place) if programs[BEFORE].is_vector(place));
        let watched =
            (0..threads).filter(|thread| if is_vector { before.active >> thread & 1 != 0 } else { *thread == 0 });
        let is_wrong = |&thread: &usize| {
            let (wanted, found) = (wanted.at(thread), found.at(thread));
            wanted.known & (!found.known | wanted.bits ^ found.bits) != 0
        };
        if let Some(thread) = watched.clone().find(is_wrong) {
            let is_lost = wanted.at(thread).known & !found.at(thread).known != 0;
            let fault = match sources[input].role {
                Role::Name => "has changed",
                _ if is_lost => UNDEFINED,
                _ => "has another value",
            };
            let extent = if watched.clone().all(|thread| is_wrong(&thread)) { "" } else { " in some threads" };
            return Some((input, fault, extent));
        }
    }
    None
}
