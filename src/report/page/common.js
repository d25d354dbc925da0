// What the other scripts share. Text from the input only ever becomes a text node.

const BANKS = [
  { key: "sgpr", name: "SGPR", colour: "#1a9c7b" },
  { key: "vgpr", name: "VGPR", colour: "#3b82e6" },
  { key: "agpr", name: "AGPR", colour: "#c257c9" },
];
const FOLLOWED_COLOUR = "#e8a400";
const FAINT_COLOUR = "#858d9b";
const REGISTER = /(\$[a-z][a-z0-9_]*|%(?!(?:bb|stack|fixed-stack|ir|ir-block|subreg|const|jump-table)\.)[\w$-]+)/;

const find = (selector) => document.querySelector(selector);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

// A physical register is the same as any tuple that shares a part with it.
function sameRegister(a, b) {
  if (a[0] !== "$" || b[0] !== "$") return a === b;
  const parts = (name) => name.match(/[a-z]+gpr\d+|ttmp\d+/g) ?? [name.replace(/_(lo|hi)$/, "")];
  return parts(a).some((part) => parts(b).includes(part));
}

function mentions(text, register) {
  return text.split(REGISTER).some((piece, index) => index % 2 && sameRegister(piece, register));
}

// Text as nodes, in which each register can be clicked.
function withRegisters(text) {
  return text.split(REGISTER).map((piece, index) =>
    index % 2 ? element("span", sameRegister(piece, page.followed) ? "register followed" : "register", piece) : piece);
}

// A cleared drawing context in CSS pixels.
function surface(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px system-ui, sans-serif";
  return context;
}

// Marks each line of a stage against the stages around it. A line keeps its key through the passes.
function markChanges(stages) {
  for (const stage of stages) {
    stage.lineOf = new Map(stage.keys.map((key, line) => [key, line]));
    stage.marks = stage.keys.map(() => "");
    stage.counts = { added: 0, changed: 0, moved: 0, flagged: 0, removed: 0 };
  }
  stages.slice(1).forEach((stage, index) => {
    const before = stages[index];
    const origins = stage.keys.map((key) => before.lineOf.get(key));
    const inPlace = longestAscending(origins);
    origins.forEach((origin, line) => {
      const mark = origin === undefined ? "added" : compareLines(before.lines[origin], stage.lines[line], inPlace.has(line));
      stage.marks[line] = mark;
      if (mark) stage.counts[mark]++;
    });
    before.keys.forEach((key, line) => {
      if (stage.lineOf.has(key)) return;
      before.marks[line] += " removed";
      stage.counts.removed++;
    });
  });
}

// Passes rewrite liveness flags wholesale, which must not drown what else they do.
function compareLines(before, after, isInPlace) {
  const withoutFlags = (text) => text.replace(/\b(killed|dead|renamable) /g, "");
  if (before !== after && withoutFlags(before) !== withoutFlags(after)) return "changed";
  return !isInPlace ? "moved" : before === after ? "" : "flagged";
}

// The indices of a longest ascending subsequence: the lines that did not move.
function longestAscending(values) {
  const tails = [], previous = [];
  values.forEach((value, index) => {
    if (value === undefined) return;
    let low = 0, high = tails.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (values[tails[middle]] < value) low = middle + 1; else high = middle;
    }
    previous[index] = tails[low - 1];
    tails[low] = index;
  });
  const kept = new Set();
  for (let index = tails.at(-1); index !== undefined; index = previous[index]) kept.add(index);
  return kept;
}
