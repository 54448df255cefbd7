// One act on all the memories that one change made stale. Each is shown, can be left out, and succeeds or fails alone.

/** @import { Child } from "../dom.js" */
/** @import { Outcome, Question } from "../parts/dialog.js" */
/** @import { Memory } from "../types.js" */
/** @import { Shown } from "./evidence.js" */
import * as api from "../api.js";
import { h, patch } from "../dom.js";
import { invalid, Problem } from "../http.js";
import { markedText } from "../parts/changes.js";
import { note } from "../parts/layout.js";
import { describe } from "../problems.js";
import { countMemories } from "../words.js";
import { confirmShown, reasonField } from "./acts.js";
import { correctionOutcome, leftNote } from "./correct.js";
import { showAll } from "./evidence.js";
import { outcomeOf } from "./outcome.js";
import { basisLines, obstacles, quotedLink } from "./preview.js";
import { checkMentions, choicesOf, draftOf, revisionOf, RevisionWriter } from "./revision.js";

/** @typedef {{ memory: Memory, isTicked: boolean, details: Child, act: () => Promise<Outcome> }} Item */
/** @typedef {{ verb: string, deed: string, advice: Child, danger?: boolean }} Wording */

/** A browser has six connections to a server, and the page's polls need some. */
const AT_ONCE = 4;

/** @param {Item} item @returns {Promise<{ memory: Memory, isSaved: boolean, remark?: string }>} */
async function actOn({ memory, act }) {
  const outcome = await act().catch(Problem.from);
  if (outcome instanceof Problem) {
    const fate = outcome.isRefusal ? "Not saved" : "It may not have been saved";
    return { memory, isSaved: false, remark: `${fate}. ${describe(outcome).title}` };
  }
  return { memory, isSaved: true, remark: outcome.caveat ? outcome.summary : undefined };
}

/** @param {Item[]} items @param {string} deed @param {HTMLElement} progress @returns {Promise<Outcome>} */
async function actOnEach(items, deed, progress) {
  const results = [];
  // Closing the dialog calls off the rest.
  for (let start = 0; start < items.length && progress.isConnected; start += AT_ONCE) {
    patch(progress, note(`Saving: ${start} of ${items.length} done…`));
    results.push(...(await Promise.all(items.slice(start, start + AT_ONCE).map(actOn))));
  }
  const saved = results.filter(({ isSaved }) => isSaved).length;
  const remarks = results.flatMap(({ memory, remark }) =>
    remark ? h("li", {}, h("p", {}, quotedLink(memory)), h("p", { class: "cause" }, `${remark}.`)) : [],
  );
  if (saved === items.length && remarks.length === 0) return { summary: `${deed} ${countMemories(saved)}.` };
  const caveat = [h("p", {}, "These need another look:"), h("ul", { class: "stack" }, remarks)];
  return { summary: `${deed} ${saved} of ${countMemories(items.length)}`, caveat };
}

/** @param {Item[]} items @param {Wording} wording @param {Child} [fields] @returns {Question} */
function question(items, { verb, deed, advice, danger }, fields) {
  const boxes = items.map(({ isTicked }, n) => h("input", { type: "checkbox", checked: isTicked, autofocus: n === 0 }));
  const rows = items.map(({ memory, details }, n) => {
    const label = h("label", { class: "choice" }, boxes[n], h("span", { class: "memory-text" }, markedText(memory)));
    const lines = h("div", { class: "lines" }, details);
    // What has been typed must not be left out unnoticed.
    lines.addEventListener("input", () => {
      if (boxes[n]) boxes[n].checked = true;
    });
    return h("li", {}, label, lines);
  });
  const progress = h("div", { class: "slot" });
  const submit = async () => {
    const ticked = items.filter((_, n) => boxes[n]?.checked);
    if (ticked.length === 0) throw invalid("Tick at least one memory.");
    return actOnEach(ticked, deed, progress);
  };
  const body = [note(advice), h("ul", { class: "bulk" }, rows), fields];
  const title = `${verb} ${countMemories(items.length)}?`;
  return { title, body, status: progress, verb: `${verb} those ticked`, danger, submit };
}

/** @param {Memory[]} memories */
export async function confirmAll(memories) {
  const reason = reasonField({ autofocus: false });
  const items = (await showAll(memories)).map((shown) => {
    const problems = obstacles(shown);
    return {
      memory: shown.memory,
      isTicked: problems.length === 0,
      details: [basisLines(shown), problems.length > 0 && h("div", { class: "cause" }, problems)],
      act: async () => outcomeOf("Confirmed", await confirmShown(shown, reason.read())),
    };
  });
  const advice = "You are saying that each text holds now, as it stands. It will be pinned to the values under it.";
  return question(items, { verb: "Confirm", deed: "Confirmed", advice }, reason.field);
}

/** @param {Shown} shown @returns {Item} */
function correctionItem(shown) {
  const { memory } = shown;
  const draft = draftOf(shown);
  const choices = choicesOf(shown);
  const pins = choices.filter(({ keep }) => keep).map(({ pin }) => pin);
  const dropped = choices.filter(({ keep }) => !keep).map(({ label }) => note("It will no longer rest on: ", label));
  const text = h("textarea", { rows: 2, dir: "auto", "aria-label": "Corrected text" }, draft.text);
  const act = async () => {
    const [now = shown] = await showAll([memory]);
    checkMentions(text.value, shown, now);
    const revision = revisionOf(memory, { text: text.value, confidence: Number(memory.confidence), pins });
    return correctionOutcome(await new RevisionWriter(memory.id).write(revision));
  };
  const isFilledIn = draft.filled.length > 0 && draft.left.length === 0;
  const details = [basisLines(shown), h("div", { class: "labelled" }, text), leftNote(draft), dropped];
  return { memory, isTicked: isFilledIn && dropped.length === 0, details, act };
}

/** @param {Memory[]} memories */
export async function correctAll(memories) {
  const items = (await showAll(memories)).map(correctionItem);
  const advice =
    "The new values are filled in. Check that each text still follows. Those that need your hand are not ticked.";
  return question(items, { verb: "Correct", deed: "Corrected", advice });
}

/** @param {Memory[]} memories */
export async function retractAll(memories) {
  const reason = reasonField({ autofocus: false });
  const items = memories.map((memory) => {
    const act = async () => {
      await api.review(memory.id, "retract", { reason: reason.read() });
      return { summary: "Retracted." };
    };
    return { memory, isTicked: true, details: null, act };
  });
  const advice =
    "Agents will not be given them, and memories that rest on them go stale. They stay in their histories.";
  return question(items, { verb: "Retract", deed: "Retracted", advice, danger: true }, reason.field);
}
