// One pass's column. Only the rows in view exist as elements, so a function's length does not matter.

const ROW_HEIGHT = 18;
const GUTTER_WIDTH = 110;
const FOLLOWED_WIDTH = 64;
const SIGNS = { added: "+", changed: "~", moved: "↕", flagged: "·", removed: "−" };

class Column {
  constructor(stage, isInput) {
    this.stage = stage;
    this.current = -1;
    const counts = Object.entries(stage.counts).filter(([, count]) => count);
    const summary = counts.map(([mark, count]) => `${count} ${mark === "flagged" ? "with other flags" : mark}`).join(", ") || (isInput ? "" : "no change");
    const title = element("h2", "", stage.name, element("small", "", summary));
    this.canvas = element("canvas", "");
    this.rows = element("div", "rows");
    this.code = element("div", "code", this.rows);
    this.code.tabIndex = 0;
    const isIdle = !isInput && !counts.length && !stage.notes.length;
    this.node = element("section", isIdle ? "column idle" : "column", title, this.canvas, this.code);
    this.rows.style.height = `${stage.lines.length * ROW_HEIGHT}px`;
    this.canvas.style.width = `${stage.registers.length ? GUTTER_WIDTH + FOLLOWED_WIDTH : 0}px`;
    this.packRegisters();

    title.onclick = () => {
      this.node.classList.toggle("idle", page.active === this && !this.node.classList.contains("idle"));
      page.activate(this);
    };
    this.code.onscroll = () => this.draw();
    this.rows.onclick = (event) => {
      const line = event.target.closest(".row")?.dataset.line;
      if (line && getSelection().isCollapsed && !event.target.matches(".register")) page.goTo(this, Number(line), false);
    };
    this.canvas.onmousemove = (event) => { this.canvas.title = this.laneAt(event)?.title ?? ""; };
    this.canvas.onclick = (event) => page.follow(this.laneAt(event)?.name ?? "");
  }

  // Gives each register the first tracks that are free for all of its life, one track for each dword.
  packRegisters() {
    const freeFrom = [];
    for (const register of this.stage.registers) {
      register.start = Math.min(...register.lanes.map((lane) => lane.bounds[0]));
      register.end = Math.max(...register.lanes.map((lane) => lane.bounds.at(-1)));
    }
    for (const register of this.stage.registers.toSorted((a, b) => a.start - b.start)) {
      register.width = register.lanes.reduce((offset, lane) => (lane.offset = offset) + lane.width, 0);
      let track = 0;
      for (let end = 0; end < track + register.width; end++) if (freeFrom[end] > register.start) track = end + 1;
      for (let dword = 0; dword < register.width; dword++) freeFrom[track + dword] = register.end;
      register.track = track;
    }
    this.trackWidth = Math.min(7, (GUTTER_WIDTH - 6) / freeFrom.length);
  }

  laneAt(event) {
    const time = 2 * (event.offsetY + this.code.scrollTop) / ROW_HEIGHT;
    const track = Math.floor((event.offsetX - 4) / this.trackWidth);
    for (const register of this.stage.registers) {
      const lane = register.lanes.find(({ offset, width }) => track >= register.track + offset && track < register.track + offset + width);
      if (lane && isLive(lane, time)) return { name: register.name, title: `${register.name}:${register.class} ${lane.name}` };
    }
  }

  scrollTo(line, offset = this.code.clientHeight / 3) {
    this.code.scrollTop = line * ROW_HEIGHT - offset;
  }

  draw() {
    const first = Math.floor(this.code.scrollTop / ROW_HEIGHT);
    const end = Math.min(this.stage.lines.length, first + Math.ceil(this.code.clientHeight / ROW_HEIGHT) + 1);
    this.rows.style.paddingTop = `${first * ROW_HEIGHT}px`;
    this.rows.replaceChildren(...this.stage.lines.slice(first, end).map((text, index) => this.row(text, first + index)));
    this.drawIntervals(first, end);
  }

  row(text, line) {
    const { marks, sourceLines } = this.stage;
    const row = element("div", `row ${marks[line]}`, ...withRegisters(text));
    row.classList.toggle("label", text.startsWith("bb."));
    row.classList.toggle("current", line === this.current);
    row.dataset.line = line;
    row.dataset.margin = `${String(sourceLines[line] || "").padStart(5)} ${SIGNS[marks[line].trim().split(" ").at(-1)] ?? " "} `;
    return row;
  }

  drawIntervals(first, end) {
    const context = surface(this.canvas);
    const y = (time) => time * ROW_HEIGHT / 2 - this.code.scrollTop;
    const drawLane = (lane, x, width) => {
      for (let index = 0; index < lane.bounds.length; index += 2) {
        const [top, bottom] = [Math.max(-2, y(lane.bounds[index])), Math.min(innerHeight, y(lane.bounds[index + 1]))];
        if (top <= bottom) context.fillRect(x, top + 1, width, Math.max(3, bottom - top - 2));
      }
    };
    for (const register of this.stage.registers) {
      if (register.end < 2 * first || register.start > 2 * end) continue;
      const isFollowed = sameRegister(register.name, page.followed);
      context.fillStyle = isFollowed ? FOLLOWED_COLOUR : BANKS.find((bank) => bank.key === register.bank).colour;
      context.globalAlpha = isFollowed ? 1 : 0.55;
      for (const lane of register.lanes) drawLane(lane, 4 + (register.track + lane.offset) * this.trackWidth, (lane.width - 0.3) * this.trackWidth);
      if (register.name !== page.followed) continue;
      const width = Math.min(15, FOLLOWED_WIDTH / register.lanes.length);
      register.lanes.forEach((lane, index) => {
        context.fillStyle = FOLLOWED_COLOUR;
        drawLane(lane, GUTTER_WIDTH + index * width, width * 0.85);
        if (width >= 10) this.labelLane(context, lane.name, GUTTER_WIDTH + index * width + 3, Math.max(0, y(lane.bounds[0])) + 4);
      });
    }
  }

  labelLane(context, name, x, y) {
    context.save();
    context.fillStyle = getComputedStyle(this.node).color;
    context.rotate(Math.PI / 2);
    context.fillText(name, y, -x);
    context.restore();
  }
}

// Times count half lines: line N starts at 2N, and its instruction reads and writes at 2N + 1.
function isLive(lane, time) {
  return lane.bounds.findLastIndex((bound) => bound <= time) % 2 === 0;
}
