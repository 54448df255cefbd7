// The way in to an entity: one search box, or the memories written lately.

/** @import { Attempt } from "../finder.js" */
/** @import { Lookup, Memories, Page, Visit } from "../types.js" */
import * as api from "../api.js";
import { h } from "../dom.js";
import { findEverywhere, isMemoryId, MOST_MATCHES, namedEntity } from "../finder.js";
import { Problem, queryString } from "../http.js";
import { entityTable } from "../parts/entity-table.js";
import { card, empty, form, heading, input, labelled, note, notice, serverText, table } from "../parts/layout.js";
import { live } from "../parts/live.js";
import { ago, entityHref, entityLink, memoryHref, stored } from "../parts/values.js";
import { navigate } from "../place.js";
import { entityTypes } from "../server.js";
import { Watch } from "../watch.js";
import { capitalize } from "../words.js";

/** @param {Memories} memories */
function recent({ results }) {
  const mentions = results.flatMap((memory) =>
    [memory.about, ...memory.depends_on.map(({ entity }) => entity)].flatMap((entity) =>
      entity ? [{ entity, memory }] : [],
    ),
  );
  const rows = [...Map.groupBy(mentions, ({ entity }) => entity).values()]
    .flatMap((group) => group.slice(0, 1))
    .map(({ entity, memory }) => ({
      key: entity,
      cells: [
        entityLink(entity),
        h("a", { class: "quiet clamped", href: memoryHref(memory.id) }, stored(memory.text)),
        ago(memory.created_at),
      ],
    }));
  const title = "Named in recent memories";
  const nothing = empty("No memory names an entity yet", "Search for one above.");
  return card(title, null, rows.length > 0 ? table(title, ["Entity", "Latest memory", "Written"], rows) : nothing);
}

/** @param {Attempt} attempt @param {Map<string, Lookup>} answers */
function matchesCard({ way, entities, more }, answers) {
  const rows = entities.flatMap((entity) => answers.get(entity) ?? []);
  return card(capitalize(way), more && `The first ${MOST_MATCHES}; there are more`, entityTable(way, rows));
}

/** @param {{ attempts: Attempt[], answers: Map<string, Lookup> }} search */
function matches({ attempts, answers }) {
  const found = attempts.filter(({ entities }) => entities.length > 0);
  const doubts = attempts.map(({ way, doubt }) => doubt && notice(`Could not check ${way}`, serverText(doubt)));
  const title = doubts.some(Boolean) ? "No match among what could be checked" : "Nothing matches";
  const tried = `Tried ${attempts.map(({ way }) => way).join(", ")}. A value must match in full.`;
  return [found.map((attempt) => matchesCard(attempt, answers)), doubts, found.length === 0 && empty(title, tried)];
}

/** Where to go at once, if the text can mean only one thing. @param {string} text @param {Attempt[]} attempts */
async function soleMatch(text, attempts) {
  const [first, ...others] = new Set(attempts.flatMap(({ entities }) => entities));
  if (first) return others.length === 0 && !attempts.some(({ doubt }) => doubt) ? entityHref(first) : undefined;
  const memory = isMemoryId(text) ? await api.memory(text, api.WATCH).catch(() => undefined) : undefined;
  return memory && memoryHref(memory.id);
}

/** Each search queries the sources, so it is made once. The polls follow its matches. @param {string} text @param {AbortSignal} signal */
function searchResults(text, signal) {
  /** @type {Attempt[] | undefined} */
  let attempts;
  const load = async (/** @type {api.Terms} */ terms) => {
    if (!attempts) {
      attempts = await findEverywhere(text);
      const href = await soleMatch(text, attempts);
      if (href && !signal.aborted) location.replace(href);
    }
    const wanted = attempts.flatMap(({ entities }) => entities.map((entity) => ({ entity })));
    const lookups = wanted.length > 0 ? await api.lookUpAll(wanted, terms) : [];
    const answers = new Map(lookups.flatMap((answer) => (answer instanceof Problem ? [] : [[answer.entity, answer]])));
    return { attempts, answers };
  };
  return live(new Watch(load, { signal }), signal, matches);
}

/** @param {string} text */
function searchForm(text) {
  const box = input("entity", { type: "search", value: text, required: true, autofocus: !text });
  const submit = () => {
    const entity = namedEntity(box.value);
    navigate(entity ? entityHref(entity) : `#/entities${queryString({ q: box.value.trim() })}`);
  };
  const lists = new Set(entityTypes().flatMap((type) => type.find_by.map((columns) => `“${columns.join(", ")}”`)));
  const byValue = lists.size > 0 ? `, or the value of ${[...lists].join(" or ")}` : "";
  const go = h("button", { id: "find", class: "button primary" }, "Find");
  return [
    form({ class: "filters", role: "search" }, submit, labelled("Find an entity", box), go),
    note("Give an id, or a type and an id such as ", h("code", {}, `${entityTypes()[0]?.name}:42`), byValue, "."),
  ];
}

/** @param {AbortSignal} signal */
function recentlyNamed(signal) {
  const watch = new Watch(() => api.memories({ ...api.WATCH, limit: 50 }), { every: 4000, signal });
  return live(watch, signal, recent);
}

/** @param {Visit} visit @returns {Page} */
export function entitiesPage({ query, signal }) {
  const title = "Entities";
  const head = heading(
    title,
    "A record in a source, with what Driftline knows of it and the memories that rest on it.",
  );
  if (entityTypes().length === 0) {
    const advice = ["Run ", h("code", {}, "driftline init"), " to connect a database."];
    return { title, content: [head, empty("No entity types are configured", advice)] };
  }
  const text = query.get("q")?.trim() ?? "";
  return { title, content: [head, searchForm(text), text ? searchResults(text, signal) : recentlyNamed(signal)] };
}
