//! `mirc test`, as a process, on files in a folder whose name needs quoting.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::command_line::FUNCTION;

struct Suite(TempDir);

impl Suite {
    /// Each file is its header and then a small function.
    fn new(files: &[(&str, &str)]) -> Suite {
        let suite = Suite(tempfile::tempdir().unwrap());
        fs::create_dir(suite.0.path().join("it's here")).unwrap();
        files.iter().for_each(|(name, header)| suite.write(name, &format!("{header}\n{FUNCTION}")));
        suite
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(format!("it's here/{name}.mir")), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(format!("it's here/{name}.mir"))).unwrap()
    }

    /// The exit status, and the listing without its time.
    fn run(&self, flags: &[&str]) -> (i32, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mirc"));
        let done = command
            .args(["test", "it's here"])
            .args(flags)
            .current_dir(&self.0)
            .env("TMPDIR", self.0.path())
            .output()
            .unwrap();
        let listing = String::from_utf8(done.stdout).unwrap();
        (done.status.code().unwrap(), listing.rsplit_once(" in ").map_or("", |(listing, _)| listing).to_owned())
    }
}

const RUN: &str = "# RUN: llc -run-pass=liveintervals %s -o - | FileCheck %s";

#[test]
fn gives_each_kind_of_verdict() {
    let suite = Suite::new(&[
        ("fails", &format!("{RUN} --dump-input=never\n# CHECK: dead %0:vgpr_32 = V_MOV_B32_e32 2")),
        ("lacks-flag", "# RUN: not llc -run-pass=none -debug-only=x %s"),
        ("lacks-pass", "# RUN: llc -run-pass=none %s\n# RUN: not llc -run-pass=si-wqm %s"),
        ("lacks-strategy", "# RUN: llc -run-pass=machine-scheduler -mattr=+si-scheduler %s"),
        ("no-run-line", ""),
        ("passes", &format!("# REQUIRES: mirc && !asserts\n{RUN}\n# CHECK: dead %0")),
        ("pipe-fails", "# RUN: false | true"),
        ("requires", "# REQUIRES: asserts\n# RUN: false"),
        ("xfail", "# XFAIL: *\n# RUN: false"),
        ("xpass", "# XFAIL: mirc\n# RUN: true"),
    ]);
    let (status, listing) = suite.run(&["-v"]);
    assert_eq!(status, 1);
    insta::assert_snapshot!(listing);
}

#[test]
fn follows_the_shell() {
    let suite = Suite::new(&[
        (
            "files",
            "# RUN: llc -run-pass=none < %s > %t.a; mirc -o %t.b < \"%s\" && cmp %t.a %t.b\n# RUN: test -f %S/files.mir",
        ),
        (
            "errors",
            "# RUN: not llc -run-pass=none -mcpu=x %s \\\n# RUN:   2>&1 >/dev/null | tr a-z A-Z | FileCheck %s\n# CHECK: ERROR",
        ),
        (
            "append",
            "# RUN: echo 'a' > %t && echo $b >> %t\n# RUN: false || FileCheck %s < %t\n# CHECK: a\n# CHECK-NEXT: $b",
        ),
        (
            "state",
            "# RUN: cd %T && export N=2\n# RUN: for i in 1 $N; do env llc -run-pass=none %s -o ${i}.out; done\n# RUN: not test -z \"$(cat 2.out)\"",
        ),
    ]);
    assert_eq!(suite.run(&[]), (0, "4 passed".to_owned()));
}

#[test]
fn a_test_that_hangs_times_out() {
    let (status, listing) = Suite::new(&[("slow", "# RUN: tail -f %s"), ("slow-shell", "# RUN: cd . && tail -f %s")])
        .run(&["--timeout=0.2"]);
    assert!(status == 1 && listing.ends_with("2 timed out"), "{listing}");
}

