// Where a memory's text states a value, and how it would read with the present one. Nothing here touches the page.

/** @import { Memory, Target } from "./types.js" */
import { isNumber, isSame } from "./json.js";

/** @typedef {{ entity: string, field: string, observed: unknown, words: string }} Statement */
/** @typedef {{ start: number, end: number, statements: Statement[] }} Passage */
/** @typedef {{ text: string, filled: { from: string, to: string }[], left: string[] }} Draft */
/** @typedef {Pick<Memory, "text" | "mentions" | "depends_on">} Stated */

/** What the server shows in place of an earlier personal value. */
export const REMOVED = "[removed]";

const WORD_START = /(?<![\p{L}\p{N}]|\d[.,](?=\d))/uy;
const WORD_END = /(?![\p{L}\p{N}]|(?<=\d)[.,]\d)/uy;

/** @param {string} text @param {string} words */
function matchesOf(text, words, flags = "gu") {
  const literal = words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return [...text.matchAll(new RegExp(literal, flags))];
}

/** Patterns with Unicode classes are slow to compile, so the edges of a match are tested apart. @param {string} text @param {string} words */
function wholeWords(text, words, flags = "gu") {
  return matchesOf(text, words, flags).filter((match) => {
    WORD_START.lastIndex = match.index;
    WORD_END.lastIndex = match.index + match[0].length;
    return WORD_START.test(text) && WORD_END.test(text);
  });
}

/** @param {unknown} value */
function isSpellable(value) {
  return isNumber(value) || (typeof value === "string" && value.trim() !== "");
}

/** @param {Stated} memory */
function occurrences({ text, mentions = [], depends_on }) {
  const mentioned = mentions.map((statement) => {
    const whole = wholeWords(text, statement.words, "giu");
    // Chinese and Japanese put no spaces between words.
    const matches = whole.length > 0 ? whole : matchesOf(text, statement.words);
    return { statement, matches };
  });
  // A field that the memory declares has no mention, though the text may spell its value.
  const declared = depends_on.flatMap(({ entity, field, observed, unless }) => {
    if (!entity || !field || unless || !isSpellable(observed)) return [];
    const statement = { entity, field, observed, words: String(observed) };
    return { statement, matches: wholeWords(text, statement.words, "giu") };
  });
  return [...mentioned, ...declared].flatMap(({ statement, matches }) =>
    matches.map((match) => ({ start: match.index, end: match.index + match[0].length, statement })),
  );
}

/** In order, and never overlapping. Words that could state several values have them all. @param {Stated} memory */
export function passages(memory) {
  const found = occurrences(memory).sort((a, b) => a.start - b.start || b.end - a.end);
  /** @type {Passage[]} */
  const all = [];
  for (const { start, end, statement } of found) {
    const last = all.at(-1);
    if (last?.start === start && last.end === end) last.statements.push(statement);
    else if (!last || last.end <= start) all.push({ start, end, statements: [statement] });
  }
  return all;
}

/** @param {string} digits */
function grouped(digits) {
  return digits.replace(/^-?\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
}

/** The words with `now` in place of `was`, unless that takes judgement. @param {string} words @param {unknown} was @param {unknown} now */
function reword(words, was, now) {
  if (!isSpellable(now)) return undefined;
  if (typeof now === "string" && Number.isNaN(Number(now))) {
    const isEnum = /^[a-z]+(_[a-z]+)+$/.test(now) && !words.includes("_");
    return isEnum ? now.replaceAll("_", " ") : now;
  }
  // "$49.99" may state 4999 cents, so a number is replaced only where its own digits stand.
  for (const spell of [String, grouped]) {
    const [digits] = wholeWords(words, spell(String(was)));
    if (digits) return words.slice(0, digits.index) + spell(String(now)) + words.slice(digits.index + digits[0].length);
  }
  return undefined;
}

/**
 * The text with the new values filled in. `left` has the words that state an old value and could not be replaced.
 * @param {Stated} memory @param {(target: Target) => { now: unknown } | undefined} changeOf @returns {Draft}
 */
export function fillIn(memory, changeOf) {
  /** @type {Draft} */
  const draft = { text: "", filled: [], left: memory.text.includes(REMOVED) ? [REMOVED] : [] };
  const all = passages(memory);
  // In "25 seats, and 25 days to pay" only one is the field's.
  const isRepeatedNumber = (/** @type {Statement} */ statement) =>
    isNumber(statement.observed) && all.filter(({ statements }) => statements.includes(statement)).length > 1;
  let done = 0;
  for (const { start, end, statements } of all) {
    const changes = statements.map(changeOf);
    if (!changes.some(Boolean)) continue;
    const from = memory.text.slice(start, end);
    const now = changes[0]?.now;
    const isUnanimous = changes.every((change) => change && isSame(change.now, now));
    const to =
      isUnanimous && !statements.some(isRepeatedNumber) ? reword(from, statements[0]?.observed, now) : undefined;
    if (to === undefined) {
      draft.left.push(from);
      continue;
    }
    draft.text += memory.text.slice(done, start) + to;
    draft.filled.push({ from, to });
    done = end;
  }
  draft.text += memory.text.slice(done);
  return draft;
}
