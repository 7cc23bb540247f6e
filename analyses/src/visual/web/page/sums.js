// Sums the selected samples by node, by function and by call. A stack counts once, however often it holds a function.

import { MERGED, sumUp } from "../tree.js";

/** @import {Edges, Event, Numbers, Selection, Sums, Tree} from "../types.js" */

/** @param {Tree} tree @param {Float64Array} own @param {Float64Array} ownSamples @returns {Sums} */
function sumTree(tree, own, ownSamples) {
  return { own, weights: sumUp(tree, own.slice()), samples: sumUp(tree, ownSamples) };
}

/** Adds values into `count` bins. @param {Numbers} bins The bin of each value. @param {Numbers} values @param {number} count */
export function sumInto(bins, values, count) {
  const sums = new Float64Array(count);
  for (let index = 0; index < bins.length; index++) sums[bins[index]] += values[index];
  return sums;
}

/**
 * The sums of both trees, and the weight of each tip.
 * @param {Event} event @param {Selection} selection
 */
export function sumSelection({ lanes, slices, trees, tips, cells }, { from, to, lanes: chosen }) {
  const [own, ownSamples] = [0, 1].map(() => new Float64Array(trees[0].labels.length));
  const [byTip, samplesByTip] = [0, 1].map(() => new Float64Array(tips.nodes.length));
  const { firsts, nodes, tips: cellTips, weights, samples } = cells;
  for (const lane of chosen.size ? chosen : lanes.keys()) {
    for (let cell = firsts[lane * slices + from], end = firsts[lane * slices + to]; cell < end; cell++) {
      own[nodes[cell]] += weights[cell];
      ownSamples[nodes[cell]] += samples[cell];
      byTip[cellTips[cell]] += weights[cell];
      samplesByTip[cellTips[cell]] += samples[cell];
    }
  }
  const [upOwn, upSamples] = [byTip, samplesByTip].map((sums) => sumInto(tips.nodes, sums, trees[1].labels.length));
  return { sums: [sumTree(trees[0], own, ownSamples), sumTree(trees[1], upOwn, upSamples)], byTip };
}

/** The weight through each label's frames. @param {Tree} tree @param {Numbers} weights @param {number} labelCount */
export function sumTotals({ labels, ends }, weights, labelCount) {
  const [totals, countedUntil] = [new Float64Array(labelCount), new Uint32Array(labelCount)];
  for (let node = 0; node < labels.length; node++) {
    if (node < countedUntil[labels[node]]) continue;
    totals[labels[node]] += weights[node];
    countedUntil[labels[node]] = ends[node];
  }
  return totals;
}

/**
 * The weight of each label next to `label`'s frames: towards the root, and away from it.
 * @param {Tree} tree @param {Numbers} weights @param {number} label
 */
export function sumNeighbours({ labels, parents, ends }, weights, label) {
  const side = () => {
    /** @type {Map<number, number>[]} */
    const [sums, countedUntil] = [new Map(), new Map()];
    /** @param {number} other @param {number} node */
    const add = (other, node) => {
      if (other <= MERGED || !weights[node] || node < (countedUntil.get(other) ?? 0)) return;
      sums.set(other, (sums.get(other) ?? 0) + weights[node]);
      countedUntil.set(other, ends[node]);
    };
    return { sums, add };
  };
  const [inner, outer] = [side(), side()];
  for (let node = 1; node < labels.length; node++) {
    if (labels[node] === label) inner.add(labels[parents[node]], node);
    if (labels[parents[node]] === label) outer.add(labels[node], node);
  }
  return [inner.sums, outer.sums];
}

/** A label's callers and callees, from the exact sums over all samples. @param {Edges} edges @param {number} label */
export function wholeCalls(edges, label) {
  /** @type {Map<number, number>[]} */
  const [callers, callees] = [new Map(), new Map()];
  for (let edge = 0; edge < edges.weights.length; edge++) {
    const [caller, callee] = [edges.callers[edge], edges.callees[edge]];
    if (callee === label && caller > MERGED) callers.set(caller, edges.weights[edge]);
    if (caller === label) callees.set(callee, edges.weights[edge]);
  }
  return [callers, callees];
}
