// The state of the page, and its controls.

const page = {
  columns: [],
  active: null,
  followed: "",

  // A function's data is parsed only when it is shown.
  show(index) {
    const { texts, stages } = JSON.parse(document.querySelectorAll("script.function")[index].textContent);
    for (const stage of stages) stage.lines = stage.lines.map((text) => texts[text]);
    markChanges(stages);
    this.columns = stages.map((stage, position) => new Column(stage, position === 0));
    find("#columns").replaceChildren(...this.columns.map((column) => column.node));
    this.followed = find("#follow").value = "";
    this.activate(this.columns.findLast((column) => !column.node.classList.contains("idle")));
  },

  activate(column) {
    this.active = column;
    for (const other of this.columns) other.node.classList.toggle("active", other === column);
    drawGraph(column);
    this.follow(this.followed);
  },

  follow(register) {
    this.followed = register;
    if (find("#follow").value.trim() !== register) find("#follow").value = register;
    this.mentionLines = register ? this.active.stage.lines.flatMap((text, line) => (mentions(text, register) ? [line] : [])) : [];
    find("#mentions").textContent = register ? `on ${this.mentionLines.length} lines` : "";
    listPeak(this.active);
    listNotes(this.active);
    this.draw();
  },

  // Marks a line, and brings the same instruction, or the nearest above it, to the same height in the other columns.
  goTo(column, line, scrolls) {
    if (scrolls) column.scrollTo(line);
    else if (this.active !== column) this.activate(column);
    const offset = line * ROW_HEIGHT - column.code.scrollTop;
    for (const other of this.columns) {
      const shared = column.stage.keys.findLast((key, above) => above <= line && other.stage.lineOf.has(key));
      other.current = other.stage.lineOf.get(column.stage.keys[line]) ?? -1;
      if (other !== column) other.scrollTo(other.stage.lineOf.get(shared) ?? 0, offset);
    }
    markCurrentBlock(this.active);
    this.draw();
  },

  step(forward) {
    const { current } = this.active, lines = this.mentionLines;
    const line = forward ? lines.find((line) => line > current) ?? lines[0] : lines.findLast((line) => line < current) ?? lines.at(-1);
    if (line !== undefined) this.goTo(this.active, line, true);
  },

  draw() {
    for (const column of this.columns) column.draw();
    drawPressure(this.active);
  },
};

const contents = JSON.parse(find("#contents").textContent);
document.title = `${contents.file} - mirc report`;
find("#file").textContent = contents.file;
contents.functions.forEach((name, index) => find("#function").add(new Option(name, index)));
find("#function").onchange = (event) => page.show(event.target.selectedIndex);
find("#follow").oninput = (event) => page.follow(event.target.value.trim());
find("#next").onclick = () => page.step(true);
find("#previous").onclick = () => page.step(false);
addEventListener("resize", () => page.draw());
addEventListener("click", ({ target }) => {
  if (target.classList.contains("register")) page.follow(target.textContent === page.followed ? "" : target.textContent);
});
addEventListener("keydown", ({ key, target, ctrlKey, metaKey }) => {
  if (key === "Escape") page.follow("");
  if ((key === "n" || key === "p") && !ctrlKey && !metaKey && !target.matches("input, select")) page.step(key === "n");
});
page.show(0);
