// The memories that wait for a person's decision.

/** @import { Memory, Page, Visit } from "../types.js" */
import * as api from "../api.js";
import { h } from "../dom.js";
import { markedText } from "../parts/changes.js";
import { heldContent } from "../parts/held.js";
import { card, empty, heading } from "../parts/layout.js";
import { live } from "../parts/live.js";
import { byline } from "../parts/memory-list.js";
import { cursorOf, pager } from "../parts/pager.js";
import { memoryHref, stored } from "../parts/values.js";
import { reviewButtons } from "../review/buttons.js";
import { queueKeys } from "../review/keyboard.js";
import { Watch } from "../watch.js";

/** Nothing is cut short here, since what is planted may come last. @param {Memory} memory */
function row(memory) {
  const text = h("a", { class: "memory-text", href: memoryHref(memory.id) }, markedText(memory));
  const cause = h("p", { class: "cause" }, "Held because ", stored(memory.quarantine ?? "a rule matched"));
  const lines = h("div", { class: "lines" }, text, cause, heldContent(memory), byline(memory, undefined));
  return h("li", { "data-key": memory.id }, lines, h("div", { class: "actions" }, reviewButtons(memory)));
}

/** @param {Visit} visit @returns {Page} */
export function quarantinePage({ query, signal }) {
  const filter = { ...api.WATCH, state: "quarantined", cursor: cursorOf(query), limit: 25 };
  const legend = queueKeys(["Approve", "Retract"], signal);
  const body = live(new Watch(() => api.memories(filter), { signal }), signal, ({ results, next_cursor }) => [
    results.length > 0
      ? card("Waiting for review", legend.cloneNode(true), h("ul", { class: "rows queue" }, results.map(row)))
      : empty(
          "Nothing is waiting",
          "Writes from an untrusted origin, or that read like orders to a model, are held here.",
        ),
    pager("#/quarantine", query, next_cursor),
  ]);
  const summary = "Memories that may have been planted. Agents are not given them unless you approve.";
  return { title: "Quarantine", content: [heading("Quarantine", summary), body] };
}