#[test]
fn running_nothing_is_a_failure() {
    assert_eq!(Suite::new(&[]).run(&[]).0, 1);
    assert_eq!(Suite::new(&[("a", "# RUN: true")]).run(&["--filter=b.mir"]).0, 1);
    assert_eq!(Suite::new(&[("a", "# RUN: llc %s")]).run(&[]).0, 1);
}

#[test]
fn shards_and_filters_choose_tests() {
    let suite = Suite::new(&[("a", "# RUN: true"), ("b", "# RUN: false"), ("c", "# RUN: true")]);
    assert_eq!(suite.run(&["--shard", "1/2"]), (0, "2 passed".to_owned()));
    assert_eq!(suite.run(&["--shard", "2/2"]).0, 1);
    assert_eq!(suite.run(&["--shard", "3/2"]).0, 2);
    assert_eq!(suite.run(&["--filter", "/[ab]\\.mir$", "--shard=1/2"]), (0, "1 passed".to_owned()));
}

#[test]
fn junit_escapes_names_and_output() {
    let suite = Suite::new(&[("<a&b>", "# RUN: echo ']]><x' >&2; false")]);
    suite.run(&["--junit", "it's here/results.mir"]);
    let xml = suite.read("results");
    assert!(
        xml.contains("name=\"&lt;a&amp;b&gt;.mir\"") && xml.contains("]]&gt;&lt;x") && xml.contains("failures=\"1\""),
        "{xml}"
    );
}

#[test]
fn another_llc_takes_mircs_place() {
    let suite = Suite::new(&[("a", "# RUN: llc some words | FileCheck %s\n# CHECK: some words")]);
    assert_eq!(suite.run(&["--llc", "echo"]), (0, "1 passed".to_owned()));
}

#[test]
fn the_results_of_another_llc_can_be_checked_for_meaning() {
    let suite = Suite::new(&[]);
    let function = FUNCTION.replace("S_ENDPGM 0", "S_ENDPGM 0, implicit %0");
    suite.write("right", &format!("# RUN: llc '1d; s/%%0/%%5/' %s\n{function}"));
    suite.write("wrong", &format!("# RUN: llc '1d; s/e32 1/e32 2/' < %s\n{function}"));
    suite.write("wrong copy", &format!("# RUN: cp %s %t\n# RUN: llc '1,2d; s/e32 1/e32 2/' %t\n{function}"));
    assert_eq!(suite.run(&["--llc", "sed"]), (0, "3 passed".to_owned()));
    let (_, listing) = suite.run(&["--llc", "sed", "--verify-equiv"]);
    assert!(
        listing.contains("wrong.mir")
            && listing.matches("llc changes what").count() == 2
            && listing.ends_with("1 passed, 2 failed"),
        "{listing}"
    );
}

const TO_UPDATE: &str = "\
# RUN: llc -run-pass=none %s -o - | FileCheck %s -check-prefixes=BOTH,READ,SPARE
# RUN: llc -run-pass=liveintervals %s -o - | FileCheck %s -check-prefixes=BOTH,LIVE
# A comment that stays.
---
name: differs
tracksRegLiveness: true
body: |
  bb.0:
    ; So does this one,
    ;
    ; BOTH: stale
    %0:vgpr_32 = V_MOV_B32_e32 1, implicit $exec
    INLINEASM &\"[[x]] {{y}}\", 1
...
---
name: 'same one'
tracksRegLiveness: true
body: |
  bb.0:
    %0:sreg_32 = IMPLICIT_DEF
  bb.1:
    %0:sreg_32 = COPY %0
    S_ENDPGM 0, implicit %0";

