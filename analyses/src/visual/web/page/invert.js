// Turns a call tree inside out: sampled functions first, then their callers.

import { MERGED, makeTree } from "../tree.js";

/** @import {Sums, Tree} from "../types.js" */

/** @typedef {{label: number, depth: number, first: number, weight: number, samples: number}} Branch */

/** A large tree is cut off sooner, to stay quick. @param {Tree} tree */
function narrowestShare({ labels }) {
  return labels.length > 20_000 ? 1 / 2000 : 1 / 20_000;
}

/**
 * The inverted tree, with the heaviest siblings first.
 * @param {Tree} tree @param {Sums} sums @param {number} labelCount @returns {{tree: Tree, sums: Sums}}
 */
export function invert(tree, { own, weights, samples }, labelCount) {
  const { labels, parents } = tree;
  const minWeight = weights[0] * narrowestShare(tree);
  const ownSamples = Float64Array.from(samples);
  for (let node = 1; node < labels.length; node++) ownSamples[parents[node]] -= samples[node];

  // A stack is known by the node at which it ends. It walks towards the root, in a linked list that ends with 0.
  const [position, next] = [new Uint32Array(labels.length), new Uint32Array(labels.length)];
  const root = { label: 0, depth: 0, first: 0, weight: weights[0], samples: samples[0] };
  for (let stack = labels.length - 1; stack > 0; stack--) {
    if (!ownSamples[stack]) continue;
    position[stack] = stack;
    next[stack] = root.first;
    root.first = stack;
  }

  const childOf = new Int32Array(labelCount).fill(-1);
  /** @param {Branch} parent */
  const split = ({ depth, first }) => {
    /** @type {Branch[]} */
    const children = [];
    for (let stack = first, following = 0; stack; stack = following) {
      following = next[stack];
      if (!position[stack]) continue;
      const label = labels[position[stack]];
      if (childOf[label] < 0)
        childOf[label] = children.push({ label, depth: depth + 1, first: 0, weight: 0, samples: 0 }) - 1;
      const child = children[childOf[label]];
      next[stack] = child.first;
      child.first = stack;
      child.weight += own[stack];
      child.samples += ownSamples[stack];
      position[stack] = parents[position[stack]];
    }
    const merged = { label: MERGED, depth: depth + 1, first: 0, weight: 0, samples: 0 };
    const isKept = (/** @type {Branch} */ child) => child.weight >= minWeight && child.label !== MERGED;
    for (const child of children) {
      childOf[child.label] = -1;
      if (isKept(child)) continue;
      merged.weight += child.weight;
      merged.samples += child.samples;
    }
    const kept = children.filter(isKept).sort((left, right) => right.weight - left.weight);
    return merged.samples ? [...kept, merged] : kept;
  };

  /** @type {Branch[]} */
  const nodes = [];
  const pending = [root];
  for (let node = pending.pop(); node; node = pending.pop()) {
    nodes.push(node);
    pending.push(...split(node).reverse());
  }
  const column = (/** @type {keyof Branch} */ key) => nodes.map((node) => node[key]);
  const sums = { weights: column("weight"), own: [], samples: column("samples") };
  return { tree: makeTree(column("depth"), column("label")), sums };
}
