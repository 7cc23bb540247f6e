// Replaces an SVG file's still picture with a live flame graph that fills the window.

import { byId, html, svg } from "./dom.js";
import { FlameGraph, legend } from "./flame.js";
import { diffFrames, profileFrames } from "./frames.js";
import { Search } from "./search.js";
import { svgPainter } from "./svg-painter.js";
import { makeTree } from "./tree.js";

/** @import {Frames, Graph, Tree} from "./types.js" */

/** @param {Graph} graph @param {Tree} tree @returns {Frames} */
function plainFrames({ cast, unit, nodes, totals, isReversed }, tree) {
  const weights = new Float64Array(cast.names.length);
  for (const [label, total] of totals) weights[label] = total;
  return {
    ...profileFrames(cast, unit, tree, nodes, isReversed),
    starts: nodes.starts,
    totals: totals.length ? { weights, isExact: true } : undefined,
    hasGaps: nodes.own.reduce((sum, own) => sum + own, 0) < nodes.weights[0],
  };
}

/** @param {Graph} graph */
function liveGraph(graph) {
  const { cast, nodes, changes } = graph;
  const tree = makeTree(nodes.depths, nodes.labels);
  const refresh = () => {
    if (diff) flame.frames = diff.frames();
    flame.matches = search.matches(cast);
    search.showShare(flame.frames, flame.matches);
    flame.draw();
    flame.revealMatch();
  };
  const diff = changes && diffFrames(graph, changes, tree, refresh);
  const frames = diff?.frames() ?? plainFrames(graph, tree);
  const [flame, search] = [new FlameGraph(svgPainter, frames, graph.isIcicle), new Search(refresh)];
  const heading = html("div", { class: "heading" }, html("h1", {}, graph.title), html("p", {}, graph.subtitle));
  const notes = graph.notes.map((note) => html("p", {}, `Note: ${note}`));
  const element = html(
    "div",
    { class: "window" },
    html("header", {}, heading, flame.resetButton, diff?.control ?? "", search.element),
    flame.element,
    html("footer", {}, legend(cast), ...notes),
  );
  return { element, flame };
}

const { element: liveElement, flame: liveFlame } = liveGraph(JSON.parse(byId("data").textContent));
byId("still").replaceWith(svg("foreignObject", { width: "100%", height: "100%" }, liveElement));
document.documentElement.removeAttribute("viewBox");
document.documentElement.classList.add("live");
liveFlame.draw();
// Inside another page, the keyboard stays with that page.
if (window === window.top) liveFlame.element.focus();
