// Memories in a list, each with its verdict and what has changed under it.

/** @import { Memory } from "../types.js" */
/** @import { Child } from "../dom.js" */
import { memoryBudget } from "../catalog.js";
import { h } from "../dom.js";
import { capitalize, percent } from "../words.js";
import { changedSinceLine, changeLines, markedText, reasonLine } from "./changes.js";
import { ago, budgeted, entityLink, memoryHref, stored, tag } from "./values.js";

/** @param {Memory} memory */
export function stateTag({ state }) {
  return state !== "active" && tag(state, "warning");
}

/** @param {Memory} memory @param {string | undefined} about */
export function byline(memory, about) {
  const parts = [
    about && entityLink(about),
    memory.user_id && ["User ", stored(memory.user_id)],
    capitalize(memory.kind),
    `${percent(memory.confidence)} confidence`,
    ["By ", stored(memory.author), ", ", ago(memory.created_at)],
  ];
  const spans = parts.map((part) => part && h("span", {}, part));
  return h("p", { class: "byline" }, spans);
}

/**
 * @typedef {object} ListOptions
 * @property {(memory: Memory) => Child} [actions]
 * @property {number} [budget] In seconds, if the memories were judged under another than their own.
 * @property {boolean} [brief] Only the text and its changes.
 */

/** @param {Memory} memory @param {ListOptions} options */
function row(memory, { actions, budget, brief }) {
  const text = h("a", { class: "memory-text clamped", href: memoryHref(memory.id) }, markedText(memory));
  const about = memory.changes.some(({ entity }) => entity === memory.about) ? undefined : memory.about;
  const ownBudget = memoryBudget(memory);
  const verdict = budgeted(memory, ownBudget === undefined ? undefined : (budget ?? ownBudget));
  const details = !brief && [changedSinceLine(memory), byline(memory, about)];
  return h(
    "li",
    { "data-key": memory.id },
    h("div", { class: "marks" }, verdict, stateTag(memory)),
    h("div", { class: "lines" }, text, changeLines(memory), reasonLine(memory), details),
    actions && h("div", { class: "actions" }, actions(memory)),
  );
}

/** @param {Memory[]} memories @param {ListOptions} [options] */
export function memoryList(memories, options = {}) {
  const rows = memories.map((memory) => row(memory, options));
  return h("ul", { class: options.actions ? "rows memories queue" : "rows memories" }, rows);
}
