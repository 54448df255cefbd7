// One memory: why the agent believed it, whether that still holds, and what has been done to it.

/** @import { Change, Dependency, Memory, Page, Visit } from "../types.js" */
import * as api from "../api.js";
import { budgetOf, memoryBudget } from "../catalog.js";
import { h } from "../dom.js";
import { changedSinceLine, changedTo, changeLines, changeOn, markedText } from "../parts/changes.js";
import { heldContent } from "../parts/held.js";
import { historyCard } from "../parts/history.js";
import { card, facts, heading, note, notice, table } from "../parts/layout.js";
import { live, recheckButton } from "../parts/live.js";
import { stateTag } from "../parts/memory-list.js";
import { ago, budgeted, entityLink, memoryHref, memoryLink, stored, targetLink, value, when } from "../parts/values.js";
import { navigate } from "../place.js";
import { reviewButtons } from "../review/buttons.js";
import { Watch } from "../watch.js";
import { capitalize, exactDuration, explain, percent } from "../words.js";

/** @typedef {Map<string, string>} Texts The text of other memories, by id. */

/** @param {string} id @param {Texts} texts */
function premiseLink(id, texts) {
  const text = texts.get(id);
  return text ? h("a", { class: "clamped", href: memoryHref(id) }, "“", stored(text), "”") : memoryLink(id);
}

/** @param {Memory} memory */
function stateNotice({ state, quarantine, superseded_by: latest }) {
  if (state === "active") return null;
  const cause = quarantine && ["Held because ", stored(quarantine), ". "];
  const successor = latest && h("a", { href: memoryHref(latest) }, "See the latest revision");
  return notice(`This memory is ${state}`, cause, "Agents are not given it. ", successor);
}

/** @param {Memory} memory */
function statement(memory) {
  const held =
    memory.freshness === "unsourced" ? "It declares nothing that could prove it" : "All that it rests on still held";
  const why = explain(memory) || held;
  const judgement = h("span", {}, why, !memory.reason && [memory.as_of && [" ", ago(memory.as_of)], "."]);
  return h(
    "section",
    { class: "card statement", "data-key": "statement" },
    h("blockquote", {}, markedText(memory)),
    h("p", { class: "judgement" }, budgeted(memory, memoryBudget(memory)), stateTag(memory), judgement),
    changeLines(memory),
    changedSinceLine(memory),
    memory.state === "quarantined" && heldContent(memory),
    h(
      "div",
      { class: "actions" },
      reviewButtons(memory, (id) => navigate(memoryHref(id))),
    ),
  );
}

/** @param {Dependency} dependency */
function pinned({ memory, relation, unless, observed, assumed, any_change }) {
  if (memory) return "In use";
  if (unless) return [`Any value, unless ${unless.op} `, value(unless.value)];
  return [
    relation ? "The set as it then was" : value(observed, "not recorded"),
    assumed && note("Taken from the source when it was written"),
    any_change && note("Any change counts, even one since undone"),
  ];
}

/** @param {Change | undefined} change */
function present(change) {
  return change ? h("ins", {}, changedTo(change)) : h("span", { class: "absent" }, "no change seen");
}

/** @param {Memory} memory */
function mentionsTable(memory) {
  const rows = (memory.mentions ?? []).map((mention, n) => {
    const change = changeOn(memory, mention);
    const words = ["“", stored(mention.words), "”"];
    return { key: String(n), cells: [targetLink(mention), value(mention.observed), present(change), words] };
  });
  return rows.length > 0 && table("Mentions", ["Mention", "Was", "Now", "In the words"], rows);
}

/** @param {Memory} memory @param {Texts} texts */
function dependenciesTable(memory, texts) {
  const rows = memory.depends_on.map((on, n) => {
    const name = on.memory ? premiseLink(on.memory, texts) : targetLink(on);
    const budget = budgetOf(on);
    const now = present(changeOn(memory, on));
    return { key: String(n), cells: [name, pinned(on), now, budget === undefined ? "Its own" : exactDuration(budget)] };
  });
  return rows.length > 0 && table("Dependencies", ["Dependency", "Was", "Now", "Budget"], rows);
}

