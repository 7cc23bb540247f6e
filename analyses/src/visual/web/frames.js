// What the frames of a profile and of a comparison look like and say.

import { choice, html } from "./dom.js";
import { amount, countOf, percent, signed } from "./format.js";

/** @import {Cast, Change, Frames, Graph, Sums, Tree, Unit} from "./types.js" */

/** @param {Cast} cast @param {Unit} unit @param {Tree} tree @param {Sums} sums @param {boolean} isReversed @returns {Frames} */
export function profileFrames(cast, unit, tree, { weights, own, samples }, isReversed) {
  /** @param {string} heading @param {number} weight */
  const row = (heading, weight) => [heading, percent(weight, weights[0]), amount(weight, unit)];
  /** @param {number} node */
  const describe = (node) => {
    const total = row("Total", weights[node]);
    if (unit[0][1] !== " samples") total.push(countOf(samples[node], "sample"));
    return isReversed || !own[node] ? [total] : [total, row("Self", own[node])];
  };
  return { cast, tree, weights, colour: (node) => cast.colours[tree.labels[node]], describe };
}

/** @param {Change} change */
export function relativeChange({ before, after }) {
  return before ? `(${after < before ? "−" : "+"}${((100 * Math.abs(after - before)) / before).toFixed(1)}%)` : "";
}

/** @param {Change} change @param {Unit} unit */
export function ownChange({ own, interval }, unit) {
  const range = interval.every(Number.isFinite) ? ` (${interval.map((end) => signed(end, unit)).join(" to ")})` : "";
  return signed(own, unit) + range;
}

/**
 * The frames of a comparison, and buttons that choose the side that gives their widths.
 * @param {Graph} graph @param {Change[]} changes @param {Tree} tree @param {() => void} onChoice
 */
export function diffFrames({ cast, unit, nodes }, changes, tree, onChoice) {
  /** @param {number} node */
  const describe = (node) => {
    const change = changes[node];
    return [
      ["Before", amount(change.before, unit)],
      ["After", amount(change.after, unit)],
      ["Change", `${signed(change.after - change.before, unit)} ${relativeChange(change)}`],
      ["Own change", ownChange(change, unit)],
      ["Verdict", change.verdict],
    ];
  };
  const widths = [nodes.weights, changes.map(({ before }) => before), changes.map(({ after }) => after)];
  let side = 0;
  const sides = choice("Widths", ["Both", "Before", "After"], (chosen) => {
    side = chosen;
    onChoice();
  });
  const control = html("span", {}, html("span", { class: "muted" }, "Widths "), sides);
  /** @returns {Frames} */
  const frames = () => ({ cast, tree, weights: widths[side], colour: (node) => changes[node].colour, describe });
  return { control, frames };
}
