// One entity: its fields with their evidence, its parents and children, and the memories that concern it.

/** @import { Answer, Field, Lookup, Memories, Page, Relation, Visit } from "../types.js" */
import * as api from "../api.js";
import { budgetOf, lookupBudget, parentsOf, typeOf } from "../catalog.js";
import { h } from "../dom.js";
import { Problem, queryString } from "../http.js";
import { entityTable } from "../parts/entity-table.js";
import { healthCard } from "../parts/health.js";
import { button, card, empty, heading, note, notice, problemNotice, serverText, table } from "../parts/layout.js";
import { live, recheckButton } from "../parts/live.js";
import { memoryList } from "../parts/memory-list.js";
import { cursorOf, innerPager } from "../parts/pager.js";
import { ago, budgeted, entityLink, stored, tag, value } from "../parts/values.js";
import { rememberQuery } from "../place.js";
import { retryingReads } from "../retry.js";
import { sources } from "../server.js";
import { Watch } from "../watch.js";
import { capitalize, count, countMemories, explain } from "../words.js";

const CHILDREN = 20;
const MEMORIES = 10;

/** The ways in which a memory can concern an entity, by the list's filter. */
const TIES = [
  { filter: "about", label: "About it", none: "No memory is about it." },
  { filter: "depends_on", label: "Resting on it", none: "No memory declares that it rests on it." },
  { filter: "mentions", label: "Mentioning it", none: "No memory mentions its values." },
];

/** @typedef {{ query: URLSearchParams, reload: () => unknown }} Paging */
/** @typedef {(typeof TIES)[number] & { page: Memories }} Tie */

/** After a failed read, the verdict's own reason would blame the feed. @param {Answer} answer */
function whyNotFresh(answer) {
  return answer.refresh_error && answer.freshness === "unverified" ? "It could not be read again." : explain(answer);
}

/** @param {Answer} answer */
function readFailure({ refresh_error }) {
  const retrying = " The console keeps trying.";
  return refresh_error && notice("The source could not be read", serverText(refresh_error), retrying);
}

/** @param {Lookup} answer @param {string} name @param {Field} field */
function fieldRow({ entity, refresh_error }, name, field) {
  const cells = [
    stored(name),
    [value(field.value, "withheld or not known"), field.raw && [" ", tag("as the feed sent it")]],
    [
      budgeted(field, budgetOf({ entity, field: name })),
      field.reason && note(whyNotFresh({ ...field, refresh_error })),
    ],
    field.as_of ? [field.basis === "feed" ? "The feed, " : "A read, ", ago(field.as_of)] : "None",
  ];
  return { key: name, cells };
}

/** @param {Lookup} answer */
function fieldsCard(answer) {
  const rows = Object.entries(answer.fields).map(([name, field]) => fieldRow(answer, name, field));
  const nothing = empty(answer.freshness === "gone" ? "No such entity" : "No fields are known", whyNotFresh(answer));
  const body = rows.length > 0 ? table("Fields", ["Field", "Value", "Verdict", "Evidence"], rows) : nothing;
  return card("Fields", budgeted(answer, lookupBudget(answer)), readFailure(answer), body);
}

/** @param {Lookup} answer */
function lineage(answer) {
  const parents = parentsOf(answer).map((parent, n) => [n > 0 && ", ", entityLink(parent)]);
  return [
    answer.merged_from && notice("This entity has been merged", "It is now ", entityLink(answer.entity), "."),
    parents.length > 0 && h("p", { class: "parents" }, "Belongs to ", parents),
  ];
}

/** @param {string} entity @param {{ name: string, set: Relation | Problem }} relation @param {Paging} paging */
function relationCard(entity, { name, set }, { query, reload }) {
  const title = capitalize(name.replaceAll("_", " "));
  if (set instanceof Problem) return card(title, null, problemNotice(set));
  const aside = [
    set.count !== undefined && count(set.count, "record"),
    budgeted(set, budgetOf({ entity, relation: name })),
  ];
  const isKnownEmpty = set.freshness === "fresh" && set.count === 0;
  const none = isKnownEmpty ? "There are none." : `None are known${set.count ? " on this page" : ""}.`;
  return card(
    title,
    aside,
    readFailure(set) || (set.reason && note(explain(set))),
    set.results.length > 0 ? entityTable(title, set.results) : note(none),
    innerPager(query, `children.${name}`, set.next_cursor, reload),
  );
}

