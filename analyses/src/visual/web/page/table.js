// A sortable table of functions. Rows are made as they scroll into view.

import { button, html, swatch } from "../dom.js";
import { shortenName } from "../layout.js";
import { MERGED } from "../tree.js";

/** @import {Cast, Column, Rows} from "../types.js" */

const ROWS_AT_ONCE = 40;
/** What a side table's other column, padding and larger font take from a name's room. */
const SIDE_TABLE_PIXELS = 140;
const NAME_COLUMN = "Function";
const BINARY_COLUMN = "Binary";

/** Whether a label stands for code, and not for a thread or a marker. @param {Cast} cast @param {number} label */
export function isFunction({ kinds }, label) {
  return label > MERGED && kinds[label] !== "thread" && kinds[label] !== "truncated";
}

/** @param {Column} column */
function numberClass({ isMinor }) {
  return isMinor ? "number minor" : "number";
}

/** @param {Column} column @param {number} label */
function numberCell(column, label) {
  const { text, bar, colour } = column;
  const tint = colour?.(label);
  const cell = html(
    "td",
    { class: numberClass(column) },
    tint ? html("mark", { style: `background:${tint}` }, text(label)) : text(label),
  );
  if (bar) cell.style.setProperty("--bar", `${(100 * bar(label)).toFixed(1)}%`);
  return cell;
}

/**
 * Largest first by a column, with ties settled by the last column. Without one, alphabetically by `texts`.
 * @param {Rows} rows @param {Column | undefined} column @param {string[]} texts
 */
function sortLabels({ labels, columns }, column, texts) {
  const [keys, tieKeys] = [column, column && columns.at(-1)].map((by) => {
    const values = new Float64Array(texts.length);
    if (by) for (const label of labels) values[label] = by.key(label);
    return values;
  });
  /** @type {(left: number, right: number) => number} */
  const byText = (left, right) => (texts[left] < texts[right] ? -1 : Number(texts[left] > texts[right]));
  return labels.toSorted(
    (left, right) => keys[right] - keys[left] || tieKeys[right] - tieKeys[left] || byText(left, right),
  );
}

export class FunctionTable {
  #head = html("tr");
  #body = html("tbody");
  #nameTitle;
  #isMain;
  /** @type {{cast: Cast, rows: Rows} | undefined} */
  #shown;
  /** @type {number[]} */
  #order = [];
  /** The title of the column that gives the order, if the user chose one. */
  #sortedBy = "";
  #isFlipped = false;
  #marked = -1;
  element = html("div", { class: "table" }, html("table", {}, html("thead", {}, this.#head), this.#body));

  /** @param {(label: number) => void} onChoice @param {string} [nameTitle] With a title of its own, it is a side table. */
  constructor(onChoice, nameTitle = NAME_COLUMN) {
    this.#nameTitle = nameTitle;
    this.#isMain = nameTitle === NAME_COLUMN;
    const rowOf = (/** @type {globalThis.Event} */ { target }) => /** @type {Element} */ (target).closest("tr");
    const choose = (/** @type {HTMLTableRowElement | null} */ row) => row && onChoice(this.#order[row.sectionRowIndex]);
    this.#body.addEventListener("click", (event) => choose(rowOf(event)));
    this.#body.addEventListener("keydown", (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, Enter: 0 }[event.key];
      if (step === undefined) return;
      event.preventDefault();
      const index = Math.max(0, Math.min(this.#order.length - 1, (rowOf(event)?.sectionRowIndex ?? 0) + step));
      if (index >= this.#body.rows.length) this.#addRows();
      this.#body.rows[index].focus();
      // Choosing replaces a side table's rows, so there it takes Enter.
      if (this.#isMain || !step) choose(this.#body.rows[index]);
    });
    this.element.addEventListener("scroll", () => {
      const { scrollTop, clientHeight, scrollHeight } = this.element;
      if (scrollTop + 2 * clientHeight > scrollHeight) this.#addRows();
    });
  }

  /** The label in the first row. */
  get first() {
    return this.#order[0] ?? -1;
  }

  /** @param {Cast} cast @param {Rows} rows */
  show(cast, rows) {
    const hadFocus = this.#body.contains(document.activeElement);
    this.#shown = { cast, rows };
    const sortedBy = this.#sortedBy || rows.columns[0].title;
    const headings = [...rows.columns, { title: this.#nameTitle, hint: "" }];
    if (this.#isMain) headings.push({ title: BINARY_COLUMN, hint: "" });
    const column = rows.columns.find(({ title }) => title === sortedBy);
    this.#order = sortLabels(rows, column, sortedBy === BINARY_COLUMN ? cast.binaries : cast.names);
    if (this.#isFlipped) this.#order.reverse();
    const direction = Boolean(column) === this.#isFlipped ? "ascending" : "descending";
    this.#head.replaceChildren(
      ...headings.map(({ title, hint }, index) => {
        const kind =
          index < rows.columns.length
            ? numberClass(rows.columns[index])
            : title === BINARY_COLUMN
              ? "binary minor"
              : "name";
        const sort = button(title, () => this.#sort(title, title === sortedBy, index), { title: hint });
        return html("th", { class: kind, "aria-sort": title === sortedBy ? direction : "none" }, sort);
      }),
    );
    this.#body.replaceChildren();
    this.element.scrollTop = 0;
    this.#addRows();
    if (hadFocus) this.#body.rows[0]?.focus();
  }

  /** Highlights a label's row, and makes it the one that Tab stops at. @param {number} label */
  mark(label) {
    this.#marked = label;
    const rows = [...this.#body.rows];
    const marked = rows.find((_, index) => this.#order[index] === label);
    for (const row of rows) {
      row.setAttribute("aria-current", String(row === marked));
      row.tabIndex = row === (marked ?? rows[0]) ? 0 : -1;
    }
  }

  /** @param {string} title @param {boolean} wasSorted @param {number} index */
  #sort(title, wasSorted, index) {
    [this.#sortedBy, this.#isFlipped] = [title, wasSorted && !this.#isFlipped];
    if (this.#shown) this.show(this.#shown.cast, this.#shown.rows);
    this.#head.querySelectorAll("button")[index].focus();
  }

  #addRows() {
    if (!this.#shown) return;
    const { cast, rows } = this.#shown;
    const room = this.#isMain ? Infinity : this.element.clientWidth - SIDE_TABLE_PIXELS;
    const made = this.#body.rows.length;
    for (const label of this.#order.slice(made, made + ROWS_AT_ONCE)) {
      const [name, binary] = [cast.names[label], cast.binaries[label]];
      const inlined = cast.kinds[label] === "inlined" ? html("span", { class: "muted" }, " (inlined)") : "";
      const cells = rows.columns.map((column) => numberCell(column, label));
      cells.push(
        html("td", { class: "name", title: name }, swatch(cast.colours[label]), shortenName(name, room).text, inlined),
      );
      if (this.#isMain) cells.push(html("td", { class: "binary minor muted", title: binary }, binary));
      this.#body.append(html("tr", {}, ...cells));
    }
    this.mark(this.#marked);
  }
}
