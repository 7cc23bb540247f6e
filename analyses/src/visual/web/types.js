// The data that the Rust code writes, and the shapes that the scripts share. Only the type checker reads this file.

/**
 * Ascending sizes, each with the text that follows a number of that size.
 * @typedef {[number, string][]} Unit
 */

/**
 * What frames stand for. A label is an index into these lists.
 * @typedef {object} Cast
 * @property {string[]} names
 * @property {string[]} binaries
 * @property {("all" | "merged" | "truncated" | "thread" | "user" | "kernel" | "jit" | "inlined" | "unnamed")[]} kinds
 * @property {string[]} colours
 * @property {[string, string][]} legend Meanings with their colours.
 */

/**
 * A cost on both sides of a comparison.
 * @typedef {object} Change
 * @property {number} before
 * @property {number} after
 * @property {number} own The difference with the change that all functions share removed.
 * @property {[number, number]} interval Of that, at 95% confidence.
 * @property {boolean} isChange
 * @property {string} verdict
 * @property {string} colour
 */

/**
 * @typedef {object} Graph
 * @property {string} title
 * @property {string} subtitle
 * @property {string[]} notes
 * @property {Unit} unit
 * @property {boolean} isIcicle
 * @property {boolean} isReversed
 * @property {Cast} cast
 * @property {Record<"depths" | "labels" | "starts" | "weights" | "own" | "samples", number[]>} nodes
 * @property {[label: number, weight: number][]} totals Exact, of labels that merged frames may hide.
 * @property {Change[] | null} changes
 */

/** @typedef {number[] | Float64Array | Uint32Array} Numbers */

/**
 * Nodes in depth-first order. The descendants of a node are those after it and before its end.
 * @typedef {{labels: Numbers, depths: Numbers, parents: Uint32Array, ends: Uint32Array}} Tree
 */

/**
 * For each node: the weight through it, the weight that ends in it, and the samples through it.
 * @typedef {{weights: Numbers, own: Numbers, samples: Numbers}} Sums
 */

/**
 * All that a flame graph shows.
 * @typedef {object} Frames
 * @property {Cast} cast
 * @property {Tree} tree
 * @property {Numbers} weights
 * @property {Numbers} [starts] The weight to the left of each node. Without it, children are packed to the left.
 * @property {{weights: Numbers, isExact: boolean}} [totals] By label, also inside merged frames; or lower bounds.
 * @property {boolean} [hasGaps] Whether narrow frames are left out, as in time order, and not only merged.
 * @property {(node: number) => string} colour
 * @property {(node: number) => string[][]} describe Rows of a heading and values.
 */

/**
 * A frame on the screen. Its node is -1 if it stands for neighbours that are each too narrow to draw.
 * @typedef {{node: number, depth: number, x: number, width: number}} Box
 * @typedef {Box & {y: number, colour: string, text: string, isFaint: boolean, isMarked: boolean}} StyledBox
 */

/**
 * @typedef {object} Painter
 * @property {Element} element
 * @property {(boxes: StyledBox[], width: number, height: number) => void} paint
 */

/**
 * One event of a page. Lists in brackets are the positions of columns.
 * @typedef {object} PackedEvent
 * @property {string} name
 * @property {Unit} unit
 * @property {{start: string, slice: number, slices: number} | null} axis
 * @property {string[]} lanes
 * @property {{depths: number, labels: number, merging: string | null}[]} outlines From the root, and from the leaves.
 * @property {number[]} tips [nodes, functions, sites]
 * @property {number[]} cells [cells in each slot, steps from node to node, tips, samples, weights]
 * @property {number[]} totals [labels, weights]
 * @property {number[]} edges [callers, callees, weights]
 */

/**
 * A tip is the leaf end of a stack: its node in the second tree, its sampled function, and its source lines.
 * A cell sums the samples of one slot (a lane's slice of time), one node of the first tree and one tip.
 * Totals and edges are over all samples, and are empty unless the first tree has merged frames.
 * @typedef {Record<"callers" | "callees" | "weights", Numbers>} Edges
 * @typedef {object} Unpacked
 * @property {number} slices
 * @property {Tree[]} trees
 * @property {Record<"nodes" | "functions" | "sites", Numbers>} tips
 * @property {Record<"firsts" | "nodes" | "tips" | "samples" | "weights", Numbers>} cells With each slot's first.
 * @property {Record<"labels" | "weights", Numbers>} totals
 * @property {Edges} edges
 * @typedef {Omit<PackedEvent, keyof Unpacked> & Unpacked} Event
 */

/**
 * Slices from `from` up to `to`, of these lanes or, if there are none, of all.
 * @typedef {{from: number, to: number, lanes: Set<number>}} Selection
 */

/**
 * @typedef {object} Heading
 * @property {string} title
 * @property {[string, string][]} facts
 * @property {string[]} notes
 */

/**
 * @typedef {{path: string, warning: string | null, lines: Record<number, string>}} Listing
 * @typedef {{sites: [label: number, file: number, line: number][][] | null, files: Record<number, Listing>}} Source
 * @typedef {Heading & Source & {cast: Cast, events: PackedEvent[]}} ProfilePage
 * @typedef {{label: number, own: Change, total: Change | null}} ComparedRow
 * @typedef {Heading & {graph: Graph, rows: ComparedRow[], calls: Edges[]}} DiffPage
 */

/**
 * A column of numbers or words about labels.
 * @typedef {object} Column
 * @property {string} title
 * @property {string} hint
 * @property {(label: number) => number} key Sorts it.
 * @property {(label: number) => string} text
 * @property {boolean} [isMinor] A narrow window leaves it out.
 * @property {(label: number) => number} [bar] From 0 to 1.
 * @property {(label: number) => string | undefined} [colour]
 */

/**
 * Labels, with the columns that describe them. The first column gives the order.
 * @typedef {{labels: number[], columns: Column[]}} Rows
 */

/**
 * What a page shows of one event or comparison, under the current filters.
 * @typedef {object} View
 * @property {Cast} cast
 * @property {Element[]} above What stands above the flame graph.
 * @property {Element[]} controls For the flame graph's toolbar.
 * @property {() => string} remark What was merged.
 * @property {() => Frames} frames
 * @property {() => Rows} functions
 * @property {(label: number) => {summary: string, callers: Rows, callees: Rows, source: Element | null}} detail
 */

export {};
