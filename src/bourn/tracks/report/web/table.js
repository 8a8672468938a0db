// The sortable, searchable table. Only the rows in sight exist, so its length costs nothing.

const ROW = parseInt(getComputedStyle(document.documentElement).getPropertyValue("--row"));
const NATURAL = new Intl.Collator("en", { numeric: true });

class Table {
  /** `on` may have `pick(row)`, `filter(rows)`, and `colour(column, row)` for a dot in a cell. */
  constructor(columns, on = {}) {
    Object.assign(this, { columns, on, scroller: byId("scroller") });
    this.order = this.shown = range(0, columns[0].values.length);
    const pen = Object.assign(element("canvas").getContext("2d"), { font: `600 13px ${FONT}` });
    const sample = this.order.filter((row) => row % Math.ceil(this.order.length / 200) === 0);
    let total = 0;
    for (const column of columns) {
      const texts = [`${column.name} ↑`, ...sample.map((row) => cell(column, row))];
      const width =
        Math.min(260, Math.max(...texts.map((text) => pen.measureText(text).width))) +
        (column.kind === "text" ? 38 : 22);
      const head = element(
        "th",
        { className: column.kind, style: { width: `${width}px` } },
        element("button", {}, column.name),
      );
      head.onclick = () => this.sort(column, head);
      byId("head").append(head);
      total += width;
    }
    this.scroller.firstElementChild.style.width = `${total}px`;
    this.scroller.onscroll = () => this.draw();
    this.scroller.onkeydown = (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      const next = this.shown[this.shown.indexOf(this.chosen) + step];
      if (next !== undefined) on.pick?.(next);
      return !step;
    };
    byId("search").oninput = () => this.search();
    new ResizeObserver(() => this.draw()).observe(this.scroller);
    this.draw();
  }

  /** Ascending, and then descending. Empty cells go last either way. */
  sort({ kind, values }, head) {
    const sign = head.ariaSort === "ascending" ? -1 : 1;
    const compare = kind === "text" ? NATURAL.compare : (a, b) => a - b;
    for (const other of byId("head").children) other.ariaSort = null;
    head.ariaSort = sign > 0 ? "ascending" : "descending";
    this.order.sort((a, b) =>
      values[a] === null || values[b] === null
        ? (values[a] === null) - (values[b] === null)
        : sign * compare(values[a], values[b]),
    );
    this.refresh();
  }

  /** Keep the rows whose text and whole numbers hold every word. A flag that is set is its name. */
  search() {
    const words = byId("search").value.toLowerCase().split(/\s+/);
    const wordsOf = ({ name, kind, values }, row) =>
      (kind === "flag" ? values[row] && name : values[row]?.toString()) || "";
    const searched = this.columns.filter(({ kind }) => kind !== "number" && kind !== "time");
    this.texts ??= range(0, this.order.length).map((row) =>
      searched
        .map((column) => wordsOf(column, row))
        .join("\n")
        .toLowerCase(),
    );
    this.matches = this.texts.map((text) => words.every((word) => text.includes(word)));
    this.refresh();
    this.on.filter?.(this.shown);
  }

  refresh() {
    this.shown = this.order.filter((row) => this.matches?.[row] ?? true);
    this.scroller.scrollTop = 0;
    this.draw();
  }

  choose(row) {
    this.chosen = row;
    const [top, { scrollTop, clientHeight }] = [this.shown.indexOf(row) * ROW, this.scroller];
    if (top >= 0)
      this.scroller.scrollTop = Math.min(top, Math.max(scrollTop, top + 2 * ROW - clientHeight));
    this.draw();
  }

  draw() {
    const { shown, order, on } = this;
    const first = Math.min(
      shown.length,
      Math.max(0, Math.floor(this.scroller.scrollTop / ROW) - 5),
    );
    const last = Math.min(shown.length, first + Math.ceil(this.scroller.clientHeight / ROW) + 15);
    const spacer = (rows) => element("tr", { style: { height: `${rows * ROW}px` } });
    const lines = shown.slice(first, last).map((row) => {
      const cells = this.columns.map((column) => {
        const [text, colour] = [cell(column, row), on.colour?.(column, row)];
        return element(
          "td",
          { className: column.kind, title: text },
          colour ? dot(colour) : "",
          text,
        );
      });
      const line = element(
        "tr",
        { ariaSelected: row === this.chosen, onclick: () => on.pick?.(row) },
        ...cells,
      );
      line.dataset.row = row;
      return line;
    });
    byId("rows").replaceChildren(spacer(first), ...lines, spacer(shown.length - last));
    const all = `${order.length.toLocaleString("en")} row${order.length === 1 ? "" : "s"}`;
    byId("count").textContent =
      shown.length < order.length ? `${shown.length.toLocaleString("en")} of ${all}` : all;
  }
}
