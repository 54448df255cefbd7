// JSON whose numbers keep every digit, on the way in and on the way back.

const { rawJSON } = /** @type {{ rawJSON?: (text: string) => unknown }} */ (JSON);

/** Whether this browser lets `parse` see a number's own digits. */
export const keepsDigits = rawJSON !== undefined;

/** A number that a float would spell differently. */
export class Exact {
  /** @param {string} digits */
  constructor(digits) {
    this.digits = digits;
  }

  toString() {
    return this.digits;
  }

  toJSON() {
    return rawJSON?.(this.digits);
  }
}

/** @param {string} _key @param {unknown} value @param {{ source?: string }} [context] */
function revive(_key, value, { source } = {}) {
  return typeof value === "number" && source !== undefined && source !== String(value) ? new Exact(source) : value;
}

/** @param {string} text @returns {unknown} */
export function parse(text) {
  return JSON.parse(text, revive);
}

/** @param {unknown} a @param {unknown} b */
export function isSame(a, b) {
  return JSON.stringify(a) === JSON.stringify(b);
}

/** @param {unknown} value */
export function isNumber(value) {
  return typeof value === "number" || value instanceof Exact;
}
