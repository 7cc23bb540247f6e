// Sums the selected samples by node, by function and by call. A stack counts once, however often it holds a function.

import { MERGED, sumUp } from "../tree.js";

/** @import {Cast, Edges, Event, Numbers, Selection, Sums, Tree} from "../types.js" */

/**
 * Visits the selected cells, a stretch at a time.
 * @param {Event} event @param {Selection} selection @param {(first: number, end: number) => void} visit
 */
export function forSelected({ lanes, slices, cells: { firsts } }, { from, to, lanes: chosen }, visit) {
  for (const lane of chosen.size ? chosen : lanes.keys())
    visit(firsts[lane * slices + from], firsts[lane * slices + to]);
}

/** @param {Event} event @param {Selection} selection @returns {Sums} */
export function sumNodes(event, selection) {
  const { tree, cells } = event;
  const [own, samples] = [new Float64Array(tree.labels.length), new Float64Array(tree.labels.length)];
  forSelected(event, selection, (first, end) => {
    const { nodes, weights, samples: counts } = cells;
    for (let cell = first; cell < end; cell++) {
      own[nodes[cell]] += weights[cell];
      samples[nodes[cell]] += counts[cell];
    }
  });
  return { own, weights: sumUp(tree, own.slice()), samples: sumUp(tree, samples) };
}

/**
 * The Self and Total of each label. As in the report, inlined code is part of the Self of the function that holds it.
 * @param {Cast} cast @param {Tree} tree @param {Sums} sums
 */
export function sumFunctions({ kinds }, { labels, parents, ends }, { weights, own }) {
  const [self, total] = [new Float64Array(kinds.length), new Float64Array(kinds.length)];
  const countedUntil = new Uint32Array(kinds.length);
  const isInlined = Uint8Array.from(kinds, (kind) => Number(kind === "inlined"));
  for (let node = 0; node < labels.length; node++) {
    if (!weights[node]) {
      node = ends[node] - 1;
      continue;
    }
    if (node >= countedUntil[labels[node]]) {
      total[labels[node]] += weights[node];
      countedUntil[labels[node]] = ends[node];
    }
    let host = node;
    while (own[node] && isInlined[labels[host]]) host = parents[host];
    self[labels[host]] += own[node];
  }
  return { self, total };
}

/** The weight of each caller and callee of a label. @param {Tree} tree @param {Numbers} weights @param {number} label */
export function sumCalls({ labels, parents, ends }, weights, label) {
  const side = () => {
    /** @type {Map<number, number>[]} */
    const [sums, countedUntil] = [new Map(), new Map()];
    /** @param {number} other @param {number} node */
    const add = (other, node) => {
      if (!weights[node] || node < (countedUntil.get(other) ?? 0)) return;
      sums.set(other, (sums.get(other) ?? 0) + weights[node]);
      countedUntil.set(other, ends[node]);
    };
    return { sums, add };
  };
  const [callers, callees] = [side(), side()];
  for (let node = 1; node < labels.length; node++) {
    if (labels[node] === label) callers.add(labels[parents[node]], node);
    if (labels[parents[node]] === label) callees.add(labels[node], node);
  }
  return { callers: callers.sums, callees: callees.sums };
}

/** The same from the exact sums over all samples. @param {Edges} edges @param {number} label */
export function wholeCalls(edges, label) {
  /** @type {Map<number, number>[]} */
  const [callers, callees] = [new Map(), new Map()];
  for (let edge = 0; edge < edges.weights.length; edge++) {
    const [caller, callee] = [edges.callers[edge], edges.callees[edge]];
    if (callee === label && caller !== MERGED) callers.set(caller, edges.weights[edge]);
    if (caller === label) callees.set(callee, edges.weights[edge]);
  }
  return { callers, callees };
}

/** Overwrites totals with the exact ones over all samples. @param {Edges} edges @param {Float64Array} total */
export function useWholeTotals({ callers, callees, weights }, total) {
  for (let edge = 0; edge < weights.length; edge++) if (callers[edge] === MERGED) total[callees[edge]] = weights[edge];
}
