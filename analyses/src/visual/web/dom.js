// Builds elements. Text only ever becomes text nodes, so no name is read as markup.

const XHTML = "http://www.w3.org/1999/xhtml";
const SVG = "http://www.w3.org/2000/svg";

/** @typedef {Record<string, string | number>} Attributes */

/** @param {Element} element @param {Attributes} attributes @param {(Node | string)[]} children */
function fillElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * An HTML element, also inside an SVG document.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {(Node | string)[]} children
 */
export function html(tag, attributes = {}, ...children) {
  const element = fillElement(document.createElementNS(XHTML, tag), attributes, children);
  return /** @type {HTMLElementTagNameMap[Tag]} */ (element);
}

/** @param {string} tag @param {Attributes} attributes @param {(Node | string)[]} children */
export function svg(tag, attributes = {}, ...children) {
  return fillElement(document.createElementNS(SVG, tag), attributes, children);
}

/** An element that the file is known to have. @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} text @param {() => void} onClick @param {Attributes} attributes */
export function button(text, onClick, attributes = {}) {
  const element = html("button", { type: "button", ...attributes }, text);
  element.addEventListener("click", onClick);
  return element;
}

/**
 * Buttons of which one is pressed, at first the first.
 * @param {string} name @param {string[]} texts @param {(index: number) => void} onChoice
 */
export function choice(name, texts, onChoice) {
  /** @param {number} chosen */
  const choose = (chosen) => {
    for (const [index, element] of buttons.entries()) element.setAttribute("aria-pressed", String(index === chosen));
    onChoice(chosen);
  };
  const buttons = texts.map((text, index) => button(text, () => choose(index), { "aria-pressed": String(!index) }));
  return html("span", { class: "choice", role: "group", "aria-label": name }, ...buttons);
}

/** @param {string} colour */
export function swatch(colour) {
  return html("i", { class: "swatch", style: `background:${colour}` });
}

/** @param {HTMLCanvasElement} canvas */
export function contextOf(canvas) {
  return /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
}