/** @param {Memory} memory @param {Texts} texts */
function dependenciesCard(memory, texts) {
  const tables = [dependenciesTable(memory, texts), mentionsTable(memory)];
  const nothing = note(
    memory.grounding === "pending"
      ? "It declares nothing, and its text has yet to be matched against the source."
      : "It declares nothing and mentions no value, so no change in a source can make it stale.",
  );
  return card("What it rests on", null, tables.some(Boolean) ? tables : nothing);
}

/** @param {string | undefined} text */
function optional(text) {
  return text && stored(text);
}

/** @param {Memory} memory @param {Texts} texts */
function provenanceCard({ author, created_at, agent_id, run_id, provenance = {} }, texts) {
  const { origin, ref, user, run, query, lineage } = provenance;
  const list = facts([
    ["Written by", stored(author)],
    ["Written", when(created_at)],
    ["Agent", optional(agent_id)],
    ["Run", optional(run_id ?? run)],
    ["Origin", value(origin, "not given")],
    ["Reference", ref && entityLink(ref)],
    ["Said by", optional(user)],
    ["Prompted by", optional(query)],
    ["Derived from", lineage?.map((id) => h("p", {}, premiseLink(id, texts)))],
  ]);
  return card("Provenance", null, list);
}

/** @param {Memory} memory */
function detailsCard(memory) {
  const { about, claim, expires_at, metadata } = memory;
  const list = facts([
    ["About", about && entityLink(about)],
    ["Belongs to", memory.user_id ? ["User ", stored(memory.user_id)] : "Everyone"],
    ["Kind", capitalize(memory.kind) + (memory.pinned ? ", pinned" : "")],
    ["Confidence", percent(memory.confidence)],
    ["Last verified", ago(memory.verified_at)],
    ["Subject", optional(memory.subject)],
    ["Claim", claim && [stored(claim.field), " = ", value(claim.value)]],
    ["Overturned by", optional(memory.overturned_by)],
    ["Expires", expires_at && when(expires_at)],
    ["Metadata", metadata !== undefined && value(metadata)],
    ["Id", h("code", {}, memory.id)],
  ]);
  return card("Details", null, list);
}

/** A memory's text never changes, so each is fetched once. @param {Memory} memory @param {Texts} texts */
async function loadPremises({ depends_on, provenance }, texts) {
  const ids = [...depends_on.flatMap(({ memory }) => memory ?? []), ...(provenance?.lineage ?? [])];
  const missing = ids.filter((id) => !texts.has(id));
  // One that cannot be read is linked by its id.
  await Promise.allSettled(missing.map(async (id) => texts.set(id, (await api.memory(id, api.WATCH)).text)));
}

/** @param {Visit} visit @returns {Page} */
export function memoryPage({ name: id, signal }) {
  /** @type {Texts} */
  const texts = new Map();
  const watch = new Watch(
    async (terms) => {
      const [memory, history] = await Promise.all([api.memory(id, terms), api.history(id)]);
      await loadPremises(memory, texts);
      return { memory, history };
    },
    { signal },
  );
  const body = live(watch, signal, ({ memory, history }) => [
    stateNotice(memory),
    h(
      "div",
      { class: "columns" },
      h("div", { class: "stack" }, statement(memory), dependenciesCard(memory, texts), historyCard(history, memory.id)),
      h("div", { class: "stack" }, provenanceCard(memory, texts), detailsCard(memory)),
    ),
  ]);
  const summary = "The verdict covers what the memory declares. A value that its text mentions can only make it stale.";
  const recheck = recheckButton(watch, ({ memory }) => memory);
  return { title: "Memory", content: [heading("Memory", summary, recheck), body] };
}
