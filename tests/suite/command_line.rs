//! The main command's flags, files, streams and errors.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use mirc::cli::capture;

const MIRC: &str = env!("CARGO_BIN_EXE_mirc");

pub const FUNCTION: &str = "---
name: f
tracksRegLiveness: true
body: |
  bb.0:
    %0:vgpr_32 = V_MOV_B32_e32 1, implicit $exec
    S_ENDPGM 0
...
";

fn many_functions() -> String {
    (0..2500).map(|number| FUNCTION.replace("name: f", &format!("name: f{number}"))).collect()
}

fn output(command: &str, input: &str) -> String {
    let done = capture(&command.split_whitespace().collect::<Vec<_>>(), input.as_bytes());
    assert_eq!(done.status, 0, "{}", String::from_utf8_lossy(&done.errors));
    String::from_utf8([done.errors, done.output].concat()).unwrap()
}

fn errors(command: &str, input: &str) -> String {
    let done = capture(&command.split_whitespace().collect::<Vec<_>>(), input.as_bytes());
    assert_eq!((done.status, &done.output[..]), (1, &[][..]), "{command}");
    String::from_utf8(done.errors).unwrap()
}

#[test]
fn every_spelling_of_a_flag_means_the_same() {
    let expected = output("-mcpu=gfx900 -mattr=-xnack -run-pass=liveintervals", FUNCTION);
    assert!(expected.contains("dead %0"));
    for command in [
        "--mcpu gfx900 -mattr -xnack --run-pass liveintervals -o - -",
        "-march=amdgcn -mtriple amdgcn-amd-amdhsa -mcpu=gfx600 -mcpu=gfx900 -run-pass=none -run-pass=none,liveintervals -x=mir -O3 -mattr=-xnack",
        "-mcpu=gfx900 --mattr=-xnack -passes=function(machine-function(require<live-intervals>)) -verify-machineinstrs=1 -simplify-mir=false",
    ] {
        assert_eq!(output(command, FUNCTION), expected, "{command}");
    }
}

#[test]
fn the_target_comes_from_flags_then_the_ir_then_the_run_line() {
    let run = "# RUN: not llc -mtriple amdgcn--amdpal \\\n# RUN:   -mcpu=gfx1100 %s\n";
    let ir = "--- |\n  target triple = \"amdgcn--mesa3d\"\n  define void @f() { ret void }\n...\n";
    assert!(output("", FUNCTION).contains("amdgcn-amd-amdhsa"));
    let from_run_line = output("", &format!("{run}{FUNCTION}"));
    assert!(from_run_line.contains("amdpal"));
    assert_eq!(from_run_line, output("-mtriple=amdgcn--amdpal -mcpu=gfx1100", FUNCTION));
    let defined = "# DEFINE: %{cpu} = gfx90a\n# RUN: llc -mcpu=%{cpu} -mattr=+xnack -mattr=-sramecc %s\n";
    assert_eq!(output("", &format!("{defined}{FUNCTION}")), output("-mcpu=gfx90a -mattr=+xnack,-sramecc", FUNCTION));
    assert!(output("", &format!("{run}{ir}{FUNCTION}")).contains("mesa3d"));
    assert!(output("-mtriple=amdgcn--amdhsa", &format!("{run}{ir}{FUNCTION}")).contains("amdhsa"));
}

#[test]
fn refusals_name_their_cause() {
    let commands = [
        "-run-pass=liveintervls",
        "-run-pass=liveintervals<fast>",
        "-run-pass=si-wqm",
        "-run-pass=none,",
        "-mcpu=gfx9O6",
        "-mattr=+xnak",
        "-march=r600",
        "-verify-machineinstr",
        "-debug-only=regalloc",
        "-filetype=obj",
        "-x ir",
        "-stop-after=greedy",
        "-start-before=greedy",
        "-start-before=si-wqm -stop-after=greedy",
        "-start-before=machinelicm -stop-after=greedy",
        "-run-pass=none -stop-after=greedy",
        "-filter-print-funcs=g",
        "a.mir b.mir",
        "-o",
    ];
    insta::assert_snapshot!(
        commands.map(|command| format!("$ mirc {command}\n{}", errors(command, FUNCTION))).concat()
    );
}

#[test]
fn errors_of_all_functions_come_in_each_format() {
    let input = FUNCTION.replace("V_MOV_B32_e32", "V_MOV_B32_e23")
        + &FUNCTION.replace("name: f", "name: g").replace("$exec", "$exce");
    insta::assert_snapshot!(
        ["human", "short", "json"].map(|format| errors(&format!("--error-format={format}"), &input)).join("\n")
    );
}

#[test]
fn bytes_that_are_not_text_are_located_and_never_echoed() {
    let done = capture(&[], b"# \x1b[2J\n---\nname: \x1b[2J\xff\n");
    let errors = String::from_utf8(done.errors).unwrap();
    assert!(errors.contains("<stdin>:3:11") && !errors.contains('\x1b'), "{errors}");
}

