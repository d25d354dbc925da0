//! `mirc equiv`: its verdicts on small pairs, what it prints, and that no run contradicts a proof.

use generate::Form;
use mirc::cli::{Captured, capture};
use mirc::equiv;
use mirc::parse::{self, TargetOptions};

const PROVED: u8 = 0;
const DIFFERENT: u8 = 1;
const BAD_INPUT: u8 = 2;
const UNDECIDED: u8 = 3;

/// Compares two files, with `before.mir` and `after.mir` for their names in what is printed.
fn compare(before: &str, after: &str) -> Captured {
    let folder = tempfile::tempdir().unwrap();
    let paths = [("before.mir", before), ("after.mir", after)].map(|(name, text)| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).display().to_string()
    });
    let mut run = capture(&["equiv", "--error-format=short", &paths[0], &paths[1]], b"");
    run.errors = String::from_utf8_lossy(&run.errors).replace(&format!("{}/", folder.path().display()), "").into();
    run
}

/// One side of a body whose lines start with `-` if only the first function has them, and `+` if only the second.
fn side(changes: &str, own: char) -> String {
    let lines = changes.lines().filter(|line| line.starts_with(own) || !line.starts_with(['-', '+']));
    let indent = |line: &str| format!("{}{line}\n", if line.starts_with("bb.") { "  " } else { "    " });
    let lines = lines.map(|line| indent(line.trim_start_matches(['-', '+', ' '])));
    let slots = "[{ id: 0, type: spill-slot, size: 8 }, { id: 1, type: spill-slot, size: 8 }]";
    format!("---\nname: f\nstack: {slots}\nbody: |\n{}...\n", lines.collect::<String>())
}

fn compare_changes(changes: &str) -> Captured {
    compare(&side(changes, '-'), &side(changes, '+'))
}

/// Each case is a line `== VERDICT: title` and then a body with its changes.
#[test]
fn verdicts_and_messages() {
    let mut transcript = String::new();
    for case in include_str!("equivalence_cases.txt").split("== ").skip(1) {
        let (heading, changes) = case.split_once('\n').unwrap();
        let run = compare_changes(changes);
        let printed = String::from_utf8_lossy(&run.errors) + String::from_utf8_lossy(&run.output);
        let verdicts = [("proved", PROVED), ("different", DIFFERENT), ("undecided", UNDECIDED)];
        let wanted = verdicts.iter().find(|verdict| heading.starts_with(verdict.0)).unwrap().1;
        assert_eq!(run.status, wanted, "{heading}\n{printed}");
        transcript += &format!("== {heading}\n{printed}");
    }
    insta::assert_snapshot!(transcript);
}

#[test]
fn bad_input_is_no_verdict() {
    let good = side("bb.0:\n  S_ENDPGM 0", '-');
    let run = compare(&good, &good.replace("S_ENDPGM", "S_ENDPROGRAM"));
    assert_eq!((run.status, run.output.len()), (BAD_INPUT, 0));
    assert!(String::from_utf8_lossy(&run.errors).starts_with("after.mir:6:5: error: "));
    assert_eq!(compare_changes("bb.0:\n  %0:vgpr_32 = COPY 5\n  S_ENDPGM 0").status, BAD_INPUT);
    for arguments in [&["equiv", "-", "-"][..], &["equiv", "-"], &["equiv", "-", "no-such-file.mir"]] {
        assert_eq!(capture(arguments, good.as_bytes()).status, BAD_INPUT, "{arguments:?}");
    }
}

#[test]
fn a_function_that_only_one_file_has_is_a_difference() {
    let one = side("bb.0:\n  S_ENDPGM 0", '-');
    let two = one.clone() + &one.replace("name: f", "name: g");
    assert_eq!([compare(&one, &two).status, compare(&two, &one).status], [DIFFERENT; 2]);
}

/// Drops an instruction, swaps it with the next, or puts another one's text in its place.
fn mutated(text: &str, random: &mut fastrand::Rng) -> String {
    let mut lines: Vec<&str> = text.split_inclusive('\n').collect();
    let is_plain = |line: &str| {
        line.starts_with("    ") && !["%bb.", "liveins", "S_ENDPGM", "exec ="].iter().any(|word| line.contains(word))
    };
    let plain: Vec<usize> = (0..lines.len()).filter(|&index| is_plain(lines[index])).collect();
    let [first, second] = [(); 2].map(|()| plain[random.usize(..plain.len())]);
    match random.u32(..3) {
        0 => _ = lines.remove(first),
        1 if !lines[first + 1].contains("%bb.") && lines[first + 1].starts_with("    ") => lines.swap(first, first + 1),
        _ => lines[first] = lines[second],
    }
    lines.concat()
}

#[test]
fn no_run_contradicts_a_proof() {
    let seeds = std::env::var("MIRC_SEEDS").map_or(40, |count| count.parse().unwrap());
    let (mut proved, mut refuted) = (0, 0);
    for (seed, form) in (0..seeds).flat_map(|seed| [Form::Virtual, Form::Allocated].map(|form| (seed, form))) {
        let original = generate::function(form, seed);
        let changed = mutated(&original, &mut fastrand::Rng::with_seed(seed));
        let cpu = generate::target_flags(&original).find_map(|flag| flag.strip_prefix("-mcpu=")).map(Into::into);
        let target = TargetOptions { triple: Some("amdgcn-amd-amdhsa".into()), cpu, features: None };
        let [Ok(before), Ok(after)] = [&original, &changed].map(|text| parse::functions(text, &target)) else {
            continue;
        };
        for [before, after] in [[&before[0], &after[0]], [&after[0], &before[0]]] {
            if equiv::prove(before, after).is_err() {
                refuted += 1;
                continue;
            }
            proved += 1;
            let found = equiv::find_difference(before, after, 6);
            let diff = similar::TextDiff::from_lines(before.module.source(), after.module.source());
            assert!(found.is_none(), "{form:?} {seed}: {found:?}\n{}", diff.unified_diff().context_radius(1000));
        }
    }
    assert!(proved > seeds && refuted > seeds / 2, "{proved} proved, {refuted} not");
}
