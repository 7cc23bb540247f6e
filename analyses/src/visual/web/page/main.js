// Starts the page, for a profile or for a comparison.

import { byId, html } from "../dom.js";
import { diffView } from "./diff-view.js";
import { eventSwitch, showHeader, themeButton } from "./header.js";
import { Page } from "./page.js";
import { profileView } from "./profile-view.js";
import { readParts, unpackEvent } from "./unpack.js";

/** @import {DiffPage, ProfilePage, View} from "../types.js" */

async function start() {
  /** @type {{data: ProfilePage | DiffPage, columns: Uint8Array[]}} */
  const { data, columns } = await readParts();
  const refresh = () => page.refresh();
  /** @type {View[]} Each event is unpacked when it is first shown. */
  const views = [];
  const view = (/** @type {number} */ index) => {
    views[index] ??=
      "graph" in data ? diffView(data, refresh) : profileView(data, unpackEvent(data.events[index], columns), refresh);
    return views[index];
  };
  const page = new Page(view(0));
  const names = "events" in data ? data.events.map(({ name }) => name) : [];
  const events = names.length ? [eventSwitch(names, (index) => page.show(view(index)))] : [];
  showHeader(data, [...events, page.search.element, themeButton(refresh)]);
  document.body.classList.add("ready", "graph" in data ? "comparison" : "profile");
  page.show(view(0));
}

start().catch((error) => {
  byId("header").append(html("p", { class: "warning" }, `This report is damaged, or the browser is too old: ${error}`));
  throw error;
});
