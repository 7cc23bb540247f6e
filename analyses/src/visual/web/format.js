// Words numbers.

/** @import {Unit} from "./types.js" */

const GROUPED = new Intl.NumberFormat("en-US");

/** @param {number} number */
export function grouped(number) {
  return GROUPED.format(Math.round(number));
}

/** An amount to three digits, such as `1.25 s`. @param {number} value @param {Unit} unit */
export function amount(value, unit) {
  const [size, suffix] = unit.findLast(([size]) => Math.abs(value) >= size) ?? unit[0];
  const scaled = value / size;
  const isWhole = (size === 1 && Number.isInteger(value)) || Math.abs(scaled) >= 100;
  return (isWhole ? grouped(scaled) : scaled.toPrecision(3)) + suffix;
}

/** The same without the noun, for a column of a table. @param {number} value @param {Unit} unit */
export function bareAmount(value, unit) {
  return amount(value, unit).replace(/ (events|samples|of .*)$/, "");
}

/** @param {number} value @param {Unit} unit */
export function signed(value, unit) {
  return (value < 0 ? "−" : value > 0 ? "+" : "") + bareAmount(Math.abs(value), unit);
}

/** @param {number} part @param {number} whole */
export function percent(part, whole) {
  return `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;
}

/** @param {number} count @param {string} noun */
export function countOf(count, noun) {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}
