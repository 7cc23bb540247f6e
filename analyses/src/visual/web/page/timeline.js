// Each thread's activity over time. Dragging selects a range, and a thread's name selects the thread.

import { button, html, swatch } from "../dom.js";
import { amount, countOf, percent } from "../format.js";
import { outermost } from "../tree.js";
import { freshContext } from "./canvas.js";

/** @import {Event, Selection, Sums, Tree} from "../types.js" */

const BAR_PIXELS = 4;
const TICK_PIXELS = 90;
const ACTIVITY_COLOUR = "#f2ac62";
const MARKED_COLOUR = "#3f7be6";
/** With more cells than this, the other views wait for the end of a drag. */
const FEW_CELLS = 100_000;

/** Nanoseconds as seconds, exactly. @param {bigint} time */
function exactSeconds(time) {
  return `${time / 1_000_000_000n}.${String(time % 1_000_000_000n).padStart(9, "0")}`.replace(/\.?0+$/, "");
}

/**
 * For each node, whether it is a frame of `label` or lies beyond one.
 * @param {Tree} tree @param {number} label
 */
function nodesFrom(tree, label) {
  const isBeyond = new Uint8Array(tree.labels.length);
  for (const node of outermost(tree, (other) => other === label)) isBeyond.fill(1, node, tree.ends[node]);
  return isBeyond;
}

/** The weight of each slot; or with a label, of its stacks that hold that. @param {Event} event @param {number} label */
function sumSlots({ trees, tips, cells }, label = 0) {
  const [inNode, inUpNode] = trees.map((tree) => nodesFrom(tree, label));
  const inTip = new Uint8Array(tips.nodes.length);
  for (let tip = 0; tip < inTip.length; tip++)
    inTip[tip] = tips.functions[tip] === label ? 1 : inUpNode[tips.nodes[tip]];
  const { firsts, nodes, tips: cellTips, weights } = cells;
  const sums = new Float64Array(firsts.length - 1);
  for (let slot = 0; slot < sums.length; slot++) {
    let sum = 0;
    for (let cell = firsts[slot], end = firsts[slot + 1]; cell < end; cell++) {
      if (inNode[nodes[cell]] | inTip[cellTips[cell]]) sum += weights[cell];
    }
    sums[slot] = sum;
  }
  return sums;
}

export class Timeline {
  #event;
  #onChange;
  #slots;
  /** @type {Float64Array | undefined} The part of each slot that is under the marked function. */
  #markedSlots;
  #marked = -1;
  #ticks = html("div", { class: "ticks" });
  #brush = html("div", { class: "brush" });
  #summary = html("output", { class: "summary" });
  #key = html("span", { class: "key muted" });
  #clear = button("Show all", () => this.#clearSelection(), { hidden: "" });
  #handles;
  #lanes;
  /** @type {Selection} */
  selection;

