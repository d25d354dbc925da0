//! Reading and printing: files as people save them, limits, and mutated text.

mod stability;

use mirc::mir::Function;
use mirc::parse::{self, MAX_ERRORS_PER_FUNCTION, MAX_NESTING, MAX_OPERANDS, TargetOptions};
use mirc::target::{PhysReg, RegClass};
use stability::reprint;

const SAMPLES: [&str; 6] = [
    include_str!("../../../testdata/text/debug-info.mir"),
    include_str!("../../../testdata/text/generic.mir"),
    include_str!("../../../testdata/text/header.mir"),
    include_str!("../../../testdata/text/memory.mir"),
    include_str!("../../../testdata/text/operands.mir"),
    include_str!("../../../testdata/text/successors.mir"),
];

/// The machine functions as they are printed, without the IR, which keeps the input's layout.
fn printed_functions(text: &str) -> String {
    let printed = reprint(text, false).unwrap_or_else(|errors| panic!("{errors:?} in:\n{text}"));
    printed.split_once("\n...\n").unwrap().1.to_owned()
}

fn messages(text: &str) -> Vec<String> {
    reprint(text, false).expect_err("the text is refused").into_iter().map(|error| error.message).collect()
}

fn with_body(lines: &str) -> String {
    format!("---\nname: f\nbody: |\n  bb.0:\n{lines}")
}

#[test]
fn the_way_a_file_is_saved_does_not_matter() {
    let habits: [fn(&str) -> String; 9] = [
        |text| text.replace('\n', "\r\n"),
        |text| format!("\u{feff}{text}"),
        |text| text.trim_end().to_owned(),
        |text| text.replace('\n', " \t\n"),
        |text| text.replace("\n...\n", "\n"),
        |text| text.replace('\n', "\n\n# note\n"),
        |text| text.replace("\n    S_", "\n\tS_").replace("\n    $", "\n$").replace("\n  bb.", "\nbb."),
        |text| text.replace("\nbody: |", "\n'body':   |- # the code").replace("\n---\n", "\n--- # next\n"),
        |text| format!("%YAML 1.2\n{text}\n\n---\n# nothing\n...\n"),
    ];
    for sample in SAMPLES {
        for habit in habits {
            assert_eq!(printed_functions(&habit(sample)), printed_functions(sample));
        }
    }
}

#[test]
fn names_can_be_quoted_and_need_not_be_ascii() {
    let spellings = [
        ("größe", "\"größe\"", "\"gr\\C3\\B6\\C3\\9Fe\""),
        ("\"gr\\u00f6\\xdfe\"", "\"größe\"", "\"gr\\C3\\B6\\C3\\9Fe\""),
        ("'it''s: #1'", "'it''s: #1'", "\"it's: #1\""),
        ("'true'", "'true'", "true"),
        ("12", "'12'", "\"12\""),
    ];
    for (written, in_yaml, in_ir) in spellings {
        let text = format!("name: {written}\n");
        let printed = reprint(&text, true).unwrap();
        assert!(printed.contains(&format!("name:            {in_yaml}\n")), "{printed}");
        assert!(printed.contains(&format!("define void @{in_ir}()")), "{printed}");
        assert!(stability::check(&text, true));
    }
}

#[test]
fn a_file_of_the_wrong_kind_is_told_so() {
    let cases = [
        ("", "no machine function"),
        ("# only a comment\n--- |\n  define void @f() { ret void }\n...\n", "no machine function"),
        ("; ModuleID = 'a'\ndefine void @f() {\n  ret void\n}\n", "this is LLVM IR, not MIR"),
        ("--- |\n  target triple = \"x86_64-linux\"\n...\n---\nname: f\n", "the target is `x86_64-linux`"),
        ("bb.0:\n  S_ENDPGM 0\n", "instructions belong in a function's `body: |`"),
        ("name: f\rbody: |\r  bb.0:\r", "end in CR alone"),
        ("name: f\nbody:\n  bb.0:\n    S_ENDPGM 0\n", "with the bar"),
        ("name: f\nframeInfo:\n  hasCalls: true\n\tstackSize: 4\n", "indented with a tab"),
        ("name: f\n  é: 4\n", "indented by 2"),
        ("\x1b[1mname: f\n", "colour code"),
        ("name: f\nbody: |\n  bb.0:\n\u{a0}   S_ENDPGM 0\n", "the character U+00A0"),
        ("name: f\nbody: |\n  S_ENDPGM 0\n", "expected a block label"),
        ("name: f\nname: g\n", "`name` is given twice"),
        ("name: f\n---\nname: f\n", "`f` is defined twice"),
        ("--- |\n  define void @f() { ret void }\nname: f\n", "a `---` line must come between"),
    ];
    for (text, wanted) in cases {
        let found = messages(text);
        assert!(found.len() == 1 && found[0].contains(wanted), "{found:?} for {text:?}");
        assert!(!stability::check(text, false));
    }
}

