// Working through a queue by keyboard. The row in focus is the one that a key acts on.

import { byId, h } from "../dom.js";
import { SHORTCUTS } from "./buttons.js";

/** @type {Record<string, number>} */
const STEPS = { j: 1, k: -1 };

function rows() {
  return [...byId("main").querySelectorAll(".queue > li")];
}

/** @param {Element | undefined} row */
function focusRow(row) {
  const link = row?.querySelector(".memory-text");
  if (link instanceof HTMLElement) link.focus({ preventScroll: true });
  row?.scrollIntoView({ block: "nearest" });
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { target, key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || !(target instanceof Element)) return;
  if (target.closest("input, textarea, select") || document.querySelector("dialog[open]")) return;
  const all = rows();
  const place = all.findIndex((row) => row.contains(target));
  const step = STEPS[key];
  const buttons = [...(all[place]?.querySelectorAll("button") ?? [])];
  const pressed = buttons.find((button) => button.dataset.shortcut === key);
  if (step) focusRow(all[place < 0 ? 0 : place + step]);
  // A key that opens a dialog must not also be typed into it.
  if (step || pressed) event.preventDefault();
  pressed?.click();
}

/** When the row in focus leaves the queue, the one that takes its place gets the focus. @param {AbortSignal} signal */
function passFocusOn(signal) {
  const main = byId("main");
  /** @type {Element | undefined} */
  let current;
  let place = 0;
  const follow = () => {
    const focused = document.activeElement;
    if (document.querySelector("dialog[open]")) return;
    if (focused === main || focused === document.body) {
      if (current && !current.isConnected) focusRow(rows()[place] ?? rows().at(-1));
      return;
    }
    place = rows().findIndex((row) => row.contains(focused));
    current = rows()[place];
  };
  const observer = new MutationObserver(follow);
  observer.observe(document.body, { childList: true, subtree: true });
  signal.addEventListener("abort", () => observer.disconnect());
  main.addEventListener("focusin", (event) => event.target !== main && follow(), { signal });
}

/** Turns the keys on until the page is left, and gives their legend. @param {(keyof typeof SHORTCUTS)[]} acts @param {AbortSignal} signal */
export function queueKeys(acts, signal) {
  document.addEventListener("keydown", onKey, { signal });
  passFocusOn(signal);
  const keys = [
    ["j", "next"],
    ["k", "previous"],
    ["Enter", "open"],
    ...acts.map((act) => [SHORTCUTS[act], act.toLowerCase()]),
    ["Ctrl+Enter", "save"],
  ];
  const legend = keys.map(([key, meaning]) => h("span", {}, h("kbd", {}, key), " ", meaning));
  return h("p", { class: "keys" }, legend);
}
