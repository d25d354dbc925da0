//! Does one function compute what another does?
//!
//! Both become [`program`]s over dwords, and then one graph of values in SSA form, built without liveness and without
//! kill or dead flags. Blocks and effects are paired, and the inputs of each pair of effects are proved equal.
//! If that fails, both programs are run in search of a difference. `docs/equivalence.md` lists the assumptions.

mod alias;
mod effects;
mod evaluate;
mod finding;
mod lower;
mod machine;
mod phis;
mod placement;
mod program;
mod prove;
mod refute;
mod rules;
mod skeleton;
mod value;

pub use finding::Finding;

use crate::analysis::Dominators;
use crate::mir::Function;
use crate::target::PhysReg;
use effects::Partners;
use evaluate::{Evaluation, Subject, evaluate};
use placement::{Gaps, find_gaps};
use program::Program;
use prove::{Failure, Prover};
use rules::Facts;
use skeleton::Skeleton;
use value::Graph;

/// Something of each function, indexed by [`BEFORE`] and [`AFTER`].
pub type Pair<T> = [T; 2];
pub const BEFORE: usize = 0;
pub const AFTER: usize = 1;

/// How often the two are run after a proof has failed, if they are small.
const MOST_RUNS: u64 = 2000;

#[derive(Clone, Copy, Debug)]
pub struct Proof {
    /// Whether it takes the function's changes of exec to be structured control flow.
    pub uses_placement_rules: bool,
}

#[derive(Clone, Debug)]
pub enum Verdict {
    Proved(Proof),
    /// A run tells the two apart.
    Different(Finding),
    /// There is neither a proof nor such a run.
    Undecided(Finding),
}

/// Whether `after` has the effects of `before`, with the same values wherever those of `before` are defined.
pub fn compare(before: &Function, after: &Function) -> Verdict {
    match prove(before, after) {
        Ok(proof) => Verdict::Proved(proof),
        Err(doubt) => find_difference(before, after, MOST_RUNS).map_or(Verdict::Undecided(doubt), Verdict::Different),
    }
}

/// The first half of [`compare`]. The error says where the proof fell.
pub fn prove(before: &Function, after: &Function) -> Result<Proof, Finding> {
    let mut graph = Graph::new();
    let programs = lower_both([before, after], &mut graph)?;
    prove_programs(&programs, &mut graph)
}

/// The second half of [`compare`]: runs both functions on made-up inputs, up to `runs` times.
pub fn find_difference(before: &Function, after: &Function, runs: u64) -> Option<Finding> {
    let mut graph = Graph::new();
    let programs = lower_both([before, after], &mut graph).ok()?;
    refute::find_difference(&programs, &graph, runs)
}

fn check_headers(before: &Function, after: &Function) -> Result<(), Finding> {
    let target = |function: &Function| (function.subtarget.cpu(), function.subtarget.wave_size());
    let problem = match () {
        () if target(before) != target(after) => "the two functions are for different targets",
        () if before.header.info.mode != after.header.info.mode => "the two functions start in different modes",
        () if before.entry().is_some() != after.entry().is_some() => "only one of the functions has a body",
        () => return Ok(()),
    };
    Err(Finding::new(problem, [before, after].map(|function| Some(function.header.span))))
}

fn lower_both<'a>(functions: Pair<&'a Function>, graph: &mut Graph) -> Result<Pair<Program<'a>>, Finding> {
    let before = functions[BEFORE];
    check_headers(before, functions[AFTER])?;
    let restored = handed_back(before);
    let mut lower = |side: usize| {
        lower::lower(functions[side], &restored, graph).map_err(|problem| {
            Finding::new(problem.reason, [BEFORE, AFTER].map(|at| (at == side).then_some(problem.span)))
        })
    };
    Ok([lower(BEFORE)?, lower(AFTER)?])
}

/// The callee-saved registers that `function` has saved if it uses them. Scalar ones are saved after their round of
/// allocation, but vector ones only once the frame is laid out.
fn handed_back(function: &Function) -> Vec<PhysReg> {
    let frame = &function.header.frame;
    let mut saved = if frame.is_callee_saved_info_valid { function.callee_saved_registers() } else { &[] }.to_vec();
    let is_vector = |reg: &PhysReg| reg.is_vgpr() || reg.is_agpr();
    let is_named = |reg: &PhysReg| reg.units().iter().any(|&unit| function.mentioned_holders(unit).next().is_some());
    if function.virt_regs().any(|reg| function.is_mentioned(reg))
        || frame.stack_size == 0 && saved.iter().any(|reg| is_vector(reg) && is_named(reg))
    {
        saved.retain(|reg| !is_vector(reg));
    }
    saved
}

