// A memory's text with the values that it states marked, and what has changed under it.

/** @import { Change, Memory, Target } from "../types.js" */
/** @import { Child } from "../dom.js" */
import { h } from "../dom.js";
import { passages } from "../wording.js";
import { explain } from "../words.js";
import { entityLink, revealed, stored, targetLink, value } from "./values.js";

/** The same for a dependency, a mention and a change that are on the same thing. @param {Target} target */
export function targetKey({ entity, field, relation, memory }) {
  return JSON.stringify([entity, field, relation, memory]);
}

/** @param {Memory} memory @param {Target} target */
export function changeOn({ changes }, target) {
  return changes.find((change) => targetKey(change) === targetKey(target));
}

/** The entity whose lookups include the memory. @param {Pick<Memory, "about" | "depends_on">} memory */
export function homeOf({ about, depends_on }) {
  return about ?? depends_on.find(({ entity }) => entity)?.entity;
}

/** @param {Memory} memory */
export function markedText(memory) {
  // What has not been approved may hide its meaning in any character.
  if (memory.quarantine && memory.state !== "active") return stored(memory.text, { strict: true });
  /** @type {Child[]} */
  const parts = [];
  let done = 0;
  for (const { start, end, statements } of passages(memory)) {
    const hasChanged = statements.some((statement) => changeOn(memory, statement));
    const title = statements.map(({ entity, field }) => `${entity} · ${field}`).join(", ");
    const mark = h("mark", { class: hasChanged && "changed", title }, revealed(memory.text.slice(start, end)));
    parts.push(revealed(memory.text.slice(done, start)), mark);
    done = end;
  }
  return h("bdi", { class: "stored" }, parts, revealed(memory.text.slice(done)));
}

/** @param {Change} change */
export function changedTo({ memory, gone, relation, now }) {
  if (memory) return "no longer in use";
  if (gone) return "deleted";
  return relation ? "changed" : value(now, "not read yet");
}

/** @param {Change} change */
export function changeLine(change) {
  const was = change.field !== undefined && change.was !== undefined && [" was ", h("del", {}, value(change.was)), ","];
  return h("p", { class: "change" }, targetLink(change), was, " now ", h("ins", {}, changedTo(change)));
}

/** @param {Memory} memory */
export function changeLines(memory) {
  return memory.changes.map(changeLine);
}

/** Why it is stale, where its changes do not say so. @param {Memory} memory */
export function reasonLine(memory) {
  const isUnexplained = memory.reason === "overturned" || (memory.freshness === "stale" && memory.changes.length === 0);
  return isUnexplained && h("p", { class: "cause" }, explain(memory));
}

/** @param {Memory} memory */
export function changedSinceLine(memory) {
  const home = homeOf(memory);
  const fields = memory.changed_since ?? [];
  if (fields.length === 0) return null;
  const whose = home && [" of ", entityLink(home)];
  return h("p", { class: "note" }, "Other fields", whose, " that have changed since: ", stored(fields.join(", ")));
}
