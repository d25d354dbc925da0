//! A function's body as the lines of a column.

use serde_json::{Value, json};

use crate::diagnostic::Span;
use crate::mir::{BlockId, Function, IdVec, InstId, VirtReg};
use crate::print;

pub struct Line {
    pub text: String,
    /// The same in every stage that has this instruction, or this line of a block's head.
    pub key: usize,
    pub span: Span,
}

pub struct Listing {
    pub lines: Vec<Line>,
    pub line_of_inst: IdVec<InstId, usize>,
    /// The line of each block's label, and the line after its last.
    pub lines_of_block: IdVec<BlockId, (usize, usize)>,
}

impl Listing {
    pub fn of(function: &Function) -> Listing {
        let mut listing = Listing {
            lines: Vec::new(),
            line_of_inst: IdVec::filled(function.inst_count(), 0),
            lines_of_block: IdVec::filled(function.block_count(), (0, 0)),
        };
        let mut body = Vec::new();
        print::body(function, &print::Options { simplify: true, lr_split: true }, &mut body);
        let body = String::from_utf8_lossy(&body);
        let mut printed = body
            .lines()
            .filter(|line| !matches!(line.trim(), "" | "}"))
            .map(|line| line[2..].trim_end_matches(" {"))
            .peekable();
        for block in function.blocks() {
            let first = listing.lines.len();
            for (kind, start) in (1..).zip(["bb.", "  successors:", "  liveins:"]) {
                let span = if kind == 1 { function.block(block).span } else { Span::default() };
                let line = printed.next_if(|line| line.starts_with(start));
                listing.lines.extend(line.map(|text| Line {
                    text: text.to_owned(),
                    key: 4 * block.index() + kind,
                    span,
                }));
            }
            for (inst, text) in function.insts(block).zip(printed.by_ref()) {
                listing.line_of_inst[inst.id] = listing.lines.len();
                listing.lines.push(Line {
                    text: with_written_names(text, function),
                    key: 4 * inst.id.index(),
                    span: inst.span(),
                });
            }
            listing.lines_of_block[block] = (first, listing.lines.len());
        }
        listing
    }

    /// The blocks in layout order, with their successors as positions in that order.
    pub fn graph(&self, function: &Function) -> Value {
        let mut position = IdVec::filled(function.block_count(), 0);
        function.blocks().enumerate().for_each(|(index, block)| position[block] = index);
        let describe = |block: BlockId| {
            let successors: Value =
                function.block(block).successors().iter().map(|&successor| position[successor]).collect();
            json!({ "name": format!("bb.{}", block.index()), "line": self.lines_of_block[block].0, "successors": successors })
        };
        function.blocks().map(describe).collect()
    }
}

/// The printer renumbers virtual registers, but the explanations beside these lines use the input's names.
fn with_written_names(line: &str, function: &Function) -> String {
    let mut pieces = line.split('%');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    let has_odd_quotes = |text: &str| text.matches('"').count() % 2 == 1;
    let mut is_quoted = has_odd_quotes(&text);
    for piece in pieces {
        let (digits, rest) = piece.split_at(piece.bytes().take_while(u8::is_ascii_digit).count());
        match digits.parse().ok().filter(|&number| number < function.virt_reg_count() && !is_quoted) {
            Some(number) => text.extend([&function.spelling(VirtReg::new(number)), rest]),
            None => text.extend(["%", piece]),
        }
        is_quoted ^= has_odd_quotes(piece);
    }
    text
}