fn prove_programs(programs: &Pair<Program>, graph: &mut Graph) -> Result<Proof, Finding> {
    let dominators = programs.each_ref().map(|program| Dominators::compute(program.function));
    let skeleton = Skeleton::new(programs, &dominators[BEFORE])?;
    let overlaps = alias::Overlaps::new(programs[BEFORE].function);
    let partners = Partners::new(programs, &skeleton, &overlaps)?;
    let diverges = programs.iter().any(|program| program.writes_exec);
    let subjects = [BEFORE, AFTER].map(|side| Subject {
        program: &programs[side],
        dominators: &dominators[side],
        ranks: &skeleton.ranks[side],
        diverges,
    });
    let (evaluations, is_structured) = evaluate_both(subjects, graph);
    let facts = Facts {
        graph,
        programs,
        dominators: &dominators,
        evaluations: &evaluations,
        skeleton: &skeleton,
        partners: &partners,
        overlaps,
        loops: Default::default(),
    };
    let mut prover = Prover::new(&facts);
    prove_effects(&facts, &mut prover)?;
    prove_exec(&facts, &mut prover)?;
    Ok(Proof { uses_placement_rules: diverges && is_structured })
}

/// Gaps follow from the values of exec, so a function that has vector code in one is evaluated again.
fn evaluate_both(subjects: Pair<Subject>, graph: &mut Graph) -> (Pair<Evaluation>, bool) {
    let mut evaluations = subjects.map(|subject| evaluate(subject, &Gaps::default(), graph));
    if !subjects[BEFORE].diverges {
        return (evaluations, true);
    }
    let found = [BEFORE, AFTER].map(|side| find_gaps(subjects[side].program, graph, &evaluations[side].exec_writes));
    let is_structured = found.iter().all(Option::is_some);
    for (side, gaps) in found.into_iter().enumerate() {
        let program = subjects[side].program;
        let gaps = gaps.filter(|_| is_structured).unwrap_or_else(|| Gaps::everywhere(program));
        if gaps.holds_vector_code(program) {
            evaluations[side] = evaluate(subjects[side], &gaps, graph);
        }
    }
    (evaluations, is_structured)
}

fn prove_effects(facts: &Facts, prover: &mut Prover) -> Result<(), Finding> {
    let blocks = facts.skeleton.matched.iter().map(|matched| &facts.programs[BEFORE].blocks[matched.blocks[BEFORE]]);
    for effect in blocks.flat_map(|block| block.effects.range()) {
        let effects = [effect as u32, facts.partners.of_before[effect]];
        let inputs = [BEFORE, AFTER]
            .map(|side| &facts.graph.arguments[facts.evaluations[side].effect_inputs[effects[side] as usize].range()]);
        // The rewriter may add operands at the end, as notes on liveness.
        for (input, &wanted) in inputs[BEFORE].iter().enumerate() {
            let outcome = match inputs[AFTER].get(input) {
                Some(&found) => prover.prove([wanted, found]),
                None => Err(Failure::Mismatch([wanted, value::Value::UNDEFINED])),
            };
            outcome.map_err(|failure| {
                let message = |read| format!("{read} is not shown to be the same");
                explained(facts, Finding::of_input(facts.programs, effects, input, message), failure)
            })?;
        }
    }
    Ok(())
}

/// The same threads must be active along each edge.
fn prove_exec(facts: &Facts, prover: &mut Prover) -> Result<(), Finding> {
    for edge in facts.skeleton.matched.iter().flat_map(|matched| &matched.edges) {
        let [Some(before), Some(after)] = edge.from else { continue };
        let blocks = [before, after];
        for dword in 0..2 {
            let claim = [BEFORE, AFTER].map(|side| facts.evaluations[side].blocks[blocks[side]].exec_at_end[dword]);
            prover.prove(claim).map_err(|failure| {
                let spans = [BEFORE, AFTER].map(|side| Some(facts.programs[side].function.block(blocks[side]).span));
                explained(facts, Finding::new("exec is not shown to be the same after this block", spans), failure)
            })?;
        }
    }
    Ok(())
}

fn explained(facts: &Facts, mut finding: Finding, failure: Failure) -> Finding {
    match failure {
        Failure::TooLong => finding.message += ", within the limit on the size of a proof",
        Failure::Mismatch(claim) => {
            let inst = |side: usize| facts.graph.nodes[claim[side].node].inst.map(|id| facts.programs[side].inst(id));
            finding.origins = [BEFORE, AFTER].map(|side| inst(side).map(|inst| inst.span()));
        }
    }
    finding
}
