//! What holds for every function and every sequence of steps.

use super::programs::{self, Shape};
use super::{Bench, document, parsed};
use fastrand::Rng;
use mirc::analysis::{Analyses, BlockPressure};
use mirc::equiv::{self, Verdict};
use mirc::mir::{Function, Reg, VirtReg};
use mirc::passes::rematerializer::Choice;
use mirc::passes::{Context, Pass};
use mirc::target::PhysReg;
use mirc::verify;

const SMALL: Shape = Shape { blocks: 4, insts: 8, diverges: false };
const CROWDED: Shape = Shape { blocks: 6, insts: 45, diverges: true };

/// `MIRC_SEEDS` asks for a longer run.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("MIRC_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

impl Bench {
    fn versions(&self) -> Vec<VirtReg> {
        self.function.virt_regs().filter(|&reg| self.values.original(reg).is_some()).collect()
    }

    /// Takes one step of any kind, with any arguments. Returns whether it was allowed.
    fn step(&mut self, random: &mut Rng) -> Option<()> {
        let versions = self.versions();
        let version = random.choice(versions.iter().copied())?;
        let (users, kind) = (self.users(version), random.u8(..10));
        let Bench { function, liveness, values } = self;
        let relatives = |of: VirtReg| -> Vec<_> { [&[values.original(of).unwrap()], values.clones(of)].concat() };
        let choices: Vec<_> = versions.iter().map(|&input| (input, random.choice(relatives(input)).unwrap())).collect();
        let relative = |of: VirtReg| choices.iter().find(|choice| choice.0 == of).unwrap().1;
        let mut chooser = random.fork();
        let choose = |input| [Choice::Clone, Choice::Reuse(input), Choice::Reuse(relative(input))][chooser.usize(..3)];
        match kind {
            0..=3 => {
                let region = values.region_of(random.choice(users)?)?;
                values.clone_to_region(function, liveness, version, region, choose).ok()?;
            }
            4 => {
                let before = random.choice(function.all_insts().map(|inst| inst.id).collect::<Vec<_>>())?;
                let plan = values.plan(function, liveness, version, before, choose).ok()?;
                values.carry_out(function, liveness, plan);
            }
            5 | 6 => {
                values.transfer(function, liveness, (version, relative(version)), &[random.choice(users)?]).ok()?
            }
            7 => values.roll_back(function, liveness, version),
            8 => values.roll_back_value(function, liveness, version),
            _ => values.update_liveness(function, liveness),
        }
        Some(())
    }

    /// Everything that a later pass could depend on.
    fn state(&self) -> String {
        let regs = self.function.virt_regs().map(Reg::from).chain([PhysReg::EXEC.into()]);
        let lists: Vec<Vec<_>> =
            regs.map(|reg| self.function.all_mentions(reg).map(|at| (at.inst, at.index)).collect()).collect();
        let slots = &self.liveness.slots;
        let interval = |(reg, interval): (VirtReg, &mirc::analysis::LiveInterval)| {
            let segments = interval.main.segments.iter().map(|segment| [segment.start, segment.end]);
            (reg, segments.map(|ends| ends.map(|end| (slots.block_at(end), slots.inst_at(end)))).collect::<Vec<_>>())
        };
        let intervals: Vec<_> = self.liveness.intervals.iter().map(interval).collect();
        format!("{}\n{lists:?}\n{intervals:?}", document(&self.function))
    }
}

#[track_caller]
fn assert_same_meaning(before: &Function, after: &Function) {
    let body = |function: &Function| document(function).split_once("\nbody:").unwrap().1.to_owned();
    let context = || format!("{}\nbefore:{}\nafter:{}", before.name(), body(before), body(after));
    assert_eq!(verify::function(after), [], "{}", context());
    let verdict = equiv::compare(before, after);
    assert!(matches!(verdict, Verdict::Proved { .. }), "{verdict:?}\n{}", context());
}

