// The top of the page: the recording's facts and losses, and the controls that every view obeys.

import { button, byId, html } from "../dom.js";

/** @import {Heading} from "../types.js" */

/** The first facts are always in sight, and the rest unfold. */
const LEADING_FACTS = 2;

/** A button that switches between light and dark. @param {() => void} onChange Also called when the system switches. */
export function themeButton(onChange) {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  prefersDark.addEventListener("change", onChange);
  const toggle = () => {
    const { style } = document.documentElement;
    const isDark = style.colorScheme ? style.colorScheme === "dark" : prefersDark.matches;
    style.colorScheme = isDark ? "light" : "dark";
    onChange();
  };
  return button("◐", toggle, { id: "theme", title: "Light or dark", "aria-label": "Switch between light and dark" });
}

/** @param {string[]} names @param {(index: number) => void} onChoice */
export function eventSwitch(names, onChoice) {
  if (names.length === 1) return html("strong", { id: "event" }, names[0]);
  const options = names.map((name) => html("option", {}, name));
  const select = html("select", { id: "event", "aria-label": "Event" }, ...options);
  select.addEventListener("change", () => onChoice(select.selectedIndex));
  return select;
}

/** @param {Heading} heading @param {Element[]} controls */
export function showHeader({ title, facts, notes }, controls) {
  const leading = facts.slice(0, LEADING_FACTS).map(([, value]) => value);
  const list = facts.flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]);
  const details = html("details", {}, html("summary", {}, leading.join(" · ")), html("dl", {}, ...list));
  const heading = html("div", { class: "heading" }, html("h1", { title }, title), facts.length ? details : "");
  byId("header").append(
    html("div", { class: "toolbar" }, heading, ...controls),
    html("ul", { id: "notes" }, ...notes.map((note) => html("li", {}, note[0].toUpperCase() + note.slice(1)))),
  );
}
