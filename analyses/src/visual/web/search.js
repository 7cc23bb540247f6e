// The search box, and the share of the profile that it matches.

import { html } from "./dom.js";
import { percent } from "./format.js";
import { MERGED, outermost } from "./tree.js";

/** @import {Cast, Frames} from "./types.js" */

/** Capitals make the search mind case. @param {string} query @returns {(name: string) => boolean} */
function matcher(query) {
  const mindsCase = query !== query.toLowerCase();
  /** Names such as `operator[]` and `a.b(c)` are found as typed. @param {string} name */
  const contains = (name) => (mindsCase ? name : name.toLowerCase()).includes(query);
  try {
    const pattern = new RegExp(query, mindsCase ? "" : "i");
    return (name) => pattern.test(name) || contains(name);
  } catch {
    return contains;
  }
}

/**
 * The least and the most that the stacks with a match can weigh. They differ only if frames are merged.
 * @param {Frames} frames @param {boolean[]} matches
 */
function matchedWeight({ tree, weights, totals, hasGaps }, matches) {
  /** @param {(label: number) => boolean} test */
  const through = (test) => outermost(tree, test).reduce((sum, node) => sum + weights[node], 0);
  let least = through((label) => matches[label]);
  let most = hasGaps ? weights[0] : through((label) => matches[label] || label === MERGED);
  if (totals) {
    const matched = [...totals.weights].filter((_, label) => matches[label]);
    least = matched.reduce((greatest, total) => Math.max(greatest, total), least);
    if (totals.isExact)
      most = Math.min(
        most,
        matched.reduce((sum, total) => sum + total, 0),
      );
  }
  return [least, Math.max(least, most)];
}

export class Search {
  input = html("input", {
    type: "search",
    placeholder: "Search (Ctrl+F)",
    "aria-label": "Search functions by text or regular expression",
    spellcheck: "false",
  });
  status = html("output", { class: "matched" });
  element = html("span", { class: "search" }, this.status, this.input);

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.input.addEventListener("input", onChange);
    this.input.addEventListener("keydown", (event) => {
      if (event.key !== "Escape") return;
      this.input.value = "";
      onChange();
    });
    document.addEventListener("keydown", (event) => {
      const isFind = (event.ctrlKey || event.metaKey) && event.key === "f";
      if (!isFind && (event.key !== "/" || event.target === this.input)) return;
      event.preventDefault();
      this.input.focus();
      this.input.select();
    });
  }

  /** For each label, whether its name matches or its binary is named; `null` with no query. @param {Cast} cast */
  matches({ names, binaries }) {
    const query = this.input.value;
    if (!query) return null;
    const test = matcher(query);
    return names.map((name, label) => label > MERGED && (binaries[label] === query || test(name)));
  }

  /** Shows the share of the stacks that hold a match. @param {Frames} frames @param {boolean[] | null} matches */
  showShare(frames, matches) {
    const [least, most] = matches ? matchedWeight(frames, matches).map((part) => percent(part, frames.weights[0])) : [];
    const share = least === most ? least : `${least} to ${most}`;
    this.status.textContent = matches ? (matches.includes(true) ? `Matched ${share}` : "No match") : "";
    this.status.title = least === most ? "" : "Merged frames hide how much the matching functions overlap";
  }
}