  /** @param {Event} event @param {() => void} onChange */
  constructor(event, onChange) {
    this.#event = event;
    this.#onChange = onChange;
    this.#slots = sumSlots(event);
    this.selection = { from: 0, to: event.slices, lanes: new Set() };
    this.#handles = { from: this.#handle("from", "Start of the range"), to: this.#handle("to", "End of the range") };
    this.#lanes = event.lanes.map((name, lane) => this.#lane(name, lane));
    const track = html("div", { class: "track" }, this.#brush);
    const lanes = html("div", { class: "lanes-sheet" }, ...this.#lanes.map(({ row }) => row), track);
    const axis = html("div", { class: "axis" }, this.#ticks, this.#handles.from, this.#handles.to);
    this.element = html(
      "section",
      { id: "timeline", class: "card", "aria-label": "Threads over time" },
      html("div", { class: "toolbar" }, html("h2", {}, "Threads"), this.#summary, this.#clear, this.#key),
      html("div", { class: "lanes" }, event.axis ? axis : "", lanes),
    );
    for (const area of event.axis ? [track, axis] : []) {
      area.addEventListener("pointerdown", (press) => this.#drag(area, press));
    }
    this.element.addEventListener("keydown", ({ key }) => key === "Escape" && this.#clearSelection());
    new ResizeObserver(() => requestAnimationFrame(() => this.#paint())).observe(track);
  }

  get isWhole() {
    const { from, to, lanes } = this.selection;
    return to - from === this.#event.slices && !lanes.size;
  }

  /** Says what is selected. @param {Sums} sums Of the selection. */
  describe({ weights, samples }) {
    const { axis, unit, slices } = this.#event;
    const { from, to } = this.selection;
    const amounts = new Set([amount(weights[0], unit), countOf(samples[0], "sample")]);
    this.#summary.replaceChildren([...amounts].join(" in "));
    if (axis && to - from < slices) {
      const time = (/** @type {number} */ slice) => BigInt(axis.start) + BigInt(slice) * BigInt(axis.slice);
      const flag = `--time ${exactSeconds(time(from))},${exactSeconds(time(to) - 1n)}`;
      const code = html("code", { title: "Gives other commands the same range" }, flag);
      this.#summary.append(`, from ${this.#offset(from)} to ${this.#offset(to)} `, code);
    } else if (axis) this.#summary.append(html("span", { class: "muted" }, " · drag to select a range"));
    this.#clear.hidden = this.isWhole;
    this.#showSelection();
  }

  /** Shows when a function was on the stack. @param {number} label @param {string} name */
  mark(label, name) {
    if (label === this.#marked) return;
    this.#key.replaceChildren(swatch(MARKED_COLOUR), `in ${name}`);
    this.#marked = label;
    this.#markedSlots = sumSlots(this.#event, label);
    this.#paint();
  }

  /** @param {number} slice */
  #offset(slice) {
    return `${exactSeconds(BigInt(slice) * BigInt(this.#event.axis?.slice ?? 0))} s`;
  }

  /** @param {string} name @param {number} lane */
  #lane(name, lane) {
    const { slices } = this.#event;
    const sum = (/** @type {Float64Array} */ slots) => slots.reduce((left, right) => left + right, 0);
    const share = percent(sum(this.#slots.subarray(lane * slices, (lane + 1) * slices)), sum(this.#slots));
    const toggle = button(name, () => {
      if (!this.selection.lanes.delete(lane)) this.selection.lanes.add(lane);
      this.#onChange();
    });
    toggle.title = `${name}: show only the pressed threads`;
    const canvas = html("canvas");
    const label = html("div", { class: "lane-name" }, toggle, html("span", { class: "muted" }, share));
    return { toggle, canvas, row: html("div", { class: "lane" }, label, canvas) };
  }

  /** @param {"from" | "to"} end @param {string} name */
  #handle(end, name) {
    const { slices } = this.#event;
    const range = { "aria-valuemin": 0, "aria-valuemax": slices };
    const handle = html("div", { class: "handle", role: "slider", tabindex: 0, "aria-label": name, ...range });
    handle.addEventListener("keydown", (event) => {
      const size = event.shiftKey ? 1 : Math.ceil(slices / 50);
      const step = { ArrowLeft: -size, ArrowRight: size, Home: -slices, End: slices }[event.key];
      if (!step) return;
      event.preventDefault();
      const [least, most] = end === "from" ? [0, this.selection.to - 1] : [this.selection.from + 1, slices];
      this.selection[end] = Math.max(least, Math.min(most, this.selection[end] + step));
      this.#onChange();
    });
    return handle;
  }

  /** A press on a handle moves that end. A click anywhere else selects all. @param {HTMLElement} area @param {PointerEvent} press */
  #drag(area, press) {
    if (press.button) return;
    const { slices, cells } = this.#event;
    const { left, width } = area.getBoundingClientRect();
    const sliceAt = (/** @type {number} */ x) =>
      Math.max(0, Math.min(slices, Math.round(((x - left) / width) * slices)));
    let anchor = sliceAt(press.clientX);
    if (press.target === this.#handles.from) anchor = this.selection.to;
    if (press.target === this.#handles.to) anchor = this.selection.from;
    /** @param {PointerEvent} event */
    const follow = ({ clientX, type }) => {
      const [from, to] = [anchor, sliceAt(clientX)].sort((left, right) => left - right);
      Object.assign(this.selection, from < to ? { from, to } : { from: 0, to: slices });
      if (type === "pointerup" || cells.nodes.length < FEW_CELLS) this.#onChange();
      else this.#showSelection();
    };
    const listening = new AbortController();
    area.setPointerCapture(press.pointerId);
    area.addEventListener("pointermove", follow, { signal: listening.signal });
    area.addEventListener("pointerup", follow, { signal: listening.signal });
    area.addEventListener("lostpointercapture", () => listening.abort(), { once: true });
  }

  #clearSelection() {
    this.selection = { from: 0, to: this.#event.slices, lanes: new Set() };
    this.#onChange();
  }

  #showSelection() {
    const { from, to, lanes } = this.selection;
    const place = (/** @type {number} */ slice) => `${(100 * slice) / this.#event.slices}%`;
    Object.assign(this.#brush.style, { left: place(from), width: place(to - from) });
    this.#brush.hidden = to - from === this.#event.slices;
    for (const end of /** @type {const} */ (["from", "to"])) {
      const [handle, slice] = [this.#handles[end], this.selection[end]];
      handle.style.left = place(slice);
      Object.assign(handle, { ariaValueNow: slice, ariaValueText: this.#offset(slice) });
    }
    for (const [lane, { toggle, row }] of this.#lanes.entries()) {
      toggle.setAttribute("aria-pressed", String(lanes.has(lane)));
      row.classList.toggle("left-out", lanes.size > 0 && !lanes.has(lane));
    }
  }

  #paint() {
    const { slices, axis } = this.#event;
    const width = this.#brush.parentElement?.clientWidth;
    if (!width) return;
    const height = this.#lanes.length > 2 ? 18 : 44 / this.#lanes.length;
    const perBar = Math.ceil((BAR_PIXELS * slices) / width);
    /** @param {Float64Array} slots @param {number} lane */
    const bars = (slots, lane) => {
      const sums = new Float64Array(Math.ceil(slices / perBar));
      for (let slice = 0; slice < slices; slice++) sums[Math.floor(slice / perBar)] += slots[lane * slices + slice];
      return sums;
    };
    const tallest = Math.max(...this.#lanes.map((_, lane) => Math.max(...bars(this.#slots, lane))));
    for (const [lane, { canvas }] of this.#lanes.entries()) {
      const context = freshContext(canvas, width, height);
      for (const slots of this.#markedSlots ? [this.#slots, this.#markedSlots] : [this.#slots]) {
        context.fillStyle = slots === this.#slots ? ACTIVITY_COLOUR : MARKED_COLOUR;
        const edge = (/** @type {number} */ bar) => Math.round((bar * perBar * width) / slices);
        for (const [bar, weight] of bars(slots, lane).entries()) {
          // Without times there is one bar, and its length tells the weight.
          if (!axis) context.fillRect(0, height / 4, (width * weight) / tallest, height / 2);
          else if (weight)
            context.fillRect(
              edge(bar),
              height,
              edge(bar + 1) - edge(bar),
              -Math.max(slots === this.#slots ? 1 : 0, (height * weight) / tallest),
            );
        }
      }
    }
    if (axis) this.#drawTicks(axis.slice, width);
  }

  /** @param {number} sliceLength @param {number} width */
  #drawTicks(sliceLength, width) {
    const length = sliceLength * this.#event.slices;
    const least = Math.max(1, (length * TICK_PIXELS) / width);
    const decade = 10 ** Math.floor(Math.log10(least));
    const step = decade * ([1, 2, 5].find((digit) => digit * decade >= least) ?? 10);
    const ticks = Array.from({ length: Math.ceil((length - least / 2) / step) }, (_, tick) =>
      html("span", { style: `left:${(100 * tick * step) / length}%` }, `${exactSeconds(BigInt(tick * step))} s`),
    );
    this.#ticks.replaceChildren(...ticks);
  }
}
