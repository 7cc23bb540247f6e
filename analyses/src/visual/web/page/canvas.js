// Paints frames on a canvas the size of the visible part, since browsers limit how tall one can be.

import { contextOf, html } from "../dom.js";
import { FAINT, FRAME_FONT, FRAME_INK, paintedWidth, ROW_HEIGHT, TEXT_BASELINE, TEXT_INSET } from "../layout.js";

/** @import {Painter, StyledBox} from "../types.js" */

/** Clears a canvas and gives it a size in CSS pixels. @param {HTMLCanvasElement} canvas @param {number} width @param {number} height */
export function freshContext(canvas, width, height) {
  [canvas.width, canvas.height] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const context = contextOf(canvas);
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/** @param {CanvasRenderingContext2D} context @param {StyledBox} box @param {string} ink */
function paintBox(context, box, ink) {
  const { x, y, text, isFaint } = box;
  const [width, height] = [paintedWidth(box), ROW_HEIGHT - 1];
  context.globalAlpha = isFaint ? FAINT : 1;
  context.fillStyle = box.colour;
  if (text) {
    context.beginPath();
    context.roundRect(x, y, width, height, 2);
    context.fill();
  } else context.fillRect(x, y, width, height);
  context.globalAlpha = 1;
  if (box.isMarked) context.strokeRect(x + 1, y + 1, Math.max(0, width - 2), height - 2);
  if (!text) return;
  context.fillStyle = isFaint ? ink : FRAME_INK;
  context.fillText(text, x + TEXT_INSET, y + TEXT_BASELINE);
}

/** @param {HTMLElement} scroller @returns {Painter} */
export function canvasPainter(scroller) {
  const element = html("canvas");
  /** @type {Parameters<Painter["paint"]>} */
  let latest = [[], 0, 0];
  /** @type {Painter["paint"]} */
  const paint = (boxes, width, wholeHeight) => {
    latest = [boxes, width, wholeHeight];
    const [top, height] = [scroller.scrollTop, Math.min(wholeHeight, scroller.clientHeight)];
    const [context, ink] = [freshContext(element, width, height), getComputedStyle(element).color];
    Object.assign(context, { font: FRAME_FONT, strokeStyle: "#1746b8", lineWidth: 2 });
    context.translate(0, -top);
    for (const box of boxes) if (box.y + ROW_HEIGHT > top && box.y < top + height) paintBox(context, box, ink);
  };
  scroller.addEventListener("scroll", () => paint(...latest));
  new ResizeObserver(() => paint(...latest)).observe(scroller);
  return { element, paint };
}
