// The search box, and the share of the profile that it matches.

import { html } from "./dom.js";
import { percent } from "./format.js";
import { forOutermost, MERGED } from "./tree.js";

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
  showShare({ tree, weights }, matches) {
    this.status.textContent = "";
    if (!matches) return;
    let [matched, hidden] = [0, 0];
    forOutermost(
      tree,
      (label) => matches[label],
      (node) => {
        matched += weights[node];
      },
    );
    forOutermost(
      tree,
      (label) => matches[label] || label === MERGED,
      (node) => {
        hidden += tree.labels[node] === MERGED ? weights[node] : 0;
      },
    );
    const share = `${hidden ? "at least " : ""}${percent(matched, weights[0])}`;
    this.status.textContent = matched ? `Matched ${share}` : `No match${hidden ? " outside merged frames" : ""}`;
  }
}
