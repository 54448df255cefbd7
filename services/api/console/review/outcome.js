// What to say after an act, going by the server's verdict and never by what was intended.

/** @import { Outcome } from "../parts/dialog.js" */
/** @import { Change, Judged } from "../types.js" */
import { h } from "../dom.js";
import { changeLine } from "../parts/changes.js";
import { explain } from "../words.js";

/** @param {string} deed Such as "Confirmed". @param {Partial<Judged> & { changes?: Change[] }} after @returns {Outcome} */
export function outcomeOf(deed, { freshness, reason, changes = [] }) {
  if (!freshness) {
    const caveat = h("p", {}, "The store stopped answering just after it was saved.");
    return { summary: `${deed}, but its verdict is not known`, caveat };
  }
  if (freshness === "fresh") return { summary: `${deed}. It is fresh.` };
  if (freshness === "unsourced") return { summary: `${deed}. It is not stale.` };
  const caveat = [
    h("p", {}, explain({ freshness, reason })),
    changes.map(changeLine),
    h("p", {}, `Agents are told that it is ${freshness}.`),
  ];
  return { summary: `${deed}, but it is ${freshness}`, caveat };
}
