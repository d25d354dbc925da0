//! The rematerializer's steps one by one, and on generated functions in any order.

mod programs;
mod properties;

use mirc::analysis::{Analyses, Liveness};
use mirc::mir::{Function, InstId, VirtReg};
use mirc::parse::{self, TargetOptions};
use mirc::passes::rematerializer::{Choice, Refusal, Region, RegionId, Rematerializer};
use mirc::print;

struct Bench {
    function: Function,
    liveness: Liveness,
    values: Rematerializer,
}

fn parsed(text: &str) -> Function {
    let target = TargetOptions { cpu: Some("gfx906".into()), ..TargetOptions::default() };
    parse::functions(text, &target).unwrap_or_else(|errors| panic!("{errors:?} in:\n{text}")).remove(0)
}

fn document(function: &Function) -> String {
    let mut out = Vec::new();
    print::function(function, &print::Options::default(), &mut out);
    String::from_utf8(out).unwrap()
}

impl Bench {
    fn new(text: &str) -> Bench {
        let mut function = parsed(text);
        let liveness = Analyses::default().take_liveness(&mut function);
        let values = Rematerializer::new(&function, &liveness, Region::of_blocks(&function));
        Bench { function, liveness, values }
    }

    /// Each item is a block, with `;` between its instructions.
    fn of_blocks(blocks: &[&str]) -> Bench {
        let block =
            |(number, insts): (usize, &&str)| format!("  bb.{number}:\n    {}\n", insts.replace("; ", "\n    "));
        let body: String = blocks.iter().enumerate().map(block).collect();
        Bench::new(&format!("---\nname: f\ntracksRegLiveness: true\nbody: |\n{body}    S_ENDPGM 0\n"))
    }

    fn users(&self, version: VirtReg) -> Vec<InstId> {
        self.values.users(&self.function, &self.liveness, version)
    }

    fn clone_to(&mut self, version: VirtReg, block: usize, choose: fn(VirtReg) -> Choice) -> Result<VirtReg, Refusal> {
        self.values.clone_to_region(&mut self.function, &mut self.liveness, version, RegionId::new(block), choose)
    }

    fn roll_back(&mut self, clone: VirtReg) {
        self.values.roll_back(&mut self.function, &mut self.liveness, clone);
    }

    /// For each block, each instruction's virtual registers: `1=0,0` writes `%1` and reads `%0` twice.
    fn outline(&self) -> Vec<String> {
        let numbers = |operands: Vec<mirc::mir::RegOperand>| {
            let regs = operands.iter().filter_map(|operand| operand.reg.virt());
            regs.map(|reg| reg.index().to_string()).collect::<Vec<_>>().join(",")
        };
        let inst =
            |inst: mirc::mir::Inst| format!("{}={}", numbers(inst.defs().collect()), numbers(inst.uses().collect()));
        let block =
            |block| self.function.insts(block).map(inst).filter(|text| text != "=").collect::<Vec<_>>().join(" ");
        self.function.blocks().map(block).collect()
    }
}

const fn reg(number: usize) -> VirtReg {
    VirtReg::new(number)
}

fn afresh(_: VirtReg) -> Choice {
    Choice::Clone
}

/// `%0` reaches `%3` on two paths.
fn diamond() -> Bench {
    Bench::of_blocks(&[
        "%0:vgpr_32 = V_MOV_B32_e32 1, implicit $exec; %1:vgpr_32 = V_NOT_B32_e32 %0, implicit $exec; \
         %2:vgpr_32 = V_BFREV_B32_e32 %0, implicit $exec; %3:vgpr_32 = V_ADD_U32_e32 %1, %2, implicit $exec",
        "S_NOP 0, implicit %3",
    ])
}

#[test]
fn a_tree_is_cloned_whole_and_its_region_empties() {
    let mut bench = diamond();
    let clone = bench.clone_to(reg(3), 1, afresh).unwrap();
    assert_eq!(bench.outline(), ["", "4= 5=4 6=4 7=5,6 =7"]);
    bench.roll_back(clone);
    assert_eq!(bench.outline(), diamond().outline());
}

#[test]
fn a_tree_is_cloned_step_by_step() {
    let mut bench = diamond();
    bench.clone_to(reg(3), 1, Choice::Reuse).unwrap();
    assert_eq!(bench.outline(), ["0= 1=0 2=0", "4=1,2 =4"]);
    bench.clone_to(reg(1), 1, afresh).unwrap();
    assert_eq!(bench.outline(), ["0= 2=0", "5= 6=5 4=6,2 =4"]);
    bench.clone_to(reg(2), 1, |_| Choice::Reuse(reg(5))).unwrap();
    assert_eq!(bench.outline(), ["", "5= 6=5 7=5 4=6,7 =4"]);
    bench.roll_back(reg(5));
    assert_eq!(bench.outline(), ["0=", "6=0 7=0 4=6,7 =4"]);
}

