//! Inputs that stretch one dimension each, as LLVM IR or as MIR.

use std::fmt::Write;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Shape {
    /// 500 functions of a few instructions
    Tiny,
    /// One kernel of 100 divergent branches, with values that cross them all
    Blocks,
    /// One kernel of 30 steps on 1024-bit vectors
    Tuples,
    /// One kernel of 500 values, each with a source line and two variables
    Debug,
    /// One block of 400 loads and stores that may alias
    Memory,
    /// One function of 40 calls, with more values live than there are registers
    Calls,
    /// MIR with a chain of 2,000 copies, for the passes before allocation
    Copies,
}

impl Shape {
    /// A file name and its text, at `scale` times the size that each shape's description gives.
    pub fn file(self, scale: usize) -> (&'static str, String) {
        let mut text = String::new();
        let (name, outcome) = match self {
            Shape::Tiny => ("tiny.ll", tiny(&mut text, 500 * scale)),
            Shape::Blocks => ("blocks.ll", blocks(&mut text, 100 * scale)),
            Shape::Tuples => ("tuples.ll", tuples(&mut text, 30 * scale)),
            Shape::Debug => ("debug.ll", debug(&mut text, 500 * scale)),
            Shape::Memory => ("memory.ll", memory(&mut text, 200 * scale)),
            Shape::Calls => ("calls.ll", calls(&mut text, 40 * scale)),
            Shape::Copies => ("copies.mir", copies(&mut text, 2000 * scale)),
        };
        outcome.expect("a string takes any text");
        (name, text)
    }
}

type Written = std::fmt::Result;

/// Opens a kernel in which `%q` points to the thread's own element.
fn open_kernel(text: &mut String, attachment: &str) -> Written {
    writeln!(text, "define amdgpu_kernel void @kernel(ptr addrspace(1) %p, ptr addrspace(1) %r) {attachment} {{")?;
    writeln!(text, "join0:\n%id = call i32 @llvm.amdgcn.workitem.id.x()")?;
    writeln!(text, "%q = getelementptr <32 x float>, ptr addrspace(1) %p, i32 %id")
}

/// Loads `count` values, and returns their names.
fn load_values(text: &mut String, count: usize, ty: &str) -> Result<Vec<String>, std::fmt::Error> {
    (0..count).try_for_each(|index| writeln!(text, "%start{index} = load volatile {ty}, ptr addrspace(1) %q"))?;
    Ok((0..count).map(|index| format!("%start{index}")).collect())
}

fn close(text: &mut String, values: &[String], ty: &str) -> Written {
    values.iter().try_for_each(|value| writeln!(text, "store volatile {ty} {value}, ptr addrspace(1) %q"))?;
    writeln!(text, "ret void\n}}")
}

fn tiny(text: &mut String, count: usize) -> Written {
    (0..count).try_for_each(|n| {
        writeln!(text, "define i32 @f{n}(i32 %a, i32 %b) {{\n%s = add i32 %a, {n}\n%t = xor i32 %s, %b\nret i32 %t\n}}")
    })
}

fn blocks(text: &mut String, count: usize) -> Written {
    open_kernel(text, "")?;
    let mut live = load_values(text, 40, "i32")?;
    for n in 0..count {
        let (tested, changed, next) = (live[n * 7 % 40].clone(), &mut live[n * 11 % 23], n + 1);
        writeln!(text, "%c{n} = icmp ult i32 {tested}, {next}\nbr i1 %c{n}, label %then{n}, label %join{next}")?;
        writeln!(text, "then{n}:\n%l{n} = load volatile i32, ptr addrspace(1) %q\n%m{n} = mul i32 %l{n}, {changed}")?;
        writeln!(text, "br label %join{next}\njoin{next}:\n%v{n} = phi i32 [{changed}, %join{n}], [%m{n}, %then{n}]")?;
        *changed = format!("%v{n}");
    }
    close(text, &live, "i32")
}

fn tuples(text: &mut String, count: usize) -> Written {
    const WIDE: &str = "<32 x float>";
    open_kernel(text, "")?;
    let mut live = load_values(text, 3, WIDE)?;
    for n in 0..count {
        let (from, into) = (live[(n + 1) % 3].clone(), &mut live[n % 3]);
        writeln!(
            text,
            "%i{n} = load volatile i32, ptr addrspace(1) %r\n%e{n} = extractelement {WIDE} {from}, i32 %i{n}"
        )?;
        writeln!(
            text,
            "%f{n} = fadd float %e{n}, 1.0\n%w{n} = insertelement {WIDE} {into}, float %f{n}, i32 {}",
            n * 5 % 32
        )?;
        *into = format!("%w{n}");
    }
    close(text, &live, WIDE)
}

