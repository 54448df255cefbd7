// The dialogs that confirm, approve and retract one memory.

/** @import { Child } from "../dom.js" */
/** @import { Outcome, Question } from "../parts/dialog.js" */
/** @import { Memory } from "../types.js" */
/** @import { Shown } from "./evidence.js" */
import * as api from "../api.js";
import { h, patch } from "../dom.js";
import { Problem } from "../http.js";
import { changedSinceLine, markedText } from "../parts/changes.js";
import { heldContent } from "../parts/held.js";
import { input, labelled, note, notice } from "../parts/layout.js";
import { byline } from "../parts/memory-list.js";
import { when } from "../parts/values.js";
import { serverNow } from "../server.js";
import { isStale, show, sightings } from "./evidence.js";
import { outcomeOf } from "./outcome.js";
import { basisPanel, obstacles } from "./preview.js";

/** @param {Memory} memory */
export function quotation(memory) {
  return h("blockquote", {}, markedText(memory));
}

export function reasonField({ autofocus = true } = {}) {
  const control = input("reason", { autofocus });
  return { field: labelled("Reason (optional)", control), read: () => control.value.trim() || undefined };
}

/**
 * A question about what `load` gives. If the server finds that this has moved, it is loaded and shown again.
 * @template T
 * @param {string} verb @param {() => Promise<T>} load @param {(seen: T) => Child} render
 * @param {(seen: T, reason: string | undefined) => Promise<Outcome>} act @returns {Promise<Question>}
 */
async function aboutWhatIsShown(verb, load, render, act) {
  let seen = await load();
  const preview = h("div", { class: "stack" }, render(seen));
  const reason = reasonField();
  const submit = async () => {
    try {
      return await act(seen, reason.read());
    } catch (error) {
      if (Problem.from(error).code === "not_as_shown") {
        seen = await load();
        patch(preview, render(seen));
      }
      throw error;
    }
  };
  return { title: `${verb} this memory?`, body: [preview, reason.field], verb, submit };
}

/** @param {Memory} memory */
function expiryNote({ state, expires_at }) {
  if (expires_at && Date.parse(expires_at) <= serverNow()) {
    return note("It expired on ", when(expires_at), ". Confirming it brings it back with no expiry.");
  }
  return state === "expired" && note("It has expired. Confirming it brings it back.");
}

/** @param {Shown} shown */
function confirmPreview(shown) {
  const problems = obstacles(shown);
  return [
    quotation(shown.memory),
    problems.length > 0 &&
      h("div", { class: "notice" }, h("strong", {}, "Confirming will not make it fresh"), problems),
    basisPanel("It will be pinned to these values", shown),
    changedSinceLine(shown.memory),
    expiryNote(shown.memory),
    note("You are saying that the text holds now, as it stands."),
  ];
}

/** @param {Shown} shown @param {string | undefined} reason */
export function confirmShown(shown, reason) {
  return api.review(shown.memory.id, "confirm", { reason, observed: sightings(shown) });
}

/** @param {Memory} memory */
export function confirmation({ id }) {
  const load = () => show(id);
  return aboutWhatIsShown("Confirm", load, confirmPreview, async (shown, reason) =>
    outcomeOf("Confirmed", await confirmShown(shown, reason)),
  );
}

/** @param {Memory} held @param {Memory} replaced */
function replacementPanel(held, replaced) {
  const isNewer = Date.parse(replaced.created_at) > Date.parse(held.created_at);
  const isUsersWord = ["preference", "instruction"].includes(replaced.kind) || replaced.provenance?.origin === "user";
  const warnings = [isNewer && "It is newer than the held one. ", isUsersWord && "It is a user's own word. "];
  return h(
    "div",
    { class: "notice replaced" },
    h("strong", {}, "Approving it replaces this memory"),
    quotation(replaced),
    byline(replaced, replaced.about),
    h("p", {}, warnings, "Agents will no longer be given it."),
  );
}

/** @param {{ shown: Shown, replaced: Memory | undefined }} approval */
function approvePreview({ shown, replaced }) {
  const { memory } = shown;
  return [
    quotation(memory),
    heldContent(memory),
    replaced && replacementPanel(memory, replaced),
    isStale(memory) && notice("It is stale already", "Approving it does not change that."),
    basisPanel("It rests on these values", shown),
    note("Agents will be given all of this from now on.", !replaced && " It replaces no other memory."),
  ];
}

/** @param {Memory} memory */
export function approval({ id }) {
  const load = async () => {
    const shown = await show(id);
    const { replaces } = shown.memory;
    return { shown, replaced: replaces ? await api.memory(replaces, api.WATCH) : undefined };
  };
  return aboutWhatIsShown("Approve", load, approvePreview, async ({ shown, replaced }, reason) => {
    const body = { reason, observed: sightings(shown), replaces: replaced?.id ?? null };
    const after = await api.review(id, "approve", body);
    return outcomeOf(replaced ? "Approved in place of the other" : "Approved", after);
  });
}

/** @param {Memory} memory @returns {Question} */
export function retraction(memory) {
  const reason = reasonField();
  const effect = "Agents will not be given it, and memories that rest on it go stale. It stays in its history.";
  return {
    title: "Retract this memory?",
    body: [quotation(memory), note(effect), reason.field],
    verb: "Retract",
    danger: true,
    submit: async () => {
      await api.review(memory.id, "retract", { reason: reason.read() });
      return { summary: "Retracted." };
    },
  };
}
