// The characters that a model reads and a person cannot see.

/** Controls, formats, selectors, fillers, unusual spaces, private and unassigned code points, and blank glyphs. */
const INVISIBLE = /((?:(?![\t\n\r ])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc\u{1d159}])+)/u;
/** Persian, Hebrew and emoji need a joiner, a direction mark or a selector here and there. */
const JOINING = /^(?:[\u200c-\u200f\u061c]|\ufe0e|\ufe0f){1,2}$/u;
const SPACING = /^[\u00a0\u202f\u3000]$/u;
const ASCII = /^\p{ASCII}*$/u;

const TAGS_START = 0xe0000;

/** @param {string} run @param {string} neighbours The characters on either side of it. */
function isOrdinary(run, neighbours) {
  return SPACING.test(run) || (JOINING.test(run) && !ASCII.test(neighbours));
}

/**
 * Parts a text into runs. Unless `strict`, what ordinary writing needs counts as visible.
 * @param {string} text @param {boolean} strict
 */
export function splitInvisible(text, strict) {
  const parts = text.split(INVISIBLE);
  return parts.map((part, n) => {
    const neighbours = (parts[n - 1] ?? "").slice(-1) + (parts[n + 1] ?? "").slice(0, 1);
    return { text: part, isInvisible: n % 2 === 1 && (strict || !isOrdinary(part, neighbours)) };
  });
}

/** @param {string} characters */
function codes(characters) {
  return [...characters].map((character) => character.codePointAt(0) ?? 0);
}

/** @param {string} characters */
export function codePoints(characters) {
  const hex = codes(characters).map((code) => code.toString(16).toUpperCase().padStart(4, "0"));
  return `U+${hex.join(" U+")}`;
}

/** Unicode's tag characters mirror ASCII, and models read them as that. @param {string} characters */
export function hiddenText(characters) {
  const shifted = codes(characters).map((code) => code - TAGS_START);
  const printable = shifted.filter((code) => code >= 0x20 && code < 0x7f);
  return printable.map((code) => String.fromCharCode(code)).join("");
}
