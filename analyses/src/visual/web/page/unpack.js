// Reads the data that `page/packing.rs` put in the file.

import { makeTree } from "../tree.js";

/** @import {Event, PackedEvent} from "../types.js" */

/** @param {string} text */
function fromBase64(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes;
}

/** @param {Element} part */
async function inflate(part) {
  const stream = new Blob([fromBase64(part.textContent)]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** The page's columns, and its description. */
export async function readParts() {
  const columns = await Promise.all([...document.querySelectorAll("script.part")].map(inflate));
  return { data: JSON.parse(new TextDecoder().decode(columns.pop())), columns };
}

/**
 * Decodes LEB128 numbers.
 * @param {Uint8Array} bytes @param {Float64ArrayConstructor | Uint32ArrayConstructor} Type
 */
function readNumbers(bytes, Type) {
  let count = 0;
  for (let at = 0; at < bytes.length; at++) if (bytes[at] < 128) count++;
  const numbers = new Type(count);
  for (let index = 0, at = 0; index < count; index++) {
    let [number, scale] = [0, 1];
    for (; bytes[at] >= 128; scale *= 128) number += (bytes[at++] - 128) * scale;
    numbers[index] = number + bytes[at++] * scale;
  }
  return numbers;
}

/** @param {PackedEvent} packed @param {Uint8Array[]} columns @returns {Event} */
export function unpackEvent(packed, columns) {
  const small = (/** @type {number} */ column) => readNumbers(columns[column], Uint32Array);
  const large = (/** @type {number} */ column) => readNumbers(columns[column], Float64Array);
  const { outlines, tips, cells, totals, edges } = packed;
  const [counts, nodes] = [small(cells[0]), small(cells[1])];
  const firsts = new Uint32Array(counts.length + 1);
  for (let slot = 0; slot < counts.length; slot++) {
    firsts[slot + 1] = firsts[slot] + counts[slot];
    for (let cell = firsts[slot] + 1; cell < firsts[slot + 1]; cell++) nodes[cell] += nodes[cell - 1];
  }
  return {
    ...packed,
    slices: packed.axis?.slices ?? 1,
    trees: outlines.map(({ depths, labels }) => makeTree(small(depths), small(labels))),
    tips: { nodes: small(tips[0]), functions: small(tips[1]), sites: small(tips[2]) },
    cells: { firsts, nodes, tips: small(cells[2]), samples: small(cells[3]), weights: large(cells[4]) },
    totals: { labels: small(totals[0]), weights: large(totals[1]) },
    edges: { callers: small(edges[0]), callees: small(edges[1]), weights: large(edges[2]) },
  };
}
