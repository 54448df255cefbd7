// Listing and searching memories, whatever their verdict.

/** @import { Memories, Page, Visit } from "../types.js" */
import * as api from "../api.js";
import { h } from "../dom.js";
import { queryString } from "../http.js";
import { card, empty, heading, notice } from "../parts/layout.js";
import { live } from "../parts/live.js";
import { filterForm, isFiltered, loadFiltered, scopeOf, searchCaveat } from "../parts/memory-filters.js";
import { memoryList } from "../parts/memory-list.js";
import { pager } from "../parts/pager.js";
import { Watch } from "../watch.js";
import { countMemories } from "../words.js";

const HREF = "#/memories";

/** @param {URLSearchParams} query @param {api.Terms} terms */
async function load(query, terms) {
  const page = await loadFiltered(query, terms);
  const { total = 0 } = await api.memories({ ...api.WATCH, ...scopeOf(query), freshness: "stale", limit: 1 });
  return { page, stale: total };
}

/** @param {URLSearchParams} query @param {{ page: Memories, stale: number }} loaded */
function results(query, { page, stale }) {
  const { results, next_cursor, degraded } = page;
  const queue = `#/review${queryString(scopeOf(query))}`;
  const aside = [searchCaveat(query), stale > 0 && h("a", { href: queue }, `Review ${countMemories(stale, "stale")}`)];
  const nothing = isFiltered(query)
    ? empty("No memories match", "Try other words, or fewer filters.")
    : empty("No memories yet", "They appear here as agents write them.");
  return [
    degraded && notice("The search was limited", degraded),
    card(query.get("q") ? "Best matches" : "Newest first", aside, results.length > 0 ? memoryList(results) : nothing),
    pager(HREF, query, next_cursor),
  ];
}

/** @param {Visit} visit @returns {Page} */
export function memoriesPage({ query, signal }) {
  // Each search may cost a call to an embeddings service, so it is repeated less often.
  const watch = new Watch((terms) => load(query, terms), { every: query.get("q") ? 4000 : 2000, signal });
  const head = heading("Memories", "What agents have written down, each judged against the source as it is now.");
  const body = live(watch, signal, (loaded) => results(query, loaded));
  return { title: "Memories", content: [head, filterForm(HREF, query, { withState: true }), body] };
}
