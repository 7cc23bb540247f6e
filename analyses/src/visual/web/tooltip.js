// The card that describes a frame.

import { html } from "./dom.js";

/** @import {Cast, Frames} from "./types.js" */

const TOOLTIP_GAP = 14;

/** @type {Partial<Record<Cast["kinds"][number], string>>} */
const KIND_TEXTS = {
  merged: "frames that are each too narrow to keep",
  truncated: "stacks whose outer callers are missing",
  thread: "thread",
  kernel: "kernel",
  inlined: "inlined",
  unnamed: "no symbol",
};

/** Where a label's code is, and what is special about it. @param {Cast} cast @param {number} label */
export function whereabouts({ binaries, kinds }, label) {
  return [binaries[label], KIND_TEXTS[kinds[label]]].filter(Boolean).join(" · ");
}

export class Tooltip {
  element = html("div", { class: "tooltip", role: "status", hidden: "" });

  /** @param {Frames} frames @param {number} node @param {number} x @param {number} y Within the window. */
  show({ cast, tree, describe }, node, x, y) {
    const label = tree.labels[node];
    const rows = describe(node).map(([heading, ...values]) =>
      html("tr", {}, html("th", {}, heading), ...values.map((value) => html("td", {}, value))),
    );
    this.element.replaceChildren(
      html("strong", {}, cast.names[label]),
      html("div", { class: "muted" }, whereabouts(cast, label)),
      html("table", {}, ...rows),
    );
    this.element.hidden = false;
    const { offsetWidth: width, offsetHeight: height } = this.element;
    const top = y + TOOLTIP_GAP + height < innerHeight ? y + TOOLTIP_GAP : y - TOOLTIP_GAP - height;
    const left = Math.min(x + TOOLTIP_GAP, innerWidth - width - TOOLTIP_GAP);
    this.element.style.translate = `${Math.max(0, Math.round(left))}px ${Math.max(0, Math.round(top))}px`;
  }

  hide() {
    this.element.hidden = true;
  }
}
