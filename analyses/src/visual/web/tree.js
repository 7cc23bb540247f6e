// Trees as flat lists in depth-first order, so that a pass over a million nodes takes milliseconds.

/** @import {Numbers, Tree} from "./types.js" */

/** The label that stands for frames too narrow to keep. */
export const MERGED = 1;

/** @param {Numbers} depths @param {Numbers} labels @returns {Tree} */
export function makeTree(depths, labels) {
  const parents = new Uint32Array(depths.length);
  const ends = new Uint32Array(depths.length).fill(depths.length);
  for (let node = 1; node < depths.length; node++) {
    let parent = node - 1;
    for (; depths[parent] >= depths[node]; parent = parents[parent]) ends[parent] = node;
    parents[node] = parent;
  }
  return { labels, depths, parents, ends };
}

/** Adds each node's value to those of its ancestors, in place. @param {Tree} tree @param {Float64Array} values */
export function sumUp({ parents }, values) {
  for (let node = parents.length - 1; node > 0; node--) values[parents[node]] += values[node];
  return values;
}

/**
 * The nodes whose label passes `test`, but not those beyond another that does.
 * @param {Tree} tree @param {(label: number) => boolean} test
 */
export function outermost({ labels, ends }, test) {
  const nodes = [];
  for (let node = 0; node < labels.length; node++) {
    if (!test(labels[node])) continue;
    nodes.push(node);
    node = ends[node] - 1;
  }
  return nodes;
}
