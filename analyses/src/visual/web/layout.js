// Places the frames that can be seen, and fits names into them.

import { contextOf, html } from "./dom.js";

/** @import {Box, Frames} from "./types.js" */

export const ROW_HEIGHT = 19;
export const TEXT_INSET = 4;
export const TEXT_BASELINE = 13;
export const FRAME_FONT = '12px system-ui, -apple-system, "Segoe UI", sans-serif';
/** The colour of text on frames, all of which are light. */
export const FRAME_INK = "#1c1917";
/** The opacity of frames that are outside the zoom or the search. */
export const FAINT = 0.3;

const MIN_PIXELS = 0.7;
const MIN_TEXT_PIXELS = 20;

/**
 * The boxes of each depth from left to right, when `focus` and its ancestors fill `width`.
 * @param {Frames} frames @param {number} focus @param {number} width
 */
export function layOut({ tree, weights, starts }, focus, width) {
  const { depths, ends, parents } = tree;
  /** @type {Box[][]} */
  const rows = [];
  for (let node = focus, depth = depths[focus]; depth >= 0; node = parents[node], depth--) {
    rows[depth] = [{ node, depth, x: 0, width }];
  }
  const scale = weights[focus] ? width / weights[focus] : 0;
  for (let depth = depths[focus] + 1; ; depth++) {
    /** @type {Box[]} */
    const row = [];
    for (const parent of rows[depth - 1]) {
      if (parent.node < 0) continue;
      let [x, narrow] = [parent.x, 0];
      const endNarrowRun = () => {
        if (narrow >= MIN_PIXELS) row.push({ node: -1, depth, x: x - narrow, width: narrow });
        narrow = 0;
      };
      for (let node = parent.node + 1; node < ends[parent.node]; node = ends[node]) {
        const [start, width] = [starts ? (starts[node] - starts[focus]) * scale : x, weights[node] * scale];
        if (width >= MIN_PIXELS || start - x >= MIN_PIXELS) endNarrowRun();
        if (width >= MIN_PIXELS) row.push({ node, depth, x: start, width });
        else narrow += width;
        x = start + width;
      }
      endNarrowRun();
    }
    if (!row.length) return rows;
    rows.push(row);
  }
}

/** A box's painted width, which leaves a gap to its neighbour where there is room. @param {Box} box */
export function paintedWidth({ width }) {
  return width > 3 ? width - 1 : width * 0.8;
}

const ruler = contextOf(html("canvas"));
ruler.font = FRAME_FONT;

/** @type {Map<string, {text: string, width: number}[]>} */
const knownForms = new Map();

/** Ever shorter forms of a name. The end of a qualified name says the most, so its start goes first. @param {string} name */
function shorterForms(name) {
  let [plain, depth] = ["", 0];
  // Of Rust's `<Type as Trait>::method`, the type stays.
  for (const character of name.replace(/^</, "")) {
    if (character === ">" && depth > 0) depth--;
    else if (character === "<" && !/operator<?$/.test(plain)) depth++;
    else if (depth === 0) plain += character;
  }
  const parts = plain
    .replace(name.startsWith("<") ? /( as .*?)?>/ : "", "")
    .split("::")
    .filter(Boolean);
  const forms = name.includes("::") && parts.length ? [0, -2, -1].map((from) => parts.slice(from).join("::")) : [];
  // A closure or lambda means nothing without the function that holds it.
  if (parts.length > 1 && /^[{$]|^operator/.test(parts[parts.length - 1])) forms.pop();
  // Runtimes put the path of a script into the names of its functions.
  if (!forms.length) forms.push(name.replace(/(?<=[ :])\/[^ :]*\//, ""));
  return [name, ...forms].map((text) => ({ text, width: ruler.measureText(text).width }));
}

/** The longest form of a name that fits in `room`, or else the shortest. @param {string} name @param {number} room */
export function shortenName(name, room) {
  const forms = knownForms.get(name) ?? shorterForms(name);
  knownForms.set(name, forms);
  return forms.find((form) => form.width <= room) ?? forms[forms.length - 1];
}

/** As much of a name as fits in a box of `width`. @param {string} name @param {number} width */
export function fitName(name, width) {
  const room = width - 2 * TEXT_INSET;
  if (room < MIN_TEXT_PIXELS) return "";
  const best = shortenName(name, room);
  if (best.width <= room) return best.text;
  const characters = [...best.text];
  const cut = (/** @type {number} */ length) => `${characters.slice(0, length).join("")}…`;
  let length = Math.floor((characters.length * room) / best.width);
  while (length > 1 && ruler.measureText(cut(length)).width > room) length--;
  return cut(length);
}
