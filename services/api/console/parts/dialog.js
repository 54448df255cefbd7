// A modal form for each change that a person can make, and the report of what came of it.

/** @import { Child } from "../dom.js" */
import { byId, h, patch } from "../dom.js";
import { Problem } from "../http.js";
import { describe } from "../problems.js";
import { reloadAll } from "../watch.js";
import { button, form, problemNotice } from "./layout.js";

/**
 * With a `caveat`, the act did less than its author would expect, and the dialog stays open to say so.
 * `onClose` runs when the dialog closes.
 * @typedef {{ summary: string, caveat?: Child, onClose?: () => void }} Outcome
 */

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {Child} body
 * @property {Child} [status] It stays in view, beside the buttons.
 * @property {string} verb
 * @property {boolean} [danger]
 * @property {() => Promise<Outcome>} submit
 */

const TOAST_MS = 6000;
let toastTimer = 0;

/** @param {string} message */
export function toast(message) {
  clearTimeout(toastTimer);
  byId("toast").textContent = message;
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), TOAST_MS);
}

/** @param {unknown} error */
function toastProblem(error) {
  const { title, detail } = describe(Problem.from(error));
  toast(`${title}. ${detail}`);
}

/** Runs an action that has no dialog to show its failure in. @param {() => Promise<unknown>} action */
export async function attempt(action) {
  document.body.classList.add("waiting");
  try {
    await action();
  } catch (error) {
    toastProblem(error);
  } finally {
    document.body.classList.remove("waiting");
  }
}

/** For a question that must load what it shows. @param {() => Promise<Question>} prepare */
export function askWhenReady(prepare) {
  const page = location.hash;
  return attempt(async () => {
    const question = await prepare();
    if (location.hash === page) ask(question);
  });
}

/** @param {HTMLDialogElement} dialog @param {Outcome} outcome */
function report(dialog, { summary, caveat, onClose }) {
  if (!dialog.open) return toast(summary);
  const page = location.hash;
  dialog.addEventListener("close", () => location.hash === page && onClose?.());
  if (!caveat) {
    toast(summary);
    return dialog.close();
  }
  const close = button("Close", () => dialog.close(), "primary");
  const title = h("h2", { id: "dialog-title" }, summary);
  const details = h("div", { class: "stack", role: "alert" }, caveat);
  dialog.replaceChildren(h("div", { class: "stack" }, title, details, h("div", { class: "actions" }, close)));
  close.focus();
}

/** If `submit` fails, the dialog stays open with the problem and with all that was typed. @param {Question} question */
export function ask({ title, body, status, verb, danger, submit }) {
  if (document.querySelector("dialog[open]")) return;
  const failure = h("div", { class: "slot" });
  const go = h("button", { class: `button ${danger ? "danger solid" : "primary"}` }, verb);
  const send = async () => {
    // `disabled` would throw the focus out of the dialog.
    if (go.ariaDisabled) return;
    go.ariaDisabled = "true";
    patch(failure);
    try {
      report(dialog, await submit());
      await reloadAll();
    } catch (error) {
      if (!dialog.open) return toastProblem(error);
      patch(failure, problemNotice(Problem.from(error)));
    } finally {
      go.ariaDisabled = null;
    }
  };
  const cancel = button("Cancel", () => dialog.close());
  const footer = h("div", { class: "stack footer" }, status, failure, h("div", { class: "actions" }, cancel, go));
  const content = form({ class: "stack" }, send, h("h2", { id: "dialog-title" }, title), body, footer);
  content.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    content.requestSubmit();
  });
  const dialog = h("dialog", { "aria-labelledby": "dialog-title" }, content);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  // The focus may be on a field at the end, but reading starts at the top.
  dialog.scrollTop = 0;
}
