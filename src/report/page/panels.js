// The panels under the columns. They describe the active column.

const highest = (values) => values.reduce((a, b) => Math.max(a, b), 0);

function setTitle(panel, title, detail) {
  find(`${panel} h2`).replaceChildren(title, element("small", "", detail));
}

function drawPressure(column) {
  const { stage } = column, canvas = find("#pressure canvas"), context = surface(canvas);
  const banks = BANKS.map((bank) => ({ ...bank, values: stage.pressure[bank.key], peak: highest(stage.pressure[bank.key]) }));
  const used = banks.filter((bank) => bank.peak);
  const peaks = used.map((bank) => `${bank.peak} ${bank.name}`).join(", ");
  setTitle("#pressure", "Pressure", used.length ? `after ${stage.name}: ${peaks}, ${stage.waves} waves` : "no register is known to be live");
  if (!used.length) return void (canvas.onclick = null);

  const [left, width, height] = [30, canvas.clientWidth - 90, canvas.clientHeight - 30];
  const nextStep = stage.steps.find((step) => step.vgprs >= banks[1].peak)?.vgprs ?? 0;
  const top = highest([nextStep, ...used.map((bank) => bank.peak)]) * 1.05;
  const x = (line) => left + width * line / stage.lines.length;
  const y = (count) => 8 + height * (1 - count / top);
  context.fillStyle = FAINT_COLOUR;
  context.fillText("0", 6, y(0) + 4);
  context.fillRect(left, y(0), width, 1);
  let labelled = Infinity;
  for (const step of stage.steps.filter((step) => step.vgprs <= top)) {
    context.fillRect(left, y(step.vgprs), width, 0.5);
    if (labelled - y(step.vgprs) < 12) continue;
    labelled = y(step.vgprs);
    context.fillText(step.vgprs, 6, labelled + 4);
    context.fillText(`${step.waves} waves`, left + width + 4, labelled + 4);
  }
  if (column.current >= 0) context.fillRect(x(column.current + 0.5), 8, 1, height);
  used.forEach((bank, index) => {
    context.strokeStyle = context.fillStyle = bank.colour;
    context.lineWidth = 1.5;
    context.beginPath();
    bank.values.forEach((count, line) => [line, line + 1].forEach((edge) => context.lineTo(x(edge), y(count))));
    context.stroke();
    context.fillText(`— ${bank.name}`, left + 70 * index, height + 24);
  });
  canvas.onclick = (event) => {
    const line = Math.floor((event.offsetX - left) / width * stage.lines.length);
    page.goTo(column, Math.max(0, Math.min(stage.lines.length - 1, line)), true);
  };
}

function listPeak(column) {
  const { stage } = column;
  const bank = BANKS[highest(stage.pressure.vgpr) ? 1 : highest(stage.pressure.agpr) ? 2 : 0];
  const values = stage.pressure[bank.key], peak = highest(values);
  const line = values.indexOf(peak);
  const rows = document.createDocumentFragment();
  for (const register of stage.registers.filter((register) => register.bank === bank.key)) {
    const lanes = register.lanes.filter((lane) => isLive(lane, 2 * line + 1));
    const names = lanes.length < register.lanes.length ? lanes.map((lane) => lane.name).join(" ") : "";
    if (lanes.length) rows.append(element("div", "", ...withRegisters(register.name), element("span", "faint", `:${register.class} ${names}`)));
  }
  if (peak) rows.prepend(link(column, line, `after ${stage.lines[line].match(/\b[A-Z]\w+|^bb\.\d+/)?.[0]}, line ${stage.sourceLines[line]}:`));
  setTitle("#peak", "Live at the peak", peak ? `${peak} ${bank.name}` : "");
  find("#peak .scroll").replaceChildren(rows);
}

function link(column, line, text) {
  const node = element("div", "note", ...withRegisters(text));
  if (line >= 0) node.onclick = () => page.goTo(column, line, true);
  return node;
}

// An explanation points at the instruction as the pass found it, which is in the column before.
function listNotes(column) {
  const before = page.columns[page.columns.indexOf(column) - 1] ?? column;
  const { notes } = column.stage, rows = document.createDocumentFragment();
  const shown = page.followed ? notes.filter((note) => mentions(note.text, page.followed)) : notes;
  const lineOf = new Map(before.stage.sourceLines.map((source, line) => [source, line]));
  for (const note of shown) {
    rows.append(link(before, note.line ? lineOf.get(note.line) : -1, note.line ? `line ${note.line}: ${note.text}` : note.text));
  }
  setTitle("#notes", "Decisions", page.followed ? `${shown.length} of ${notes.length} mention ${page.followed}` : `${notes.length} by ${column.stage.name}`);
  find("#notes .scroll").replaceChildren(rows);
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// Each block's row is the longest path to it that takes no back edge.
function rankBlocks(blocks) {
  const postorder = [], seen = new Set();
  blocks.forEach((_, root) => {
    const stack = seen.has(root) ? [] : [root];
    while (stack.length) {
      seen.add(stack.at(-1));
      const next = blocks[stack.at(-1)].successors.find((successor) => !seen.has(successor));
      if (next === undefined) postorder.push(stack.pop()); else stack.push(next);
    }
  });
  const ranks = blocks.map(() => 0), done = new Set();
  for (const block of postorder.reverse()) {
    done.add(block);
    for (const next of blocks[block].successors) if (!done.has(next)) ranks[next] = Math.max(ranks[next], ranks[block] + 1);
  }
  return ranks;
}

function drawGraph(column) {
  const { blocks } = column.stage, ranks = rankBlocks(blocks), widths = [];
  const places = ranks.map((rank) => ({ rank, order: (widths[rank] = (widths[rank] ?? 0) + 1) - 1 }));
  const width = highest(widths) * 66 + 70;
  const centres = places.map(({ rank, order }) => ({ x: width / 2 + (order - (widths[rank] - 1) / 2) * 66, y: 16 + rank * 40 }));
  const arrow = shape("marker", { id: "arrow", refX: 6, refY: 3, markerWidth: 6, markerHeight: 6, orient: "auto" }, shape("path", { d: "M0 0L6 3L0 6z" }));
  const svg = shape("svg", { width, height: widths.length * 40 }, arrow);
  blocks.forEach((block, index) => {
    const from = centres[index];
    for (const next of block.successors) {
      const to = centres[next], drop = ranks[next] - ranks[index], side = drop > 0 ? 27 : -27;
      const d = drop === 1 ? `M${from.x} ${from.y + 10}L${to.x} ${to.y - 10}`
        : `M${from.x + side} ${from.y + 5}C${from.x + 2.4 * side} ${from.y + 14} ${to.x + 2.4 * side} ${to.y - 14} ${to.x + side} ${to.y - 5}`;
      svg.append(shape("path", { d, class: drop > 0 ? "" : "back", "marker-end": "url(#arrow)" }));
    }
  });
  blocks.forEach((block, index) => {
    const { x, y } = centres[index];
    const node = shape("g", {}, shape("rect", { x: x - 27, y: y - 10, width: 54, height: 20, rx: 4 }), shape("text", { x, y: y + 4 }, block.name));
    node.onclick = () => page.goTo(column, block.line, true);
    svg.append(node);
  });
  find("#graph .scroll").replaceChildren(svg);
}

function markCurrentBlock(column) {
  find("#graph g.current")?.classList.remove("current");
  const node = document.querySelectorAll("#graph g")[column.stage.blocks.findLastIndex((block) => block.line <= column.current)];
  node?.classList.add("current");
  node?.scrollIntoView({ block: "nearest", inline: "nearest" });
}
