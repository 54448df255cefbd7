// A memory's revisions and what was done to them, as one list in order of time.

/** @import { Act, History, Memory } from "../types.js" */
/** @import { Child } from "../dom.js" */
import { h } from "../dom.js";
import { changeLine } from "./changes.js";
import { card } from "./layout.js";
import { memoryHref, memoryLink, stored, tag, when } from "./values.js";

const DEEDS = new Map([
  ["confirm", "Confirmed"],
  ["dispute", "Disputed"],
  ["retract", "Retracted"],
  ["approve", "Approved"],
  ["expire", "Expired"],
  ["replace", "Replaced"],
]);

/** @param {string} at @param {string} deed @param {string} author @param {Child} mark @param {Child} detail */
function event(at, deed, author, mark, detail) {
  const head = h("p", { class: "deed" }, h("span", {}, h("b", {}, deed), " by ", stored(author)), mark, when(at));
  return { at, item: h("li", { "data-key": `${at} ${deed}` }, head, detail) };
}

/** @param {Memory} revision @param {boolean} isFirst @param {boolean} isShown */
function revisionEvent({ id, text, author, created_at }, isFirst, isShown) {
  const words = h(isShown ? "span" : "a", { class: "clamped", href: !isShown && memoryHref(id) }, stored(text));
  return event(created_at, isFirst ? "Written" : "Revised", author, isShown && tag("this revision"), h("p", {}, words));
}

/** @param {Act} act */
function actEvent({ at, action, author, note, counted, changes = [] }) {
  const remark = note && h("p", {}, action === "replace" ? ["With ", memoryLink(note)] : stored(note));
  const detail = [remark, changes.map(changeLine)];
  return event(at, DEEDS.get(action) ?? action, author, counted && tag("independent evidence"), detail);
}

/** @param {History} history @param {string} shown The revision whose page this is. */
export function historyCard({ results, acts }, shown) {
  const events = [
    ...results.map((revision, n) => revisionEvent(revision, n === 0, revision.id === shown)),
    ...acts.map(actEvent),
  ];
  events.sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
  return card(
    "History",
    null,
    h(
      "ol",
      { class: "history" },
      events.map(({ item }) => item),
    ),
  );
}
