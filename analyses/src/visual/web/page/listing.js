// The source lines of one function, each with the share of the samples that were taken on it.

import { html } from "../dom.js";
import { percent } from "../format.js";
import { sumInto } from "./sums.js";

/** @import {Event, Listing, Numbers, Source} from "../types.js" */

const CONTEXT_LINES = 3;

/** @param {Listing} listing @param {Map<number, number>} weights By line. @param {number} whole */
function fileListing({ path, warning, lines }, weights, whole) {
  const around = (/** @type {number} */ line) =>
    Array.from({ length: 2 * CONTEXT_LINES + 1 }, (_, index) => line - CONTEXT_LINES + index);
  const shown = [...new Set([...weights.keys()].flatMap(around))].filter((line) => line in lines || weights.has(line));
  shown.sort((left, right) => left - right);
  const heaviest = Math.max(...weights.values());
  const rows = shown.map((line, index) => {
    const weight = weights.get(line) ?? 0;
    const share = html("td", { class: "number" }, weight ? percent(weight, whole) : "");
    share.style.setProperty("--bar", `${(100 * weight) / heaviest}%`);
    const number = html("td", { class: "line muted" }, String(line));
    const isAfterGap = index > 0 && shown[index - 1] < line - 1;
    return html("tr", { class: isAfterGap ? "after-gap" : "" }, share, number, html("td", {}, lines[line] ?? ""));
  });
  const caption = html("h3", {}, path, warning ? html("span", { class: "warning" }, ` (${warning})`) : "");
  return html("div", {}, caption, html("table", {}, ...rows));
}

/**
 * `null` if the page has no source lines.
 * @param {Source} source @param {Event} event @param {Numbers} byTip @param {number} label @param {number} whole
 */
export function sourceListing({ sites, files }, { tips }, byTip, label, whole) {
  if (!sites) return null;
  const bySite = sumInto(tips.sites, byTip, sites.length);
  /** @type {Map<number, Map<number, number>>} */
  const byFile = new Map();
  for (const [site, spots] of sites.entries()) {
    for (const [owner, file, line] of spots) {
      if (owner !== label || !bySite[site]) continue;
      const weights = byFile.get(file) ?? new Map();
      byFile.set(file, weights.set(line, (weights.get(line) ?? 0) + bySite[site]));
    }
  }
  const listings = [...byFile].map(([file, weights]) => fileListing(files[file], weights, whole));
  const nothing = html("p", { class: "muted" }, "No sample in this function's own code has a line number.");
  return html("div", { class: "source", tabindex: 0 }, ...(listings.length ? listings : [nothing]));
}
