//! `mirc check`. Each expected status is the one that FileCheck 22 gives.

use mirc::cli::{Captured, capture};

fn check(flags: &str, directives: &str, input: &str) -> Captured {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, directives).unwrap();
    let path = file.path().to_str().unwrap();
    let arguments: Vec<_> = ["check", path].into_iter().chain(flags.split_whitespace()).collect();
    let done = capture(&arguments, input.as_bytes());
    Captured { errors: String::from_utf8_lossy(&done.errors).replace(path, "test").into(), ..done }
}

/// Flags, directives, an input that matches and one that does not.
const VERDICTS: &[(&str, &str, &str, &str)] = &[
    ("", "CHECK: a  b\nCHECK: c", "xa\tb c", "c a b"),
    ("", "CHECK: a\r\nCHECK-NEXT: b\r\n", "a\r\nb", "a b\nb"),
    ("", "CHECK: a\nCHECK-SAME: b", "a b", "a\nb"),
    ("", "CHECK: a\nCHECK-EMPTY:\nCHECK-NEXT: b", "a\n\nb", "a\n \nb"),
    ("", "CHECK: a\nCHECK-NOT: x\nCHECK: b", "x a b x", "a x b"),
    ("", "CHECK-DAG: a\nCHECK-DAG: a\nCHECK-DAG: b", "b a a", "b a"),
    ("", "CHECK-DAG: a\nCHECK-NOT: x\nCHECK-DAG: b", "a b", "b a"),
    ("", "CHECK-LABEL: f\nCHECK: a\nCHECK-LABEL: g", "f a g", "f g a"),
    ("", "CHECK-COUNT-3: a\nCHECK-NOT: a", "a a a", "a a a a"),
    ("", "CHECK{LITERAL}: [[a]] {{b}}", "[[a]] {{b}}", "b"),
    ("", "CHECK: [[X:exp|export]]\nCHECK: <[[X]]>", "export <export>", "export <exp>"),
    ("", "CHECK: [[R:%[0-9]+]] = COPY [[R]]{{$}}", "%12 = COPY %12", "%1 = COPY %12"),
    ("", "CHECK: v[[#N:]]\nCHECK-SAME: v[[#N+1]]x", "v4, v5x", "v4, v6x"),
    ("", "CHECK: [[#%#.4x,A:]]\nCHECK: [[#mul(A, 2) - 1]]", "0x00ff 0x01fd", "0x00ff 0x1fd"),
    ("", "CHECK: [[#%d,A:]]\nCHECK: =[[#min(A, -9)]]", "-3 =-9", "-3 =-3"),
    ("", "\nCHECK: [[@LINE+1]] [[#@LINE]]", "3 2", "2 2"),
    ("", "COM: CHECK: x\nRUN: CHECK: y\nMY-CHECK: z\nCHECK: a", "a", "x y z"),
    ("-check-prefix A --check-prefixes=B,C", "A: a\nB: b\nC: c\nCHECK: d", "a b c", "a c d"),
    ("--comment-prefixes=NO", "NO: CHECK: x\nCOM: CHECK: a", "a", "x"),
    ("--implicit-check-not=x", "CHECK: a x\nCHECK: b", "a x b", "a x b x"),
    ("--match-full-lines", "CHECK: a b", " a  b \n", "a b c"),
    ("--strict-whitespace", "CHECK: a  b", "a  b", "a b"),
    ("--ignore-case", "CHECK: a{{[b-c]}}", "AB", "AD"),
    ("-DT=a.c -D#N=0x10", "CHECK: [[T]] [[#N]]", "a.c 16", "abc 16"),
    ("--allow-deprecated-dag-overlap", "CHECK-DAG: a\nCHECK-DAG: a", "a", "b"),
    ("--allow-empty", "CHECK-NOT: a", "", "a"),
    ("--allow-unused-prefixes -check-prefixes=A,B", "A: a", "a", "b"),
    ("--enable-var-scope", "CHECK: [[$G:.]]\nCHECK-LABEL: f\nCHECK: [[$G]]", "a f a", "a f b"),
];

#[test]
fn passes_and_fails_the_right_inputs() {
    for (flags, directives, good, bad) in VERDICTS {
        assert_eq!([good, bad].map(|input| check(flags, directives, input).status), [0, 1], "{flags} {directives}");
    }
}

#[test]
fn a_label_ends_the_scope_of_local_variables() {
    let directives = "CHECK: [[L:.]]\nCHECK-LABEL: f\nCHECK: [[L]]";
    assert_eq!(["", "--enable-var-scope"].map(|flags| check(flags, directives, "a f a").status), [0, 1]);
}

#[test]
fn a_faulty_check_file_is_status_2() {
    let faulty = [
        "no directive",
        "CHECK:",
        "CHECK-NEXT: a",
        "CHECK: {{a",
        "CHECK: {{(}}",
        "CHECK: [[1]]",
        "CHECK: [[#1 * 2]]",
        "CHECK-COUNT-0: a",
        "CHECK-DAG-NOT: a",
        "CHECK_DAG: a",
        "CHECK-LABEL: [[X:a]]",
        "CHECK: a\nCHECK-EMPTY: b",
        "CHECK: [[#N:]] [[#N]]",
        "CHECK: [[N:a]] [[#N:]]",
    ];
    for directives in faulty {
        assert_eq!(check("", directives, "a").status, 2, "{directives}");
    }
    assert_eq!(check("-check-prefixes=A,B", "A: a", "a").status, 2);
    assert_eq!(check("", "CHECK-NOT: a", "").status, 2);
}

#[test]
fn a_failure_marks_the_difference() {
    let directives =
        "CHECK: [[X:%[0-9]+]] = COPY\nCHECK-NEXT: S_NOP 1, implicit [[X]]\nCHECK-LABEL: name: g\nCHECK: S_ENDPGM 0";
    let input = "%7 = COPY $vgpr0\nS_NOP 2, implicit %7\nname: g\nS_BRANCH %bb.1\nS_ENDPGM 3\n";
    insta::assert_snapshot!(String::from_utf8_lossy(&check("", directives, input).errors));
}