#[test]
fn update_writes_checks_once() {
    let suite = Suite::new(&[]);
    suite.write("a", TO_UPDATE);
    suite.write("b", &format!("\u{feff}{}", TO_UPDATE.replace('\n', "\r\n")));
    let (status, listing) = suite.run(&["--update", "--check"]);
    assert!(status == 1 && listing.contains("-    ; BOTH: stale") && suite.read("a") == TO_UPDATE, "{listing}");

    assert!(suite.run(&["--update"]).1.ends_with("\n2 updated"));
    insta::assert_snapshot!(suite.read("a"));
    assert_eq!(suite.read("b"), format!("\u{feff}{}", suite.read("a").replace('\n', "\r\n")));
    assert_eq!(suite.run(&["--update", "--check"]), (0, "2 passed".to_owned()));
    assert_eq!(suite.run(&[]), (0, "2 passed".to_owned()));
}

#[test]
fn update_leaves_a_file_alone_if_it_cannot_pass() {
    let conflict = format!("{RUN}\n{}", RUN.replace("liveintervals", "none"));
    let suite = Suite::new(&[("conflict", &conflict), ("fails", &format!("{RUN}\n# RUN: false"))]);
    let before = ["conflict", "fails"].map(|name| suite.read(name));
    let (status, listing) = suite.run(&["--update"]);
    assert!(status == 1 && listing.contains("differ on `f`") && listing.ends_with("2 failed"), "{listing}");
    assert_eq!(["conflict", "fails"].map(|name| suite.read(name)), before);
}

#[test]
fn update_finds_a_name_that_is_quoted_or_comes_late() {
    let suite = Suite::new(&[]);
    let stack = "stack:\n  - id: 0\n    name: ''\n    size: 4\n\"name\": f\n";
    suite.write("a", &format!("{RUN}\n---\n{stack}tracksRegLiveness: true\nbody: |\n  bb.0:\n    S_ENDPGM 0\n...\n"));
    assert_eq!(suite.run(&["--update"]).0, 0);
    assert!(suite.read("a").contains("; CHECK: S_ENDPGM 0"), "{}", suite.read("a"));
}

#[test]
fn update_keeps_checks_that_it_cannot_replace() {
    let filtered = "# RUN: llc -run-pass=none %s -o - | grep -v '^---' | FileCheck %s";
    let renamed = "# RUN: llc -run-pass=none %s -o - | sed 's/^name:.*/name: g/' | FileCheck %s";
    let suite = Suite::new(&[
        ("filtered", &format!("{RUN}\n{filtered}\n# CHECK: S_ENDPGM")),
        ("negated", "# RUN: llc -run-pass=none %s -o - | not FileCheck %s\n# CHECK: S_NOP"),
        ("renamed", &format!("{renamed}\n# CHECK: S_ENDPGM")),
    ]);
    let texts = || ["filtered", "negated", "renamed"].map(|name| suite.read(name));
    let (before, (_, listing)) = (texts(), suite.run(&["--update"]));
    assert!(listing.contains("the function `g`") && listing.ends_with("1 passed, 2 failed"), "{listing}");
    assert_eq!(texts(), before);
}

#[test]
fn no_failure_hides_behind_a_shell_or_a_slip() {
    let suite = Suite::new(&[
        ("missing-program", "# RUN: cd . && not no-such-program"),
        ("misspelt-flag", &format!("{RUN} --check-prefx=A\n# A: name")),
        ("shell", "# RUN: cd . && false"),
    ]);
    let (status, listing) = suite.run(&["--verify-equiv"]);
    assert!(status == 1 && listing.ends_with("\n3 failed"), "{listing}");
}

#[test]
fn an_undecided_pass_is_remarked_on() {
    let suite = Suite::new(&[]);
    let body =
        "%0:vreg_64 = IMPLICIT_DEF\n    %1:vgpr_32 = COPY %0\n    %2:vgpr_32 = COPY %1\n    S_ENDPGM 0, implicit %2";
    let function = format!("---\nname: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    {body}\n...\n");
    suite.write("a", &format!("# RUN: llc -run-pass=register-coalescer %s\n{function}"));
    let (status, listing) = suite.run(&["--verify-equiv"]);
    assert!(status == 0 && listing.contains("equivalence is undecided"), "{listing}");
}
