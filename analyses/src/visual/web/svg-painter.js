// Paints frames as SVG elements.

import { svg } from "./dom.js";
import { FAINT, FRAME_FONT, FRAME_INK, paintedWidth, ROW_HEIGHT, TEXT_BASELINE, TEXT_INSET } from "./layout.js";

/** @import {Painter, StyledBox} from "./types.js" */

/** @param {StyledBox} box */
function namedFrame(box) {
  const { x, y, colour, text, isFaint } = box;
  const shape = { x, y, width: paintedWidth(box), height: ROW_HEIGHT - 1, rx: 2 };
  return svg(
    "g",
    { class: "frame" },
    svg("rect", { ...shape, fill: colour, "fill-opacity": isFaint ? FAINT : 1 }),
    svg("text", { x: x + TEXT_INSET, y: y + TEXT_BASELINE, fill: isFaint ? "currentColor" : FRAME_INK }, text),
  );
}

/** Most frames are slivers. One path for each colour keeps the browser quick. @param {StyledBox[]} boxes */
function slivers(boxes) {
  return [...Map.groupBy(boxes, ({ colour, isFaint }) => colour + isFaint).values()].map((alike) => {
    const outlines = alike.map((box) => {
      const x = box.x.toFixed(1);
      return `M${x} ${box.y}h${paintedWidth(box).toFixed(1)}v${ROW_HEIGHT - 1}H${x}`;
    });
    return svg("path", { d: outlines.join(""), fill: alike[0].colour, "fill-opacity": alike[0].isFaint ? FAINT : 1 });
  });
}

/** @returns {Painter} */
export function svgPainter() {
  const element = svg("svg", { style: `font:${FRAME_FONT}` });
  /** @type {Painter["paint"]} */
  const paint = (boxes, width, height) => {
    element.setAttribute("width", String(width));
    element.setAttribute("height", String(height));
    element.replaceChildren(...slivers(boxes.filter(({ text }) => !text)));
    for (const box of boxes) if (box.text) element.append(namedFrame(box));
  };
  return { element, paint };
}