#[test]
fn dumps_and_differences() {
    let input = FUNCTION.to_owned() + &FUNCTION.replace("name: f", "name: g");
    let flags = "-run-pass=liveintervals,liveintervals -filetype=null -filter-print-funcs=g";
    insta::assert_snapshot!(output(
        &format!("{flags} -print-before-all -print-changed -print-after=liveintervals"),
        &input
    ));
    assert!(output(&format!("{flags} -time-passes"), &input).contains("%  liveintervals\n"));
}

#[test]
fn the_output_file_changes_only_after_success() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("in.mir");
    let (name, broken) =
        (path.to_str().unwrap(), format!("{FUNCTION}---\nname: g\nbody: |\n  bb.0:\n    NO_SUCH_OPCODE\n"));
    fs::write(&path, &broken).unwrap();
    assert_eq!(capture(&[name, "-o", name], b"").status, 1);
    assert_eq!(fs::read_to_string(&path).unwrap(), broken);

    fs::write(&path, FUNCTION).unwrap();
    let expected = capture(&[name], b"").output;
    assert_eq!(capture(&[name, "-o", name], b"").status, 0);
    assert_eq!((fs::read(&path).unwrap(), fs::read_dir(&folder).unwrap().count()), (expected, 1));
}

#[test]
fn threads_keep_the_order_of_the_file() {
    let printed = output("-simplify-mir", &many_functions());
    let names = printed.lines().filter_map(|line| line.strip_prefix("name:")).map(str::trim);
    assert!(names.eq((0..2500).map(|number| format!("f{number}"))));
}

#[test]
fn a_large_file_reads_as_it_does_from_a_pipe() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("in.mir");
    let (name, padding) = (path.to_str().unwrap(), "  ; padding\n".repeat(50_000));
    for comment in ["", "  # note\n"] {
        let text = format!("--- |\n{padding}{comment}  define void @f() {{ ret void }}\n...\n{FUNCTION}");
        fs::write(&path, &text).unwrap();
        assert_eq!(capture(&[name, "-o", name], b"").status, 0);
        assert!(fs::read_to_string(&path).unwrap() == output("", &text));
    }
    fs::write(&path, [padding.as_bytes(), b"#\xff"].concat()).unwrap();
    let errors = String::from_utf8(capture(&[name], b"").errors).unwrap();
    assert!(errors.contains("in.mir:50001:2") && errors.contains("not UTF-8"), "{errors}");
}

#[cfg(unix)]
#[test]
fn the_file_behind_an_open_stream_is_added_to() {
    let log = tempfile::NamedTempFile::new().unwrap();
    fs::write(&log, "earlier\n").unwrap();
    let stream = fs::File::options().append(true).open(&log).unwrap();
    let mut child =
        Command::new(MIRC).args(["-o", "/dev/stderr"]).stdin(Stdio::piped()).stderr(stream).spawn().unwrap();
    child.stdin.take().unwrap().write_all(FUNCTION.as_bytes()).unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(fs::read_to_string(&log).unwrap(), format!("earlier\n{}", output("", FUNCTION)));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let mut child =
        Command::new(MIRC).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(FUNCTION.as_bytes()).unwrap();
    let done = child.wait_with_output().unwrap();
    assert_eq!((done.status.code(), done.stderr), (Some(0), Vec::new()));
}

#[cfg(unix)]
#[test]
fn a_replaced_file_keeps_its_mode_and_its_links() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let (file, link) = (folder.path().join("file"), folder.path().join("link"));
    fs::write(&file, "").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&file, &link).unwrap();
    assert_eq!(capture(&["-o", link.to_str().unwrap()], FUNCTION.as_bytes()).status, 0);
    assert!(link.is_symlink() && fs::read_to_string(&file).unwrap().contains("S_ENDPGM"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);

    fs::remove_file(&file).unwrap();
    assert_eq!(capture(&["-o", link.to_str().unwrap()], FUNCTION.as_bytes()).status, 0);
    assert!(link.is_symlink() && file.is_file());
}

#[cfg(unix)]
#[test]
fn links_named_llc_and_filecheck_act_as_those_tools() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["llc", "FileCheck-22"] {
        std::os::unix::fs::symlink(MIRC, folder.path().join(name)).unwrap();
    }
    fs::write(folder.path().join("check"), format!("# CHECK: dead %0\n{FUNCTION}")).unwrap();
    let status = |line| Command::new("sh").args(["-c", line]).current_dir(&folder).output().unwrap().status.code();
    assert_eq!(status("./llc check -x mir -run-pass=liveintervals -o - | ./FileCheck-22 check"), Some(0));
    assert_eq!(status("./llc check -x mir -run-pass=none -o - | ./FileCheck-22 check"), Some(1));
    assert_eq!(status("./llc check -x mir -o -"), Some(1));
}

#[test]
fn help_completions_and_the_manual_cover_every_command() {
    for command in ["--help", "completions bash", "completions zsh", "manual"] {
        let text = output(command, "").to_lowercase().replace("\\-", "-");
        for word in ["check", "test", "equiv", "report", "run-pass", "stress-regalloc"] {
            assert!(text.contains(word), "{command} lacks {word}");
        }
    }
    assert!(output("--version", "").contains("LLVM version 22"));
    assert!(output("--list-cpus", "").contains("\ngfx1201\n"));
    assert!(output("--list-passes", "").contains("simple-register-coalescing"));
}
