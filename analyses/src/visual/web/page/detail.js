// The chosen function: its callers, its callees and its source lines.

import { choice, html } from "../dom.js";
import { whereabouts } from "../tooltip.js";
import { FunctionTable } from "./table.js";

/** @import {View} from "../types.js" */

export class Detail {
  #name = html("h2");
  #summary = html("p", { class: "muted" });
  #source = html("div", { class: "pane", hidden: "" });
  #calls = html("div", { class: "pane calls" });
  #tabs = choice("Detail", ["Calls", "Source"], (tab) => {
    [this.#calls.hidden, this.#source.hidden] = [tab !== 0, tab !== 1];
  });
  #callers;
  #callees;

  /** @param {HTMLElement} element @param {(label: number) => void} onChoice */
  constructor(element, onChoice) {
    this.#callers = new FunctionTable(onChoice, "Callers");
    this.#callees = new FunctionTable(onChoice, "Callees");
    this.#calls.append(this.#callers.element, this.#callees.element);
    const heading = html("div", { class: "heading" }, this.#name, this.#summary);
    element.append(html("div", { class: "toolbar" }, heading, this.#tabs), this.#calls, this.#source);
  }

  /** @param {View} view @param {number} label */
  show(view, label) {
    const { cast } = view;
    const { summary, callers, callees, source } = view.detail(label);
    this.#name.textContent = cast.names[label];
    this.#name.title = cast.names[label];
    this.#summary.textContent = [whereabouts(cast, label), summary].filter(Boolean).join(" · ");
    this.#callers.show(cast, callers);
    this.#callees.show(cast, callees);
    this.#source.replaceChildren(source ?? "");
    this.#tabs.hidden = !source;
  }
}
