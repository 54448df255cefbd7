// Where a memory's text states a value, and how it would read with the present one. Nothing here touches the page.

/** @import { Memory, Target } from "./types.js" */
import { isNumber, isSame } from "./json.js";

/** @typedef {{ entity: string, field: string, observed: unknown, words: string }} Statement */
/** @typedef {{ start: number, end: number, statements: Statement[] }} Passage */
/** @typedef {{ text: string, filled: { from: string, to: string }[], left: string[] }} Draft */
/** @typedef {Pick<Memory, "text" | "mentions" | "depends_on">} Stated */

const WORD_START = String.raw`(?<![\p{L}\p{N}]|\d[.,](?=\d))`;
const WORD_END = String.raw`(?![\p{L}\p{N}]|(?<=\d)[.,]\d)`;

/** @param {string} text */
function escape(text) {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/** @param {string} words @param {string} flags */
function wholeWords(words, flags) {
  return new RegExp(WORD_START + escape(words) + WORD_END, flags);
}

/** @param {unknown} value */
function isSpellable(value) {
  return isNumber(value) || (typeof value === "string" && value.trim() !== "");
}

/** @param {Stated} memory */
function occurrences({ text, mentions = [], depends_on }) {
  const mentioned = mentions.map((statement) => {
    const whole = [...text.matchAll(wholeWords(statement.words, "gu"))];
    // Chinese and Japanese put no spaces between words.
    const matches = whole.length > 0 ? whole : [...text.matchAll(new RegExp(escape(statement.words), "gu"))];
    return { statement, matches };
  });
  // A field that the memory declares has no mention, though the text may spell its value.
  const declared = depends_on.flatMap(({ entity, field, observed, unless }) => {
    if (!entity || !field || unless || !isSpellable(observed)) return [];
    const statement = { entity, field, observed, words: String(observed) };
    return { statement, matches: [...text.matchAll(wholeWords(statement.words, "giu"))] };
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
    const digits = wholeWords(spell(String(was)), "u");
    if (digits.test(words)) return words.replace(digits, () => spell(String(now)));
  }
  return undefined;
}

/**
 * The text with the new values filled in. `left` has the words that state an old value and could not be replaced.
 * @param {Stated} memory @param {(target: Target) => { now: unknown } | undefined} changeOf @returns {Draft}
 */
export function fillIn(memory, changeOf) {
  /** @type {Draft} */
  const draft = { text: "", filled: [], left: [] };
  let done = 0;
  for (const { start, end, statements } of passages(memory)) {
    const changes = statements.map(changeOf);
    if (!changes.some(Boolean)) continue;
    const from = memory.text.slice(start, end);
    const now = changes[0]?.now;
    const isUnanimous = changes.every((change) => change && isSame(change.now, now));
    const to = isUnanimous ? reword(from, statements[0]?.observed, now) : undefined;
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
