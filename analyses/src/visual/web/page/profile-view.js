// What the page shows of one event, for the selected threads and time.

import { choice } from "../dom.js";
import { amount, percent } from "../format.js";
import { profileFrames } from "../frames.js";
import { MERGED } from "../tree.js";
import { invert } from "./invert.js";
import { sourceListing } from "./listing.js";
import { sumCalls, sumFunctions, sumNodes, useWholeTotals, wholeCalls } from "./sums.js";
import { isFunction } from "./table.js";
import { Timeline } from "./timeline.js";

/** @import {Column, Event, Frames, ProfilePage, Rows, View} from "../types.js" */

/** @param {ProfilePage} page @param {Event} event @param {() => void} onChange @returns {View} */
export function profileView(page, event, onChange) {
  const { cast } = page;
  const { tree, unit, edges, merging } = event;
  const timeline = new Timeline(event, () => {
    selected = sumSelection();
    onChange();
  });
  const sumSelection = () => {
    const sums = sumNodes(event, timeline.selection);
    const { self, total } = sumFunctions(cast, tree, sums);
    // A function inside merged frames is not in the tree, so only the sums made beforehand count it there.
    const isExact = timeline.isWhole || !total[MERGED];
    if (timeline.isWhole) useWholeTotals(edges, total);
    timeline.describe(sums);
    return { sums, self, total, isExact, whole: sums.weights[0], frames: /** @type {Frames[]} */ ([]) };
  };
  let selected = sumSelection();

  let direction = 0;
  const directions = choice("Direction", ["Top down", "Bottom up"], (chosen) => {
    direction = chosen;
    onChange();
  });
  const makeFrames = () => {
    const shown = direction ? invert(tree, selected.sums, cast.names.length) : { tree, sums: selected.sums };
    return profileFrames(cast, unit, shown.tree, shown.sums, direction > 0);
  };

  /**
   * A share and an amount.
   * @param {string} title @param {string} hint @param {(label: number) => number} key @param {boolean} isExact
   * @returns {Column[]}
   */
  const costColumns = (title, hint, key, isExact) => {
    const { whole } = selected;
    /** @param {(weight: number) => string} word @returns {Column["text"]} */
    const text = (word) => (label) => (key(label) ? (isExact ? "" : "≥") + word(key(label)) : "");
    // The heading names the event, so the cells leave the noun out.
    const short = (/** @type {number} */ weight) => amount(weight, unit).replace(/ (events|samples|of .*)$/, "");
    return [
      {
        title: `${title} %`,
        hint,
        key,
        text: text((weight) => percent(weight, whole)),
        bar: (label) => key(label) / whole,
      },
      { title, hint, key, text: text(short) },
    ];
  };

  /** @param {Map<number, number>} weights @returns {Rows} */
  const callRows = (weights) => ({
    labels: [...weights.keys()].filter((label) => label > 0),
    columns: costColumns(
      "Total",
      "Samples that hold this call",
      (label) => weights.get(label) ?? 0,
      selected.isExact,
    ).slice(0, 1),
  });

  return {
    cast,
    above: [timeline.element],
    controls: [directions],
    remark: () => (merging ? `Note: ${merging}${selected.isExact ? "" : ", but for those marked ≥"}.` : ""),
    frames() {
      selected.frames[direction] ??= makeFrames();
      return selected.frames[direction];
    },
    functions() {
      const { self, total, isExact } = selected;
      return {
        labels: [...total.keys()].filter((label) => total[label] && isFunction(cast, label)),
        columns: [
          ...costColumns(
            "Self",
            "In the function's own code, with what is inlined there",
            (label) => self[label],
            true,
          ),
          ...costColumns(
            "Total",
            "In the function and all that it calls: the report's Children",
            (label) => total[label],
            isExact,
          ),
        ],
      };
    },
    detail(label) {
      timeline.mark(label, cast.names[label]);
      const isWhole = merging && timeline.isWhole;
      const { callers, callees } = isWhole ? wholeCalls(edges, label) : sumCalls(tree, selected.sums.weights, label);
      const source = sourceListing(page, event, timeline.selection, label, selected.whole);
      const { self, total, whole, isExact } = selected;
      const summary = `Self ${percent(self[label], whole)} · Total ${isExact ? "" : "≥"}${percent(total[label], whole)}`;
      return { summary, callers: callRows(callers), callees: callRows(callees), source };
    },
  };
}
