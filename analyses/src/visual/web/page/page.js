// Keeps the page's parts in step with the view, the search and the chosen function.

import { button, byId, html } from "../dom.js";
import { FlameGraph, legend } from "../flame.js";
import { Search } from "../search.js";
import { canvasPainter } from "./canvas.js";
import { Detail } from "./detail.js";
import { FunctionTable, isFunction } from "./table.js";

/** @import {View} from "../types.js" */

export class Page {
  #view;
  #flame;
  #table = new FunctionTable((label) => this.#chooseAndReveal(label));
  #detail = new Detail(byId("detail"), (label) => this.#chooseAndReveal(label));
  /** The function that the user chose. Until then the detail follows the table's first row. */
  #chosen = -1;
  #expand = button("Expand", () => this.#toggleExpansion(), { id: "expand", "aria-pressed": "false" });
  search = new Search(() => {
    this.refresh();
    this.#flame.revealMatch();
  });

  /** @param {View} view */
  constructor(view) {
    this.#view = view;
    this.#flame = new FlameGraph(canvasPainter, view.frames(), true);
    this.#flame.onChoice = (label) => this.#choose(label);
    byId("remark").before(this.#flame.element);
    byId("functions").append(this.#table.element);
  }

  /** @param {View} view */
  show(view) {
    this.#view = view;
    byId("above").replaceChildren(...view.above);
    const tools = [...view.controls, this.#expand, this.#flame.resetButton, legend(view.cast)];
    byId("graph-tools").replaceChildren(html("h2", {}, "Flame graph"), ...tools);
    this.refresh();
  }

  /** Redraws everything, after the view's numbers or the search changed. */
  refresh() {
    const view = this.#view;
    const [frames, matches, { labels, columns }] = [view.frames(), this.search.matches(view.cast), view.functions()];
    Object.assign(this.#flame, { frames, matches });
    this.search.showShare(frames, matches);
    this.#table.show(view.cast, { labels: matches ? labels.filter((label) => matches[label]) : labels, columns });
    byId("remark").textContent = view.remark();
    this.#showChosen();
  }

  #toggleExpansion() {
    this.#expand.ariaPressed = String(this.#expand.ariaPressed !== "true");
  }

  /** @param {number} label */
  #choose(label) {
    if (isFunction(this.#view.cast, label)) this.#chosen = label;
    this.#showChosen();
  }

  /** @param {number} label */
  #chooseAndReveal(label) {
    this.#choose(label);
    this.#flame.reveal((other) => other === label);
  }

  #showChosen() {
    const label = this.#chosen < 0 ? this.#table.first : this.#chosen;
    this.#table.mark(label);
    byId("detail").classList.toggle("empty", label < 0);
    if (label >= 0) this.#detail.show(this.#view, label);
    this.#flame.marked = label;
    this.#flame.draw();
  }
}