#[test]
fn clones_are_rolled_back_singly_or_together() {
    let uses = "S_NOP 0, implicit %0";
    let mut bench = Bench::of_blocks(&["%0:sreg_32 = S_MOV_B32 1", uses, uses, uses]);
    let clones = [1, 2, 3].map(|block| bench.clone_to(reg(0), block, afresh).unwrap());
    assert_eq!(bench.outline(), ["", "1= =1", "2= =2", "3= =3"]);
    bench.roll_back(clones[1]);
    assert_eq!(bench.outline(), ["0=", "1= =1", "=0", "3= =3"]);
    bench.values.roll_back_value(&mut bench.function, &mut bench.liveness, reg(0));
    assert_eq!(bench.outline(), ["0=", "=0", "=0", "=0"]);
}

#[test]
fn a_clone_of_a_clone_takes_the_name_of_its_original() {
    let mut bench = Bench::of_blocks(&["%0:sreg_32 = S_MOV_B32 1", "S_NOP 1", "S_NOP 0, implicit %0"]);
    let (user, middle) = (bench.users(reg(0)), bench.function.all_insts().nth(1).unwrap().id);
    let Bench { function, liveness, values } = &mut bench;
    let plan = values.plan(function, liveness, reg(0), middle, afresh).unwrap();
    let first = values.carry_out(function, liveness, plan);
    values.transfer(function, liveness, (reg(0), first), &user).unwrap();
    assert_eq!(bench.outline(), ["", "1=", "=1"]);
    bench.clone_to(first, 2, afresh).unwrap();
    assert_eq!(bench.outline(), ["", "", "2= =2"]);
    bench.values.commit(&mut bench.function, &mut bench.liveness);
    assert!(document(&bench.function).contains("%0:sreg_32 = S_MOV_B32 1\n    S_NOP 0, implicit %0\n"));
    assert_eq!(bench.function.virt_reg_count(), 1);
}

#[test]
fn other_inputs_must_keep_the_lanes_that_are_read() {
    let attempt = |between: &str, after: &str| {
        let start = "S_NOP 0, implicit-def %0:vreg_64; %1:vgpr_32 = V_NOT_B32_e32 %0.sub0, implicit $exec";
        Bench::of_blocks(&[start, between, "S_NOP 0, implicit %1", after]).clone_to(reg(1), 2, afresh)
    };
    assert_eq!(attempt("S_NOP 0, implicit-def %0.sub1", "S_NOP 0, implicit %0"), Ok(reg(2)));
    assert_eq!(attempt("S_NOP 0, implicit-def %0.sub0", "S_NOP 0, implicit %0"), Err(Refusal::Unavailable(reg(0))));
    assert_eq!(attempt("S_NOP 0", "S_NOP 0, implicit %0.sub1"), Err(Refusal::Unavailable(reg(0))));
}

#[test]
fn only_registers_that_can_be_recomputed_are_values() {
    let bench = Bench::of_blocks(&[
        "undef %0.sub0:sreg_64 = S_MOV_B32 1; %0.sub1:sreg_64 = S_MOV_B32 2; \
         undef %1.sub0:sreg_64 = S_MOV_B32 1; %2:sreg_32 = S_MOV_B32 1; %2:sreg_32 = S_MOV_B32 %2; \
         $sgpr0 = S_MOV_B32 1; %3:sreg_32 = S_MOV_B32 $sgpr0; %4:sreg_32 = S_MOV_B32 1",
        "%1.sub1:sreg_64 = S_MOV_B32 2; S_NOP 0, implicit %0, implicit %1, implicit %2, implicit %3",
    ]);
    assert_eq!(bench.values.originals().collect::<Vec<_>>(), [reg(0)]);
}

#[test]
fn a_lane_that_one_path_discards_is_unavailable() {
    let mut bench = Bench::of_blocks(&[
        "undef %0.sub1:vreg_64 = V_MOV_B32_e32 1, implicit $exec; %1:vgpr_32 = V_NOT_B32_e32 %0.sub1, implicit $exec; \
         S_CBRANCH_SCC1 %bb.2, implicit undef $scc",
        "undef %0.sub0:vreg_64 = V_MOV_B32_e32 2, implicit $exec",
        "S_NOP 0, implicit %1; S_NOP 0, implicit %0",
    ]);
    assert_eq!(bench.clone_to(reg(1), 2, afresh), Err(Refusal::Unavailable(reg(0))));
}
