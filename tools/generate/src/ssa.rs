//! Spells a sketch in SSA form: each write makes a new register, and PHIs join them.

use crate::sketch::{ARGUMENTS, Part, Sketch, Statement};
use std::collections::BTreeMap;
use std::fmt::Write;

/// By variable: the number of the register that holds it.
type Names = Vec<Option<usize>>;

struct Renamer<'a> {
    sketch: &'a Sketch,
    predecessors: Vec<Vec<usize>>,
    /// By block and statement: the register for the written variable. The next one is for the written part.
    defs: Vec<Vec<usize>>,
    /// By block and variable.
    phis: BTreeMap<(usize, usize), usize>,
    at_end: Vec<Option<Names>>,
    next: usize,
}

pub fn body(sketch: &Sketch) -> String {
    let count = sketch.blocks.len();
    let leads_to = |to: usize| (0..count).filter(|&from| sketch.blocks[from].successors.contains(&to)).collect();
    let mut numbers = (0..).step_by(2);
    let defs = sketch.blocks.iter().map(|block| numbers.by_ref().take(block.statements.len()).collect()).collect();
    let mut renamer = Renamer {
        sketch,
        predecessors: (0..count).map(leads_to).collect(),
        defs,
        phis: BTreeMap::new(),
        at_end: vec![None; count],
        next: numbers.next().unwrap_or_default(),
    };
    while renamer.propagate() {}
    (0..count).map(|block| renamer.block(block)).collect()
}

impl Renamer<'_> {
    /// One round over the blocks. Returns whether anything changed.
    fn propagate(&mut self) -> bool {
        let known = self.at_end.clone();
        for block in 0..self.sketch.blocks.len() {
            let mut names = self.at_start(block);
            for (statement, &number) in self.sketch.blocks[block].statements.iter().zip(&self.defs[block]) {
                statement.def.into_iter().for_each(|def| names[def.variable] = Some(number));
            }
            self.at_end[block] = Some(names);
        }
        self.at_end != known
    }

    fn at_start(&mut self, block: usize) -> Names {
        let incoming: Vec<&Names> = self.predecessors[block].iter().flat_map(|&from| &self.at_end[from]).collect();
        let mut name = |variable: usize| {
            let first = incoming.iter().find_map(|names| names[variable])?;
            let differs = incoming.iter().any(|names| names[variable] != Some(first));
            if differs && !self.sketch.variables[variable].is_temporary {
                self.next += 1;
                self.phis.entry((block, variable)).or_insert(self.next);
            }
            Some(self.phis.get(&(block, variable)).copied().unwrap_or(first))
        };
        (0..self.sketch.variables.len()).map(&mut name).collect()
    }

    fn block(&mut self, block: usize) -> String {
        let mut text = self.sketch.label(block, if block == 0 { ARGUMENTS } else { "" });
        let mut names = self.at_start(block);
        for (&(_, variable), phi) in self.phis.range((block, 0)..(block + 1, 0)) {
            let input = |&from: &usize| Some(format!("%{}, %bb.{from}", self.at_end[from].as_ref()?[variable]?));
            let inputs: Vec<String> = self.predecessors[block].iter().filter_map(input).collect();
            let _ = writeln!(text, "    %{phi}:{} = PHI {}", self.sketch.class_of(variable), inputs.join(", "));
        }
        for (statement, &number) in self.sketch.blocks[block].statements.iter().zip(&self.defs[block]) {
            text += &self.statement(statement, number, &names);
            statement.def.into_iter().for_each(|def| names[def.variable] = Some(number));
        }
        text
    }

    fn statement(&self, statement: &Statement, number: usize, names: &Names) -> String {
        let sketch = self.sketch;
        let name = |variable: usize| names[variable].expect("a variable is written before it is read");
        let instruction = statement.spelled(|part: Part| sketch.virtual_name(name(part.variable), part));
        let Some(def) = statement.def else { return format!("    {instruction}\n") };
        let whole = format!("    %{number}:{} =", sketch.class_of(def.variable));
        if sketch.is_whole(def) {
            return format!("{whole} {instruction}\n");
        }
        let (part, index) = (number + 1, def.index());
        let class = sketch.target.class(sketch.variables[def.variable].bank, def.width);
        let assembly = match statement.forgets {
            true => format!("REG_SEQUENCE %{part}, %subreg.{index}"),
            false => format!("INSERT_SUBREG %{}, %{part}, %subreg.{index}", name(def.variable)),
        };
        format!("    %{part}:{class} = {instruction}\n{whole} {assembly}\n")
    }
}
