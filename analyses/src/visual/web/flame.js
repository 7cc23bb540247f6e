// A flame graph that zooms, shows matches and follows the pointer and the keyboard, whatever paints it.

import { button, html, swatch } from "./dom.js";
import { fitName, layOut, ROW_HEIGHT } from "./layout.js";
import { Tooltip } from "./tooltip.js";
import { MERGED } from "./tree.js";

/** @import {Box, Cast, Frames, Painter, StyledBox} from "./types.js" */

const MATCH_COLOUR = "#f58ae0";
const FLAME_KEYS = "Flame graph. Arrow keys move, Enter zooms in, Backspace zooms out, Escape shows all.";

/** @param {Cast} cast */
export function legend(cast) {
  const entries = cast.legend.map(([meaning, colour]) => html("span", {}, swatch(colour), meaning));
  return html("span", { class: "legend" }, ...entries);
}

export class FlameGraph {
  #outline = html("div", { class: "flame-outline", hidden: "" });
  #sheet = html("div", { class: "flame-sheet" });
  #tooltip = new Tooltip();
  #painter;
  #isIcicle;
  #frames;
  #focus = 0;
  /** @type {Box[][]} */
  #rows = [];
  /** @type {Box | undefined} The frame under the pointer or the keyboard. */
  #current;
  #height = 0;
  /** Zooming never makes the graph shorter than it is whole, or it would jump under the pointer. */
  #wholeHeight = 0;
  /** @type {boolean[] | null} For each label, whether the search found it. */
  matches = null;
  /** The label whose frames are outlined. */
  marked = -1;
  /** @type {(label: number) => void} Called with the label of a frame that the user chose. */
  onChoice = () => this.draw();
  element = html("div", { class: "flame", tabindex: 0, role: "application", "aria-label": FLAME_KEYS });
  resetButton = button("Reset zoom", () => this.#zoom(0), { hidden: "" });

  /** @param {(scroller: HTMLElement) => Painter} makePainter @param {Frames} frames @param {boolean} isIcicle */
  constructor(makePainter, frames, isIcicle) {
    this.#painter = makePainter(this.element);
    this.#frames = frames;
    this.#isIcicle = isIcicle;
    this.#sheet.append(this.#painter.element, this.#outline);
    this.element.append(this.#sheet, this.#tooltip.element);
    this.#sheet.addEventListener("pointermove", (event) => this.#point(this.#boxAt(event), event));
    this.#sheet.addEventListener("pointerleave", () => this.#point(undefined));
    this.#sheet.addEventListener("click", (event) => this.#choose(this.#boxAt(event)));
    this.element.addEventListener("keydown", (event) => this.#onKey(event));
    this.element.addEventListener("blur", () => this.#point(undefined));
    let drawnWidth = 0;
    new ResizeObserver(() => {
      if (drawnWidth !== this.element.clientWidth) requestAnimationFrame(() => this.draw());
      drawnWidth = this.element.clientWidth;
    }).observe(this.element);
  }

  /** Takes other frames for the next `draw`. The zoom stays if only their widths differ. @param {Frames} frames */
  set frames(frames) {
    if (frames.tree !== this.#frames.tree) this.#focus = 0;
    this.#frames = frames;
    while (this.#focus && !frames.weights[this.#focus]) this.#focus = frames.tree.parents[this.#focus];
  }

  get frames() {
    return this.#frames;
  }

  draw() {
    const { element } = this;
    const [width, toBottom] = [element.clientWidth, this.#height - element.scrollTop - element.clientHeight];
    this.#rows = layOut(this.#frames, this.#focus, width);
    if (!this.#focus) this.#wholeHeight = this.#rows.length * ROW_HEIGHT;
    this.#height = Math.max(this.#wholeHeight, this.#rows.length * ROW_HEIGHT);
    this.#sheet.style.height = `${this.#height}px`;
    if (!this.#isIcicle) element.scrollTop = this.#height - element.clientHeight - Math.max(0, toBottom);
    const boxes = this.#rows.flat().map((box) => this.#style(box));
    this.#painter.paint(boxes, width, this.#height);
    this.resetButton.hidden = !this.#focus;
    this.#point(undefined);
  }

  /** Scrolls to the widest frame whose label passes `test`, if it is out of sight. @param {(label: number) => boolean} test */
  reveal(test) {
    const boxes = this.#rows.flat().filter(({ node }) => node >= 0 && test(this.#frames.tree.labels[node]));
    if (!boxes.length) return;
    const top = this.#top(boxes.reduce((widest, box) => (box.width > widest.width ? box : widest)));
    const { scrollTop, clientHeight } = this.element;
    if (top < scrollTop || top + ROW_HEIGHT > scrollTop + clientHeight) this.element.scrollTop = top - clientHeight / 2;
  }

  revealMatch() {
    this.reveal((label) => Boolean(this.matches?.[label]));
  }

  /** @param {Box} box */
  #top({ depth }) {
    return this.#isIcicle ? depth * ROW_HEIGHT : this.#height - (depth + 1) * ROW_HEIGHT;
  }

  /** @param {Box} box @returns {StyledBox} */
  #style(box) {
    const { cast, tree, colour } = this.#frames;
    const { node, depth, x, width } = box;
    const label = node < 0 ? MERGED : tree.labels[node];
    const isMatch = this.matches?.[label];
    return {
      node,
      depth,
      x,
      width,
      y: this.#top(box),
      colour: isMatch ? MATCH_COLOUR : node < 0 || this.matches ? cast.colours[MERGED] : colour(node),
      text: node < 0 ? "" : fitName(cast.names[label], width),
      isFaint: this.matches ? !isMatch : label === MERGED || depth < tree.depths[this.#focus],
      isMarked: label === this.marked,
    };
  }

  /** @param {MouseEvent} event */
  #boxAt({ clientX, clientY }) {
    const { left, top, bottom } = this.#sheet.getBoundingClientRect();
    const [x, depth] = [clientX - left, Math.floor((this.#isIcicle ? clientY - top : bottom - clientY) / ROW_HEIGHT)];
    return this.#rows[depth]?.find((box) => box.node >= 0 && box.x <= x && x < box.x + box.width);
  }

  /** Outlines and describes a frame, at the pointer or else beside it. @param {Box | undefined} box @param {MouseEvent} [event] */
  #point(box, event) {
    this.#current = box;
    this.#outline.hidden = !box;
    this.#sheet.style.cursor = box ? "pointer" : "";
    if (!box) return this.#tooltip.hide();
    const place = { left: `${box.x}px`, top: `${this.#top(box)}px`, width: `${box.width}px` };
    Object.assign(this.#outline.style, place, { height: `${ROW_HEIGHT - 1}px` });
    if (!event) this.#outline.scrollIntoView({ block: "nearest" });
    const { left, top } = this.#outline.getBoundingClientRect();
    this.#tooltip.show(this.#frames, box.node, event?.clientX ?? left, event?.clientY ?? top + ROW_HEIGHT / 2);
  }

  /** @param {number} node */
  #zoom(node) {
    this.#focus = node;
    this.draw();
  }

  /** @param {Box | undefined} box */
  #choose(box) {
    if (!box) return;
    this.#focus = box.node;
    this.onChoice(this.#frames.tree.labels[box.node]);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const { parents, depths } = this.#frames.tree;
    const focused = () => this.#rows[depths[this.#focus]][0];
    const box = this.#current ?? focused();
    const framesAt = (/** @type {number} */ depth) => (this.#rows[depth] ?? []).filter(({ node }) => node >= 0);
    const beside = (/** @type {number} */ step) => framesAt(box.depth)[framesAt(box.depth).indexOf(box) + step] ?? box;
    const parent = () => framesAt(box.depth - 1).find(({ node }) => node === parents[box.node]) ?? box;
    const children = () => framesAt(box.depth + 1).filter(({ node }) => parents[node] === box.node);
    const widestChild = () => children().sort((left, right) => right.width - left.width)[0] ?? box;
    /** @type {Record<string, () => Box | void>} */
    const actions = {
      ArrowLeft: () => beside(-1),
      ArrowRight: () => beside(1),
      ArrowUp: this.#isIcicle ? parent : widestChild,
      ArrowDown: this.#isIcicle ? widestChild : parent,
      Enter: () => this.#choose(box),
      Backspace: () => this.#zoom(parents[this.#focus]),
      Escape: () => this.#zoom(0),
    };
    if (!Object.hasOwn(actions, event.key) || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.#point(actions[event.key]() ?? focused());
  }
}