fn debug(text: &mut String, count: usize) -> Written {
    open_kernel(text, "!dbg !3")?;
    let mut live = load_values(text, 50, "i32")?;
    for n in 0..count {
        let (other, own) = (live[n * 7 % 50].clone(), &mut live[n * 3 % 50]);
        let place = format!("!DILocation(line: {}, scope: !3)", n + 1);
        writeln!(text, "%s{n} = mul i32 {own}, {other}, !dbg {place}\n%d{n} = xor i32 %s{n}, {n}, !dbg {place}")?;
        writeln!(text, "#dbg_value(i32 %s{n}, !{}, !DIExpression(), {place})", 10 + n)?;
        writeln!(text, "#dbg_value(i32 %d{n}, !{}, !DIExpression(), {place})", 10 + n % 20)?;
        *own = format!("%d{n}");
    }
    close(text, &live, "i32")?;
    writeln!(text, "!llvm.dbg.cu = !{{!0}}\n!llvm.module.flags = !{{!2}}")?;
    writeln!(text, "!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, emissionKind: FullDebug)")?;
    writeln!(
        text,
        "!1 = !DIFile(filename: \"k.c\", directory: \".\")\n!2 = !{{i32 2, !\"Debug Info Version\", i32 3}}"
    )?;
    writeln!(
        text,
        "!3 = distinct !DISubprogram(name: \"kernel\", file: !1, type: !4, spFlags: DISPFlagDefinition, unit: !0)"
    )?;
    writeln!(text, "!4 = !DISubroutineType(types: !{{}})\n!5 = !DIBasicType(name: \"int\", size: 32)")?;
    (0..count).try_for_each(|n| writeln!(text, "!{} = !DILocalVariable(name: \"v{n}\", scope: !3, type: !5)", 10 + n))
}

fn memory(text: &mut String, count: usize) -> Written {
    open_kernel(text, "")?;
    writeln!(text, "%index0 = load i32, ptr addrspace(1) %q")?;
    for n in 0..count {
        writeln!(text, "%from{n} = getelementptr i32, ptr addrspace(1) %p, i32 %index{n}")?;
        writeln!(text, "%index{} = load i32, ptr addrspace(1) %from{n}", n + 1)?;
        writeln!(text, "%to{n} = getelementptr i32, ptr addrspace(1) %r, i32 %index{n}")?;
        writeln!(text, "store i32 {n}, ptr addrspace(1) %to{n}")?;
    }
    close(text, &[], "i32")
}

fn calls(text: &mut String, count: usize) -> Written {
    writeln!(text, "declare i64 @step(i64, i64)\ndefine void @caller(ptr addrspace(1) %q) {{")?;
    let mut live = load_values(text, 80, "i64")?;
    for n in 0..count {
        let (other, own) = (live[n * 7 % 80].clone(), &mut live[n * 3 % 80]);
        writeln!(text, "%c{n} = call i64 @step(i64 {own}, i64 {other})\n%v{n} = add i64 %c{n}, {own}")?;
        *own = format!("%v{n}");
    }
    close(text, &live, "i64")
}

/// Whole copies, with a write of one part after every eighth.
fn copies(text: &mut String, count: usize) -> Written {
    writeln!(
        text,
        "---\nname: copies\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    liveins: $vgpr0_vgpr1_vgpr2_vgpr3"
    )?;
    writeln!(text, "    %0:vreg_128 = COPY $vgpr0_vgpr1_vgpr2_vgpr3")?;
    for n in 1..=count {
        writeln!(text, "    %{n}:vreg_128 = COPY %{}", n - 1)?;
        if n % 8 == 0 {
            writeln!(text, "    %{n}.sub{}:vreg_128 = V_NOT_B32_e32 %{n}.sub{}, implicit $exec", n / 8 % 4, n / 8 % 3)?;
        }
    }
    writeln!(text, "    S_ENDPGM 0, implicit %{count}\n...")
}
