//! Defines a pass outside the library and runs it ahead of a built-in one:
//!
//!     cargo run --example add_a_pass
//!
//! To give a pass to the command line instead, put it in `src/passes/` and add it to `PASSES`.

use mirc::diagnostic::Diagnostic;
use mirc::mir::Function;
use mirc::parse::{self, TargetOptions};
use mirc::passes::driver::{Plan, Selection};
use mirc::passes::pipeline::Step;
use mirc::passes::{Context, Pass};
use mirc::print;
use mirc::target::Opcode;

static DROP_NOPS: Pass = Pass::new("drop-nops", "Deletes each S_NOP that names no register", drop_nops);

fn drop_nops(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let nops = function.all_insts().filter(|inst| inst.opcode() == Opcode::S_NOP && inst.regs().next().is_none());
    for nop in nops.map(|inst| inst.id).collect::<Vec<_>>() {
        context.journal.explain(function, nop, || "deleted: it names no register".to_owned());
        // Every edit goes through the function, which marks the cached analyses as outdated.
        function.remove(nop);
    }
    Ok(())
}

const INPUT: &str = "---
name: example
tracksRegLiveness: true
body: |
  bb.0:
    %0:vgpr_32 = V_MOV_B32_e32 1, implicit $exec
    S_NOP 0
    %1:vgpr_32 = COPY %0
    S_ENDPGM 0, implicit %1
...
";

fn main() -> Result<(), Vec<Diagnostic>> {
    let coalescer = Pass::named("register-coalescer").expect("it is built in");
    let plan = Plan {
        steps: vec![Step::from(&DROP_NOPS), Step::from(coalescer)],
        verified: Selection::ALL,
        ..Plan::default()
    };
    let target = TargetOptions { triple: Some("amdgcn-amd-amdhsa".into()), cpu: Some("gfx906".into()), features: None };
    for mut function in parse::functions(INPUT, &target)? {
        plan.run(&mut function, &mut ())?;
        let mut text = Vec::new();
        print::body(&function, &print::Options::default(), &mut text);
        print!("{}", String::from_utf8_lossy(&text));
    }
    Ok(())
}
