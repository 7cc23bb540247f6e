// What the page shows of one event, for the selected threads and time.

import { choice } from "../dom.js";
import { bareAmount, percent } from "../format.js";
import { profileFrames } from "../frames.js";
import { MERGED } from "../tree.js";
import { sourceListing } from "./listing.js";
import { sumInto, sumNeighbours, sumSelection, sumTotals, wholeCalls } from "./sums.js";
import { isFunction } from "./table.js";
import { Timeline } from "./timeline.js";

/** @import {Column, Event, ProfilePage, Rows, View} from "../types.js" */

/**
 * The selected samples' costs.
 *
 * A tree misses a function where it lies inside merged frames. Over all samples, the totals made beforehand take its
 * place. Otherwise each tree, and Self, gives a lower bound.
 * @param {Event} event @param {Timeline} timeline @param {number} labelCount
 */
function selectedCosts(event, timeline, labelCount) {
  const { trees, tips, totals } = event;
  const { sums, byTip } = sumSelection(event, timeline.selection);
  const self = sumInto(tips.functions, byTip, labelCount);
  let total = sumTotals(trees[0], sums[0].weights, labelCount);
  const isMerged = total[MERGED] > 0;
  if (isMerged && timeline.isWhole) total = sumInto(totals.labels, totals.weights, labelCount);
  else if (isMerged) {
    const fromLeaves = sumTotals(trees[1], sums[1].weights, labelCount);
    total = total.map((weight, label) => Math.max(weight, fromLeaves[label], self[label]));
  }
  return { sums, byTip, self, total, isMerged, isExact: !isMerged || timeline.isWhole, whole: sums[0].weights[0] };
}

/** @param {Event} event @param {ReturnType<typeof selectedCosts>} costs @param {number} label */
function callersAndCallees({ trees, edges }, { sums, isMerged, isExact }, label) {
  if (isMerged && isExact) return wholeCalls(edges, label);
  const sides = sumNeighbours(trees[0], sums[0].weights, label);
  const fromLeaves = isMerged ? sumNeighbours(trees[1], sums[1].weights, label).reverse() : [];
  for (const [side, weights] of fromLeaves.entries()) {
    for (const [other, weight] of weights) sides[side].set(other, Math.max(weight, sides[side].get(other) ?? 0));
  }
  return sides;
}

/** @param {ProfilePage} page @param {Event} event @param {() => void} onChange @returns {View} */
export function profileView(page, event, onChange) {
  const [{ cast }, { trees, unit }] = [page, event];
  const select = () => {
    const costs = selectedCosts(event, timeline, cast.names.length);
    timeline.describe(costs.sums[0]);
    return costs;
  };
  const timeline = new Timeline(event, () => {
    costs = select();
    onChange();
  });
  let costs = select();
  let direction = 0;
  const directions = choice("Direction", ["Top down", "Bottom up"], (chosen) => {
    direction = chosen;
    onChange();
  });

  /** @param {number} weight @param {boolean} isExact */
  const share = (weight, isExact) => (isExact ? "" : "≥") + percent(weight, costs.whole);
  /** @param {string} title @param {string} hint @param {Column["key"]} key @param {boolean} isExact @returns {Column} */
  const shareColumn = (title, hint, key, isExact) => ({
    title: `${title} %`,
    hint,
    key,
    text: (label) => (key(label) ? share(key(label), isExact) : ""),
    bar: (label) => key(label) / costs.whole,
  });
  /** @param {string} title @param {string} hint @param {Float64Array} weights @param {boolean} isExact */
  const costColumns = (title, hint, weights, isExact) => {
    const key = (/** @type {number} */ label) => weights[label];
    /** @type {Column["text"]} */
    const text = (label) => (key(label) ? (isExact ? "" : "≥") + bareAmount(key(label), unit) : "");
    return [shareColumn(title, hint, key, isExact), { title, hint, key, text, isMinor: true }];
  };
  /** @param {Map<number, number>} weights @returns {Rows} */
  const callRows = (weights) => ({
    labels: [...weights.keys()],
    columns: [shareColumn("Total", "Samples that hold this call", (label) => weights.get(label) ?? 0, costs.isExact)],
  });

  return {
    cast,
    above: [timeline.element],
    controls: [directions],
    remark() {
      const { merging } = event.outlines[direction];
      const bounds = costs.isExact ? "" : " Numbers marked ≥ miss what lies inside merged frames.";
      return (merging ? `Note: ${merging}.` : "") + bounds;
    },
    frames: () => ({
      ...profileFrames(cast, unit, trees[direction], costs.sums[direction], direction > 0),
      totals: { weights: costs.total, isExact: costs.isExact },
    }),
    functions: () => ({
      labels: [...costs.total.keys()].filter((label) => costs.total[label] && isFunction(cast, label)),
      columns: [
        ...costColumns("Self", "In the function's own code, with what is inlined there", costs.self, true),
        ...costColumns("Total", "With all that it calls: the report's Children", costs.total, costs.isExact),
      ],
    }),
    detail(label) {
      timeline.mark(label, cast.names[label]);
      const [callers, callees] = callersAndCallees(event, costs, label).map(callRows);
      const summary = `Self ${share(costs.self[label], true)} · Total ${share(costs.total[label], costs.isExact)}`;
      return { summary, callers, callees, source: sourceListing(page, event, costs.byTip, label, costs.whole) };
    },
  };
}
