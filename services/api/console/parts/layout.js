// Headings, cards, tables, notices and form controls.

/** @import { Attributes, Child, Children } from "../dom.js" */
/** @import { Problem } from "../http.js" */
import { h } from "../dom.js";
import { describe, sentence } from "../problems.js";

/** @param {Child} title @param {Child} [summary] @param {Child} [actions] */
export function heading(title, summary, actions) {
  const text = h("div", {}, h("h1", {}, title), summary && h("p", {}, summary));
  return h("div", { class: "heading" }, text, actions && h("div", { class: "actions" }, actions));
}

/** @param {string} title @param {Child} aside @param {Children} body */
export function card(title, aside, ...body) {
  const head = h("div", { class: "card-head" }, h("h2", {}, title), aside && h("div", { class: "aside" }, aside));
  return h("section", { class: "card", "data-key": title }, head, body);
}

/** @param {string} label @param {string[]} columns @param {{ key: string, cells: Children }[]} rows */
export function table(label, columns, rows) {
  const head = h(
    "tr",
    {},
    columns.map((column) => h("th", { scope: "col" }, column)),
  );
  const body = rows.map(({ key, cells: [first, ...rest] }) =>
    h(
      "tr",
      { "data-key": key },
      h("th", { scope: "row" }, first),
      rest.map((cell, n) => h("td", { "data-label": columns[n + 1] }, h("div", {}, cell))),
    ),
  );
  // It scrolls sideways if it is too wide, so the keyboard must be able to reach it.
  const frame = { class: "scroll", tabindex: 0, role: "group", "aria-label": label };
  return h("div", frame, h("table", { "aria-label": label }, h("thead", {}, head), h("tbody", {}, body)));
}

/** Names and values. Those with no value are left out. @param {[string, Child][]} pairs */
export function facts(pairs) {
  const rows = pairs.map(
    ([name, fact]) => fact && h("div", { "data-key": name }, h("dt", {}, name), h("dd", {}, fact)),
  );
  return h("dl", { class: "facts" }, rows);
}

/** @param {string} title @param {Child} advice */
export function empty(title, advice) {
  return h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, advice));
}

/** @param {Children} text */
export function note(...text) {
  return h("p", { class: "note" }, text);
}

/** @param {string} title @param {Children} text */
export function notice(title, ...text) {
  return h("div", { class: "notice", "data-key": title }, h("strong", {}, title), h("p", {}, text));
}

/** A message of the server's as a sentence. It puts commands between backticks. @param {string} message */
export function serverText(message) {
  const parts = sentence(message).split(/`([^`]+)`/);
  return parts.map((part, n) => (n % 2 ? h("code", {}, part) : part));
}

/** @param {Problem} problem */
export function problemNotice(problem) {
  const { title, detail } = describe(problem);
  const attributes = { class: "notice error", role: "alert", "data-key": "problem" };
  return h("div", attributes, h("strong", {}, title), h("p", {}, serverText(detail)));
}

/** @param {string} label @param {() => unknown} onclick @param {"plain" | "primary" | "danger"} tone */
export function button(label, onclick, tone = "plain") {
  return h("button", { type: "button", class: `button ${tone}`, "data-key": label, onclick }, label);
}

/** @param {string} label @param {HTMLElement} control */
export function labelled(label, control) {
  return h("div", { class: "labelled" }, h("label", { for: control.id }, label), control);
}

/** @param {string} id @param {Attributes} [attributes] */
export function input(id, attributes) {
  return h("input", { id, type: "text", autocomplete: "off", spellcheck: "false", ...attributes });
}

/** @param {string} id @param {string[]} choices @param {string | null} [chosen] */
export function select(id, choices, chosen) {
  return h(
    "select",
    { id },
    choices.map((value) => h("option", { value, selected: value === chosen }, value)),
  );
}

/** @param {Attributes} attributes @param {() => unknown} submit @param {Children} controls */
export function form(attributes, submit, ...controls) {
  const element = h("form", attributes, controls);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    void submit();
  });
  return element;
}
