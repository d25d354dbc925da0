//! Copy expansion and the rounds of allocation, on generated input.

use crate::properties::holds;
use generate::{Form, Outcome};

const ROUNDS: &str = "-start-before=greedy,0 -stop-after=stack-slot-coloring,1";

fn tuple(bank: char, first: u32, count: u32) -> String {
    let names: Vec<_> = (first..first + count).map(|number| format!("{bank}gpr{number}")).collect();
    format!("${}", names.join("_"))
}

/// One function with `copy`, which ends by reading the dwords of `mask` in the destination.
fn copy_function(cpu: &str, (bank, first): (char, u32), source: &str, copy: &str, mask: u32) -> String {
    let read = (0..4).filter(|dword| mask >> dword & 1 != 0);
    let reads: String = read.map(|dword| format!(", implicit {}", tuple(bank, first + dword, 1))).collect();
    format!(
        "# RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu={cpu}\n---\nname: copy\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    \
         liveins: {source}\n    {} = {copy}\n    S_ENDPGM 0{reads}\n...\n",
        tuple(bank, first, 4)
    )
}

#[test]
fn every_mask_and_overlap_is_expanded_right() {
    let banks =
        [('s', 's', 4), ('v', 's', 1), ('v', 'v', 1), ('a', 'v', 1), ('v', 'a', 1), ('a', 'a', 1), ('a', 's', 1)];
    for (cpu, alignment) in [("gfx908", 1), ("gfx90a", 2), ("gfx942", 2)] {
        for (to, from, step) in banks {
            let source = tuple(from, 4, 4);
            for (first, mask) in
                (0..=8).step_by(alignment.max(step)).flat_map(|first| (1..16).map(move |mask| (first, mask)))
            {
                let lanes: u32 = (0..4).filter(|dword| mask >> dword & 1 != 0).map(|dword| 3 << (2 * dword)).sum();
                let copy = match mask {
                    15 => format!("COPY killed {source}"),
                    _ => format!("COPY_LANEMASK killed {source}, lanemask({lanes:#x})"),
                };
                let input = copy_function(cpu, (to, first), &source, &copy, mask);
                let outcome = generate::trial(&["-run-pass=postrapseudos"], &input);
                assert!(matches!(outcome, Outcome::Proved(_)), "{}: {}\n{input}", outcome.name(), outcome.text());
            }
        }
    }
}

#[test]
fn masked_copies_keep_the_meaning() {
    holds(Form::Virtual, 60, "-run-pass=greedy,virtregrewriter<lane-masks>,postrapseudos");
}

#[test]
fn rounds_keep_the_meaning() {
    holds(Form::Virtual, 40, ROUNDS);
}

fn mirc(flags: &str, input: &str) -> String {
    let words: Vec<&str> = flags.split(' ').chain(generate::target_flags(input)).collect();
    let run = mirc::cli::capture(&words, input.as_bytes());
    assert_eq!(run.status, 0, "mirc {flags}: {}\n{input}", String::from_utf8_lossy(&run.errors));
    format!("{}\n{}", input.lines().next().unwrap_or_default(), String::from_utf8_lossy(&run.output))
}

#[test]
fn a_run_resumed_after_any_rewriter_ends_as_an_unbroken_one() {
    const FLAGS: &str = "--print-lr-split -stress-regalloc=16";
    for seed in 0..20 {
        let input = generate::function(Form::Virtual, seed);
        let unbroken = mirc(&format!("{FLAGS} {ROUNDS}"), &input);
        for round in 0..3 {
            let stopped = mirc(&format!("{FLAGS} -start-before=greedy,0 -stop-after=virtregrewriter,{round}"), &input);
            let rest = format!("{FLAGS} -start-after=virtregrewriter,{round} -stop-after=stack-slot-coloring,1");
            let body = |text: &str| text.split_once("\nname:").map(|(_, body)| body.to_owned());
            assert_eq!(body(&mirc(&rest, &stopped)), body(&unbroken), "seed {seed}, round {round}");
        }
    }
}

#[test]
fn the_history_of_allocation_lasts_for_one_run() {
    const MARK: &str = mirc::mir::Header::HISTORY_MARK;
    let input = generate::function(Form::Virtual, 0);
    let stopped = mirc("--print-lr-split -start-before=greedy,0 -stop-after=virtregrewriter,2", &input);
    assert!(stopped.contains(MARK));
    assert!(!mirc("--print-lr-split -run-pass=machine-cp", &stopped).contains(MARK));
}
