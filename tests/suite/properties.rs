//! Each pass keeps generated functions valid, and is proved to keep their meaning.

use generate::{Form, Outcome};

/// Runs `mirc FLAGS` on the functions of the first `count` seeds. `tools/generate` runs more, and shrinks a failure.
#[track_caller]
pub fn holds(form: Form, count: u64, flags: &str) {
    holds_for(form, 0..count, flags);
}

#[track_caller]
fn holds_for(form: Form, seeds: impl IntoIterator<Item = u64>, flags: &str) {
    let words: Vec<&str> = flags.split(' ').collect();
    for seed in seeds {
        let input = generate::function(form, seed);
        let outcome = generate::trial(&words, &input);
        let (kind, text) = (outcome.name(), outcome.text());
        assert!(matches!(outcome, Outcome::Proved(_)), "seed {seed} of the form {form:?} is {kind}: {text}\n{input}");
    }
}

#[test]
fn generated_functions_are_valid_and_equal_to_themselves() {
    for form in [Form::Ssa, Form::Virtual, Form::Allocated] {
        holds(form, 60, "-run-pass=machineverifier");
    }
}

#[test]
fn register_coalescer() {
    holds(Form::Virtual, 100, "-run-pass=register-coalescer");
}

#[test]
fn machine_scheduler() {
    holds(Form::Virtual, 100, "-run-pass=machine-scheduler");
}

#[test]
fn code_motion() {
    holds(Form::Ssa, 100, "-run-pass=early-machinelicm");
    holds(Form::Allocated, 100, "-run-pass=machinelicm");
    holds(Form::Allocated, 100, "-run-pass=machinelicm<exact>");
}

#[test]
fn copy_propagation() {
    holds(Form::Allocated, 100, "-run-pass=machine-cp");
}

#[test]
fn greedy() {
    for limit in [0, 10, 16] {
        holds(Form::Virtual, 30, &format!("-run-pass=greedy,virtregrewriter -stress-regalloc={limit}"));
    }
}

#[test]
fn allocation_down_to_moves() {
    holds(Form::Virtual, 30, "-run-pass=greedy,virtregrewriter<lane-masks>,postrapseudos -stress-regalloc=10");
    holds(Form::Virtual, 30, "-start-before=greedy,0 -stop-after=virtregrewriter,2 -stress-regalloc=10");
}

/// These seeds need several passes and much pressure to show their shapes, so they have no small file in `testdata/`.
#[test]
fn rare_shapes() {
    let passes = "-run-pass=register-coalescer,rename-independent-subregs,machine-scheduler,greedy,virtregrewriter";
    // A split piece lives on after a `dead` def of a part.
    holds_for(Form::Virtual, [209_138], &format!("{passes} -stress-regalloc=8"));
    holds_for(Form::Virtual, [284_790], &format!("{passes} -stress-regalloc=16"));
    // A dead copy reaches a lane that is undefined, so its removal is proved only against an earlier form.
    holds_for(Form::Virtual, [9_147_415], &format!("{passes}<lane-masks>,machine-cp -stress-regalloc=8"));
    // A dead instruction that reads its own register is asked for as the source of a recomputation.
    holds_for(Form::Virtual, [3_466_534], "-run-pass=greedy -stress-regalloc=7");
    // A VGPR for SGPR spills is first used in a cycle with two entries.
    holds_for(Form::Virtual, [213_251], "-start-before=greedy,0 -stop-after=virtregrewriter,2 -stress-regalloc=8");
}

#[test]
fn subregister_passes() {
    holds(Form::Virtual, 100, "-run-pass=rename-independent-subregs,rewrite-partial-reg-uses");
}

#[test]
fn rematerialize() {
    holds(Form::Virtual, 60, "-run-pass=rematerialize");
}

#[test]
fn from_the_coalescer_through_the_scheduler() {
    holds(Form::Virtual, 40, "-start-before=register-coalescer -stop-after=machine-scheduler");
}

#[test]
fn postrapseudos() {
    holds(Form::Allocated, 100, "-run-pass=postrapseudos");
}