#[test]
fn any_steps_rolled_back_restore_the_function_exactly() {
    let mut changed = 0;
    for seed in seeds(200) {
        let (mut bench, mut random) = (Bench::new(&programs::function(seed, &SMALL)), Rng::with_seed(seed));
        let start = bench.state();
        for _ in 0..2 {
            (0..40).for_each(|_| _ = bench.step(&mut random));
            changed += usize::from(bench.state() != start);
            bench.values.roll_back_all(&mut bench.function, &mut bench.liveness);
            assert_eq!(bench.state(), start);
            assert_eq!(verify::live_intervals(&bench.function, &bench.liveness), [], "seed {seed}");
        }
    }
    assert!(changed > seeds(200).count());
}

#[test]
fn any_steps_committed_keep_the_meaning_and_the_live_intervals() {
    for seed in seeds(200) {
        let (mut bench, mut random) = (Bench::new(&programs::function(seed, &SMALL)), Rng::with_seed(seed));
        let before = bench.function.clone();
        (0..40).for_each(|_| _ = bench.step(&mut random));
        bench.values.commit(&mut bench.function, &mut bench.liveness);
        assert_same_meaning(&before, &bench.function);
        assert_eq!(verify::live_intervals(&bench.function, &bench.liveness), [], "seed {seed}");
    }
}

fn run(pass: &str, function: &Function) -> Function {
    let (mut result, mut context) = (function.clone(), Context::default());
    for name in ["liveintervals", pass] {
        (Pass::named(name).unwrap().run)(&mut result, &mut context).unwrap();
    }
    assert_same_meaning(function, &result);
    if let Some(kept) = context.analyses.kept_liveness(&result) {
        assert_eq!(verify::live_intervals(&result, kept), [], "{}", function.name());
    }
    result
}

/// The fewest waves at any point, and the most VGPRs.
fn load(function: &Function) -> (u32, u32) {
    let mut function = function.clone();
    let liveness = Analyses::default().take_liveness(&mut function);
    let peak = BlockPressure::of_each(&function, &liveness)
        .map(|block| block.peak())
        .reduce(|all, peak| all.max(peak))
        .unwrap();
    (peak.occupancy(&function), peak.vgprs())
}

#[test]
fn the_pass_changes_a_function_only_for_a_gain() {
    let mut gains = 0;
    for seed in seeds(30) {
        let before = run("liveintervals", &parsed(&programs::function(seed, &CROWDED)));
        let after = run("rematerialize", &before);
        let ((old_waves, old_vgprs), (waves, vgprs)) = (load(&before), load(&after));
        let spills_less = old_vgprs > before.header.info.budget.max_vgprs && vgprs <= old_vgprs;
        assert!(waves > old_waves || spills_less || document(&before) == document(&after), "seed {seed}");
        gains += usize::from(waves > old_waves);
    }
    assert!(gains > seeds(30).count() / 4);
}

#[test]
fn the_scheduler_keeps_the_meaning_when_it_sinks_values() {
    for seed in seeds(30) {
        run("machine-scheduler", &parsed(&programs::function(seed, &Shape { insts: 20, ..CROWDED })));
    }
}

#[test]
fn the_subregister_passes_keep_the_meaning_and_the_pressure() {
    let mut changed = [0, 0];
    for seed in seeds(100) {
        let mut function = run("liveintervals", &parsed(&programs::function(seed, &Shape { diverges: true, ..SMALL })));
        for (pass, changed) in ["rename-independent-subregs", "rewrite-partial-reg-uses"].into_iter().zip(&mut changed)
        {
            let after = run(pass, &function);
            assert!(load(&after).1 <= load(&function).1, "{pass}, seed {seed}");
            *changed += usize::from(document(&after) != document(&function));
            function = after;
        }
    }
    assert!(changed.iter().all(|&count| count > seeds(100).count() / 4));
}
