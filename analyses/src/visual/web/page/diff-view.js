// What the page shows of a comparison.

import { html } from "../dom.js";
import { bareAmount, signed } from "../format.js";
import { diffFrames, ownChange } from "../frames.js";
import { makeTree } from "../tree.js";
import { wholeCalls } from "./sums.js";

/** @import {Change, Column, DiffPage, Rows, Unit, View} from "../types.js" */

/**
 * @param {(label: number) => {before: number, after: number}} costs @param {Unit} unit @param {string} hint
 * @returns {Column[]}
 */
function changeColumns(costs, unit, hint) {
  const change = (/** @type {number} */ label) => costs(label).after - costs(label).before;
  /** @param {string} title @param {"before" | "after"} side @returns {Column} */
  const sideColumn = (title, side) => ({
    title,
    hint,
    key: (label) => costs(label)[side],
    text: (label) => bareAmount(costs(label)[side], unit),
    isMinor: true,
  });
  return [
    { title: "Change", hint, key: (label) => Math.abs(change(label)), text: (label) => signed(change(label), unit) },
    sideColumn("Before", "before"),
    sideColumn("After", "after"),
  ];
}

/** @param {DiffPage} page @param {() => void} onChange @returns {View} */
export function diffView({ graph, rows, calls }, onChange) {
  const { cast, unit, nodes } = graph;
  const tree = makeTree(nodes.depths, nodes.labels);
  const diff = diffFrames(graph, graph.changes ?? [], tree, onChange);
  /** @type {(DiffPage["rows"][number] & {rank: number})[]} */
  const byLabel = [];
  for (const [rank, row] of rows.entries()) byLabel[row.label] = { ...row, rank };
  const tint = (/** @type {Change | null} */ change) => (change?.isChange ? change.colour : undefined);
  const totalChange = (/** @type {number} */ label) => {
    const { total } = byLabel[label];
    return total ? total.after - total.before : 0;
  };

  /** @type {Column[]} */
  const columns = [
    {
      title: "Verdict",
      hint: "About Self, with the change that all functions share removed",
      key: (label) => -byLabel[label].rank,
      text: (label) => byLabel[label].own.verdict,
      colour: (label) => tint(byLabel[label].own),
    },
    ...changeColumns((label) => byLabel[label].own, unit, "Self: in the function's own code"),
    {
      title: "Total change",
      hint: "In the function and all that it calls",
      key: (label) => Math.abs(totalChange(label)),
      text: (label) => (byLabel[label].total ? signed(totalChange(label), unit) : ""),
      colour: (label) => tint(byLabel[label].total),
      isMinor: true,
    },
  ];

  /** @param {Map<number, number>} before @param {Map<number, number>} after @returns {Rows} */
  const callRows = (before, after) => ({
    labels: [...new Set([...before.keys(), ...after.keys()])],
    columns: changeColumns(
      (label) => ({ before: before.get(label) ?? 0, after: after.get(label) ?? 0 }),
      unit,
      "Samples that hold this call",
    ).slice(0, 1),
  });

  /** @param {string} name @param {Change | null} change */
  const phrases = (name, change) =>
    change && (change.before || change.after) ? [`${name} ${ownChange(change, unit)}`] : [];

  return {
    cast,
    above: [html("p", { id: "headline", class: "card" }, graph.subtitle)],
    controls: [diff.control],
    remark: () => graph.notes.map((note) => `Note: ${note}.`).join(" "),
    frames: diff.frames,
    functions: () => ({ labels: rows.map(({ label }) => label), columns }),
    detail(label) {
      const [before, after] = calls.map((edges) => wholeCalls(edges, label));
      return {
        summary: [
          ...phrases("own change of Self", byLabel[label].own),
          ...phrases("own change of Total", byLabel[label].total),
        ].join(" · "),
        callers: callRows(before[0], after[0]),
        callees: callRows(before[1], after[1]),
        source: null,
      };
    },
  };
}
