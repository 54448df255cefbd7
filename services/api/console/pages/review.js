// The queue of stale memories, and the changes that are behind several of them.

/** @import { Change, Memories, Memory, Page, Visit } from "../types.js" */
import * as api from "../api.js";
import { h } from "../dom.js";
import { changeLine, targetKey } from "../parts/changes.js";
import { askWhenReady } from "../parts/dialog.js";
import { button, card, empty, heading, notice } from "../parts/layout.js";
import { live } from "../parts/live.js";
import { filterForm, isFiltered, loadFiltered, searchCaveat } from "../parts/memory-filters.js";
import { memoryList } from "../parts/memory-list.js";
import { pager } from "../parts/pager.js";
import { confirmAll, correctAll, retractAll } from "../review/bulk.js";
import { mayChange, reviewButtons } from "../review/buttons.js";
import { queueKeys } from "../review/keyboard.js";
import { unhealthySources } from "../server.js";
import { Watch } from "../watch.js";
import { countMemories } from "../words.js";

const HREF = "#/review";
/** How many of the queue's memories are grouped by cause, which is also the most that one bulk act takes. */
const GROUPED = 200;
const MOST_CAUSES = 5;

/** @typedef {{ change: Change, memories: Memory[] }} Cause */

/** The changes that several memories share, the widest first. @param {Memory[]} memories @returns {Cause[]} */
function sharedCauses(memories) {
  /** @type {Map<string, Cause>} */
  const causes = new Map();
  for (const memory of memories) {
    for (const change of memory.changes) {
      // A deletion is one change, whichever of the record's fields each memory rests on.
      const whole = change.gone ? { entity: change.entity, gone: true } : { ...change, was: undefined };
      /** @type {Cause} */
      const cause = causes.get(targetKey(whole)) ?? { change: whole, memories: [] };
      if (cause.memories.at(-1) !== memory) cause.memories.push(memory);
      causes.set(targetKey(whole), cause);
    }
  }
  const shared = [...causes.values()].filter((cause) => cause.memories.length > 1);
  return shared.sort((a, b) => b.memories.length - a.memories.length).slice(0, MOST_CAUSES);
}

/** @param {Cause} cause */
function causeRow({ change, memories }) {
  const own = memories.filter(mayChange);
  const actions = own.length > 0 && [
    button("Correct all", () => askWhenReady(() => correctAll(own))),
    button("Confirm all", () => askWhenReady(() => confirmAll(own))),
    button("Retract all", () => askWhenReady(() => retractAll(own)), "danger"),
  ];
  return h(
    "li",
    { "data-key": targetKey(change) },
    h("b", { class: "marks" }, countMemories(memories.length)),
    h("div", { class: "lines" }, changeLine(change)),
    h("div", { class: "actions" }, actions),
  );
}

/** @param {Memories} memories */
function causesCard({ results, next_cursor }) {
  const rows = sharedCauses(results).map(causeRow);
  const aside = next_cursor && `Among the newest ${results.length}`;
  return rows.length > 0 && card("Changes behind several memories", aside, h("ul", { class: "rows causes" }, rows));
}

/** @param {URLSearchParams} query @param {Memories} page */
function nothing(query, { next_cursor }) {
  if (query.has("cursor") || next_cursor)
    return empty("Nothing is left on this page", "There may be more on the others.");
  if (isFiltered(query)) return empty("No stale memory matches", "Try other words, or fewer filters.");
  return empty("Nothing to review", "A memory comes here when a value that it states or rests on changes.");
}

/** @param {URLSearchParams} query @param {Memories} page @param {HTMLElement} legend */
function queueCard(query, page, legend) {
  const { results, total = results.length } = page;
  const size = query.get("q") ? `Best matches among ${countMemories(total, "stale")}` : countMemories(total, "stale");
  const list = memoryList(results, { actions: (memory) => reviewButtons(memory) });
  const aside = searchCaveat(query) || legend.cloneNode(true);
  const section = results.length > 0 ? card(size, aside, list) : card(size, searchCaveat(query), nothing(query, page));
  // The title changes with the count, and the rows must outlive that to keep the focus.
  section.dataset.key = "queue";
  return section;
}

function healthNotice() {
  const names = unhealthySources().map(({ name }) => name);
  if (names.length === 0) return null;
  const link = h("a", { href: "#/" }, "See what is wrong");
  return notice("This list may be incomplete", `Changes in ${names.join(", ")} may not be arriving. `, link);
}

/** @param {URLSearchParams} query @param {api.Terms} terms */
async function load(query, terms) {
  const fromStart = new URLSearchParams(query);
  fromStart.delete("cursor");
  const stale = { ...terms, freshness: "stale" };
  const page = await loadFiltered(query, stale);
  const isWhole = !query.has("cursor") && !page.next_cursor;
  return { page, newest: isWhole ? page : await loadFiltered(fromStart, stale, GROUPED) };
}

/** @param {Visit} visit @returns {Page} */
export function reviewPage({ query, signal }) {
  const watch = new Watch((terms) => load(query, terms), { every: 3000, signal });
  const legend = queueKeys(["Correct", "Confirm", "Retract"], signal);
  const body = live(watch, signal, ({ page, newest }) => [
    healthNotice(),
    page.degraded && notice("The search was limited", page.degraded),
    causesCard(newest),
    queueCard(query, page, legend),
    pager(HREF, query, page.next_cursor),
  ]);
  const summary = "Memories that the source has moved away from. Agents are warned of each until it is put right.";
  const recheck = button("Check the source", () => watch.reload(api.RECHECK));
  const filters = filterForm(HREF, query, { withState: false });
  return { title: "Review", content: [heading("Review", summary, recheck), filters, body] };
}