/** @param {Tie} tie @param {boolean} isChosen @param {Paging} paging */
function tieButton({ filter, label, page }, isChosen, { query, reload }) {
  const size = query.has(filter) || page.next_cursor ? `${MEMORIES}+` : page.results.length;
  const control = button(`${label} (${size})`, () => {
    query.set("memories", filter);
    rememberQuery(query);
    reload();
  });
  control.dataset.key = filter;
  control.setAttribute("aria-pressed", String(isChosen));
  return control;
}

/** @param {string} entity @param {Tie[]} ties @param {number} stale @param {Paging} paging */
function memoriesCard(entity, ties, stale, paging) {
  const { query, reload } = paging;
  const asked = ties.find(({ filter }) => filter === query.get("memories"));
  const chosen = asked ?? ties.find(({ filter, page }) => page.results.length > 0 || query.has(filter));
  if (!chosen) return card("Memories", null, note("No memory is about it, rests on it or mentions it."));
  const { results, next_cursor } = chosen.page;
  const queue = `#/review${queryString({ about: entity })}`;
  const aside = [
    stale > 0 && h("a", { href: queue }, `Review ${countMemories(stale, "stale")}`),
    ties.map((tie) => tieButton(tie, tie === chosen, paging)),
  ];
  const none = note(query.has(chosen.filter) ? "Nothing is left on this page." : chosen.none);
  const list = results.length > 0 ? memoryList(results) : none;
  return card("Memories", aside, list, innerPager(query, chosen.filter, next_cursor, reload));
}

/** @param {string} name @param {URLSearchParams} query */
function loader(name, query) {
  const lookUp = retryingReads((terms) => api.lookUp({ entity: name }, terms));
  const lists = (typeOf(name)?.relations ?? []).map((relation) => {
    const list = retryingReads((terms) => {
      const cursor = cursorOf(query, `children.${relation}`);
      return api.relation(name, relation, { ...terms, cursor, limit: CHILDREN });
    });
    return async (/** @type {api.Terms} */ terms) => ({ name: relation, set: await list(terms).catch(Problem.from) });
  });
  return async (/** @type {api.Terms} */ terms) => {
    const [answer, ...relations] = await Promise.all([lookUp(terms), ...lists.map((list) => list(terms))]);
    const { entity } = answer;
    // A source that has just failed is not asked again for each list of memories.
    const judging = answer.refresh_error ? api.WATCH : terms;
    const loadTie = async (/** @type {(typeof TIES)[number]} */ tie) => {
      const filter = { [tie.filter]: entity, cursor: cursorOf(query, tie.filter), limit: MEMORIES };
      return { ...tie, page: await api.memories({ ...filter, ...judging }) };
    };
    const ties = await Promise.all(TIES.map(loadTie));
    const { total = 0 } = await api.memories({ ...api.WATCH, about: entity, freshness: "stale", limit: 1 });
    return { answer, relations, ties, stale: total };
  };
}

/** @param {string} entity */
function sourceHealth(entity) {
  const type = typeOf(entity);
  const source = sources().find(({ types }) => type && types.includes(type));
  return source && healthCard(source);
}

/** @param {Visit} visit @returns {Page} */
export function entityPage({ name, query, signal }) {
  const watch = new Watch(loader(name, query), { signal });
  const paging = { query, reload: () => watch.reload(api.LOOK) };
  const body = live(watch, signal, ({ answer, relations, ties, stale }) => [
    lineage(answer),
    sourceHealth(answer.entity),
    fieldsCard(answer),
    memoriesCard(answer.entity, ties, stale, paging),
    answer.freshness !== "gone" && relations.map((relation) => relationCard(answer.entity, relation, paging)),
  ]);
  const summary = "A value is fresh if no change is known, and its evidence is no older than its budget.";
  const recheck = recheckButton(watch, ({ answer }) => answer);
  return { title: name, content: [heading(stored(name), summary, recheck), body] };
}
