// Numbers and times, for people.

const LOCALE = "en-US";
const grouped = new Intl.NumberFormat(LOCALE);
const rounded = new Intl.NumberFormat(LOCALE, { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat(LOCALE, { maximumSignificantDigits: 3, notation: "compact" });
const clockFormat = new Intl.DateTimeFormat(LOCALE, { timeStyle: "medium", hourCycle: "h23" });
const dayFormat = new Intl.DateTimeFormat(LOCALE, { dateStyle: "full" });
const momentFormat = new Intl.DateTimeFormat(LOCALE, { dateStyle: "medium", timeStyle: "long", hourCycle: "h23" });

/** @param {number} value */
export const whole = (value) => grouped.format(value);

/**
 * @param {number} value
 * @param {string} one
 */
export const count = (value, one, many = `${one}s`) => `${whole(value)} ${value === 1 ? one : many}`;

/** @param {number} value */
export const rate = (value) => `${compact.format(value)}/s`;

/** @param {number} share From 0 to 1 */
export const percent = (share) => (share > 0 && share < 0.001 ? "<0.1%" : `${Number((share * 100).toFixed(1))}%`);

/** @param {number} ms */
export const latency = (ms) =>
  ms < 1000 ? `${rounded.format(Number(ms.toFixed(2)))} ms` : `${rounded.format(ms / 1000)} s`;

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  return seconds < 2 * 86400 ? `${Math.floor(seconds / 3600)} h` : `${whole(Math.floor(seconds / 86400))} d`;
}

/** @param {number} size */
export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, size)) / 10));
  return `${rounded.format(size / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/**
 * A client may name a time that no date can hold.
 * @param {Intl.DateTimeFormat} format
 */
const timeIn = (format) => (/** @type {number} */ ms) =>
  isNaN(new Date(ms).getTime()) ? "unknown" : format.format(ms);

export const clock = timeIn(clockFormat);
export const day = timeIn(dayFormat);
export const moment = timeIn(momentFormat);

/**
 * Keeps both ends, since similar names differ at either.
 * @param {string} text
 * @param {number} length
 */
export function shortened(text, length) {
  const letters = [...text];
  const head = Math.floor(length / 2);
  return letters.length <= length
    ? text
    : `${letters.slice(0, head).join("")}…${letters.slice(head + 1 - length).join("")}`;
}
