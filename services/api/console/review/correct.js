// The dialog that replaces a memory with a corrected revision.

/** @import { Outcome, Question } from "../parts/dialog.js" */
/** @import { Memory, Saved } from "../types.js" */
/** @import { Draft } from "../wording.js" */
/** @import { Shown } from "./evidence.js" */
import * as api from "../api.js";
import { h, patch } from "../dom.js";
import { invalid } from "../http.js";
import { changedSinceLine, homeOf } from "../parts/changes.js";
import { input, labelled, note } from "../parts/layout.js";
import { stored } from "../parts/values.js";
import { percent } from "../words.js";
import { quotation } from "./acts.js";
import { show, showAll } from "./evidence.js";
import { outcomeOf } from "./outcome.js";
import { basisPanel } from "./preview.js";
import { checkMentions, choicesOf, draftOf, revisionOf, RevisionWriter } from "./revision.js";

/** @param {string[]} words */
function quoted(words) {
  return [...new Set(words)].map((each, n) => [n > 0 && ", ", "“", stored(each), "”"]);
}

/** @param {Draft} draft */
export function leftNote({ left }) {
  return (
    left.length > 0 && h("p", { class: "cause" }, "Reword ", quoted(left), " yourself: it could not be filled in.")
  );
}

/** @param {Draft} draft */
function filledNote({ filled }) {
  const values = filled.map(({ to }) => to);
  return filled.length > 0 && note("Filled in: ", quoted(values), ". Check that the rest of the text still follows.");
}

/** @param {Shown} shown */
function preview(shown) {
  return [quotation(shown.memory), basisPanel("In the source", shown), changedSinceLine(shown.memory)];
}

/** @param {Saved} saved @returns {Outcome} */
export function correctionOutcome(saved) {
  if (saved.outcome !== "quarantined") return outcomeOf("Corrected", saved);
  const caveat = h("p", {}, "Agents are given the earlier text until the correction is approved.");
  return { summary: "The correction is held in quarantine", caveat };
}

/** The server may give less confidence than was typed. @param {Saved} saved @param {number} typed @returns {Promise<Outcome>} */
async function outcomeWithConfidence(saved, typed) {
  const outcome = correctionOutcome(saved);
  const revision = await api.memory(saved.id, api.WATCH).catch(() => undefined);
  if (!revision || percent(revision.confidence) === percent(typed)) return outcome;
  const figures = `Its confidence is ${percent(revision.confidence)}, not the ${percent(typed)} that you gave.`;
  const bound = h("p", {}, `${figures} A memory is never more certain than those that it derives from.`);
  return { ...outcome, caveat: [outcome.caveat, bound] };
}

/** @param {Memory} listed @param {(id: string) => void} [afterwards] @returns {Promise<Question>} */
export async function correction(listed, afterwards) {
  let shown = await show(listed.id);
  const { memory } = shown;
  const draft = draftOf(shown);
  const choices = choicesOf(shown);
  const writer = new RevisionWriter(memory.id);

  const evidence = h("div", { class: "stack" }, preview(shown));
  const text = h("textarea", { id: "text", rows: 3, required: true, autofocus: true, dir: "auto" }, draft.text);
  const range = { type: "number", min: 0, max: 100, step: "any", required: true };
  const confidence = input("confidence", { ...range, value: Number((Number(memory.confidence) * 100).toFixed(2)) });
  const boxes = choices.map(({ keep }) => h("input", { type: "checkbox", checked: keep }));
  const ticks = choices.map(({ label }, n) => h("label", { class: "choice" }, boxes[n], h("span", {}, label)));
  const home = homeOf(memory);

  const submit = async () => {
    if (!text.value.trim()) throw invalid("The text is empty. To withdraw the memory, retract it.");
    const seen = shown;
    [shown = seen] = await showAll([memory]);
    patch(evidence, preview(shown));
    checkMentions(text.value, seen, shown);
    const pins = choices.filter((_, n) => boxes[n]?.checked).map(({ pin }) => pin);
    const typed = Number((confidence.valueAsNumber / 100).toFixed(4));
    const saved = await writer.write(revisionOf(memory, { text: text.value, confidence: typed, pins }));
    const outcome = await outcomeWithConfidence(saved, typed);
    return { ...outcome, onClose: () => afterwards?.(saved.id) };
  };
  const body = [
    evidence,
    h("div", { class: "lines" }, labelled("Text", text), filledNote(draft), leftNote(draft)),
    ticks.length > 0 && h("fieldset", {}, h("legend", {}, "The corrected text rests on"), ticks),
    labelled("Confidence (%)", confidence),
    note("This writes a new revision", home && [" about ", stored(home)], ". The earlier one stays in the history."),
  ];
  return { title: "Correct this memory", body, verb: "Save correction", submit };
}