#[test]
fn numbers_in_the_header_take_a_sign_and_a_radix() {
    let with_offset = |number: &str| format!("name: f\nframeInfo:\n  offsetAdjustment: {number}\n");
    for number in ["-24", "-0x18", "-0b11000", "-0o30", "-030"] {
        assert!(printed_functions(&with_offset(number)).contains("offsetAdjustment: -24\n"), "{number}");
    }
    for number in ["0x+18", "--24", "0b2", "2147483648"] {
        assert!(messages(&with_offset(number))[0].contains("expected a number"), "{number}");
    }
}

#[test]
fn the_header_names_virtual_registers_by_number() {
    let body = "body: |\n  bb.0:\n    %a:vgpr_32 = COPY $vgpr0\n";
    for entry in [
        "liveins:\n  - { reg: '$vgpr0', virtual-reg: '%a' }",
        "registers:\n  - { id: 0, class: vgpr_32, preferred-register: '%a' }",
        "registers:\n  - { id: 0, class: vgpr_32, preferred-register: '%a', flags: [  ] }",
    ] {
        let found = messages(&format!("name: f\n{entry}\n{body}"));
        assert!(found.len() == 1 && found[0].contains("a register with a number"), "{found:?}");
    }
}

#[test]
fn the_ir_is_printed_alike_however_it_is_saved() {
    let ir = "  target triple = \"amdgcn\"\n  \n  define void @f() \"target-cpu\"=\"gfx1100\" {\n    ret void\n  }\n";
    let habits: [fn(&str) -> String; 7] = [
        str::to_owned,
        |ir| ir.replace('\n', "\r\n"),
        |ir| ir.replace("\n  \n", "\n\n"),
        |ir| ir.replace("\n  \n", "\n  \n  # note\n"),
        |ir| ir.lines().map(|line| format!("   {line}\n")).collect(),
        |ir| format!("  \n{ir}  \n"),
        |ir| format!("{} \n", ir.trim_end()),
    ];
    for habit in habits {
        let printed = reprint(&format!("--- |\n{}...\n---\nname: f\n", habit(ir)), true).unwrap();
        assert!(printed.starts_with(&format!("--- |\n{ir}...\n---\n")), "{printed}");
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let deep = 100 * MAX_NESTING;
    assert!(messages(&format!("name: f\nstack: {}", "[".repeat(deep)))[0].contains("levels deep"));
    assert!(messages(&format!("name: f\nstack:\n{}", "- ".repeat(deep)))[0].contains("levels deep"));
    let location = "!DILocation(inlinedAt: ".repeat(deep);
    assert!(messages(&with_body(&format!("S_NOP 0, debug-location {location}")))[0].contains("nested"));
    let operands = ", implicit $m0".repeat(MAX_OPERANDS);
    assert!(messages(&with_body(&format!("S_NOP 0{operands}")))[0].contains("operands"));
    assert!(messages(&with_body(&"successors: %bb.0\n".repeat(100)))[0].contains("lists of successors"));
    assert!(messages(&with_body("%4294967296:vgpr_32 = IMPLICIT_DEF"))[0].contains("fits in 32 bits"));
    assert_eq!(messages(&with_body(&"S_NOP\u{a0}\n".repeat(1000))).len(), MAX_ERRORS_PER_FUNCTION);
}

#[test]
fn long_chains_need_no_stack() {
    let blocks: String = (1..30_000).map(|number| format!("  bb.{number}:\n")).collect();
    assert!(printed_functions(&with_body(&blocks)).contains("successors: %bb.29999(0x80000000)"));
    let nodes: String = (1..30_000).map(|number| format!("  !{number} = !{{!{}}}\n", number - 1)).collect();
    let text = format!("--- |\n  declare void @f()\n  !all = !{{!29999}}\n  !0 = !{{}}\n{nodes}---\nname: f\n");
    assert!(reprint(&text, true).unwrap().contains("  !29999 = !{}\n"));
}

#[test]
fn the_output_carries_its_target() {
    let text = "--- |\n  define void @f() #0 { ret void }\n  attributes #0 = { \"target-features\"=\"+cumode\" }\n\
                ---\nname: f\n";
    let flags = ["-mtriple=amdgcn-amd-amdpal", "-mcpu=gfx1030", "-mattr=+wavefrontsize64", "-run-pass=none"];
    let printed = String::from_utf8(mirc::cli::capture(&flags, text.as_bytes()).output).unwrap();
    let subtarget = &parse::functions(&printed, &TargetOptions::default()).unwrap()[0].subtarget;
    assert_eq!((subtarget.os, subtarget.cpu(), subtarget.wave_size()), (mirc::target::Os::Pal, "gfx1030", 64));
    assert!(subtarget.has(mirc::target::Feature::CUMODE));
}

#[test]
fn the_split_flag_is_printed_if_it_was_read() {
    assert!(printed_functions(&with_body("$sgpr0 = lr-split COPY $sgpr1")).contains("$sgpr0 = lr-split COPY $sgpr1\n"));
}

fn kernel(cpu: &str, attributes: &str) -> Function {
    let ir = format!("--- |\n  define amdgpu_kernel void @f() \"target-cpu\"=\"{cpu}\" {attributes} {{ ret void }}\n");
    let target = TargetOptions { triple: Some("amdgcn-amd-amdhsa".into()), ..TargetOptions::default() };
    parse::functions(&format!("{ir}---\nname: f\n"), &target).unwrap().remove(0)
}

#[test]
fn attributes_decide_how_many_registers_are_free() {
    let small_groups = "\"amdgpu-flat-work-group-size\"=\"1,64\"";
    let cases = [
        ("gfx900", "", [102, 64, 0]),
        ("gfx900", small_groups, [102, 256, 0]),
        ("gfx802", "", [90, 64, 0]),
        ("gfx900", "\"amdgpu-waves-per-eu\"=\"8\"", [74, 32, 0]),
        ("gfx900", "\"amdgpu-num-sgpr\"=\"30\" \"amdgpu-num-vgpr\"=\"40\"", [24, 40, 0]),
        ("gfx900", "\"amdgpu-num-sgpr\"=\"0x1e\" \"amdgpu-num-vgpr\"=\"050\"", [24, 40, 0]),
        ("gfx908", "", [102, 63, 64]),
        ("gfx90a", "", [102, 64, 64]),
        ("gfx90a", "\"amdgpu-agpr-alloc\"=\"0\"", [102, 128, 0]),
        ("gfx1100", "", [106, 192, 0]),
        ("gfx1250", small_groups, [106, 1024, 0]),
    ];
    for (cpu, attributes, wanted) in cases {
        let function = kernel(cpu, attributes);
        let free = |class: RegClass| class.members().iter().filter(|&&reg| !function.is_reserved(reg)).count();
        assert_eq!([RegClass::SGPR_32, RegClass::VGPR_32, RegClass::AGPR_32].map(free), wanted, "{cpu} {attributes}");
        assert!(function.is_reserved(PhysReg::EXEC_LO) && !function.is_reserved(PhysReg::VCC));
    }
}

/// Changes a few places, mostly with pieces of the sample itself so that the result is often valid.
fn mutate(sample: &str, random: &mut impl FnMut(usize) -> usize) -> String {
    const STRANGERS: [&str; 12] = ["\n", "é", "\"", "'", "{", "}", "(", "#", "-", "0", "99999999999999999999", "\t"];
    let mut pieces: Vec<&str> = match random(3) {
        0 => sample.split_inclusive('\n').collect(),
        1 => sample.split_inclusive([' ', '\n']).collect(),
        _ => sample.split_inclusive(|c: char| !c.is_ascii_alphabetic()).collect(),
    };
    for _ in 0..=random(3) {
        let (here, there) = (random(pieces.len()), random(pieces.len()));
        match random(5) {
            0 => pieces[here] = "",
            1 => pieces.swap(here, there),
            2 => pieces[here] = pieces[there],
            3 => pieces.insert(here, pieces[there]),
            _ => pieces.insert(here, STRANGERS[random(STRANGERS.len())]),
        }
    }
    pieces.concat()
}

#[test]
fn mutated_text_is_refused_or_printed_stably() {
    let mut state = 0x9e37_79b9_7f4a_7c15_u64;
    let mut random = |bound: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    };
    let mut accepted = 0;
    for sample in SAMPLES {
        let is_code = |line: &&str| !line.trim_start().starts_with("; CHECK") && !line.starts_with('#');
        let code: String = sample.split_inclusive('\n').filter(is_code).collect();
        assert!(stability::check(&code, false) && stability::check(&code, true));
        accepted += (0..200).filter(|round| stability::check(&mutate(&code, &mut random), round % 2 == 0)).count();
    }
    assert!(accepted > 60, "only {accepted} mutants were valid");
}
