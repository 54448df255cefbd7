// The revision that a correction writes. The server hands down only the scope and the subject, so the rest is
// carried over here. Dependencies are pinned to the values that the reviewer was shown, not to any that come later.

/** @import { Child } from "../dom.js" */
/** @import { Dependency, Memory, Saved, Target } from "../types.js" */
/** @import { Shown } from "./evidence.js" */
import * as api from "../api.js";
import { h } from "../dom.js";
import { Problem } from "../http.js";
import { isSame } from "../json.js";
import { homeOf } from "../parts/changes.js";
import { stored, value } from "../parts/values.js";
import { serverNow } from "../server.js";
import { fillIn, REMOVED } from "../wording.js";
import { basisOf, isOverturnedBy, isStale } from "./evidence.js";
import { presentValue } from "./preview.js";

/** @typedef {{ pin: Dependency, label: Child, keep: boolean }} Choice A dependency, and whether it is ticked at first. */

/** @param {Memory} premise @returns {Choice} */
function premiseChoice(premise) {
  const { id, text, state } = premise;
  const keep = state === "active";
  const warning = keep ? isStale(premise) && ", which is stale, and will keep this one stale" : `, which is ${state}`;
  return { pin: { memory: id }, label: ["The memory “", stored(text), "”", warning], keep };
}

/** @param {Shown} shown @param {Dependency} dependency @returns {Choice} */
function choice(shown, dependency) {
  const premise = shown.premises.find(({ id }) => id === dependency.memory);
  if (premise) return premiseChoice(premise);

  const { entity, field, relation, unless, where, fields, any_change, observed, watermark, as_of } = dependency;
  const name = [stored(`${entity} · ${field ?? relation}`), where && [" that match ", value(where)]];
  if (unless) {
    const isMet = isOverturnedBy(shown, dependency);
    const label = [name, `, unless it is ${unless.op} `, value(unless.value), isMet && ", which it is now"];
    return { pin: { entity, field, unless }, label, keep: !isMet };
  }
  const earlier = { entity, field, relation, where, fields, any_change, observed, watermark, as_of };
  const basis = basisOf(shown, dependency);
  if (!basis || basis.reading.freshness === "gone" || basis.reading.reason === "not_served") {
    return { pin: earlier, label: [name, ", which no longer exists"], keep: false };
  }
  const { reading } = basis;
  if (reading.value === undefined) {
    return { pin: earlier, label: [name, " as before; its present value is not known"], keep: true };
  }
  const pin = { ...earlier, observed: reading.value, watermark: reading.watermark, as_of: reading.as_of };
  return { pin, label: [name, relation ? " " : " = ", h("b", {}, presentValue(basis))], keep: true };
}

/** @param {Shown} shown */
export function choicesOf(shown) {
  return shown.memory.depends_on.map((dependency) => choice(shown, dependency));
}

/** The text with the values that have moved filled in, where the source vouches for them. @param {Shown} shown */
export function draftOf(shown) {
  return fillIn(shown.memory, (target) => {
    const basis = basisOf(shown, target);
    if (!basis?.hasMoved) return undefined;
    return { now: basis.reading.freshness === "fresh" ? basis.reading.value : undefined };
  });
}

/**
 * A revision's mentions are found anew, among the values at the time of writing. So nothing would ever flag a text
 * that states an earlier value: the one that the memory had, or one that has moved since the reviewer saw it.
 * @param {string} text @param {Shown} seen @param {Shown} now
 */
export function checkMentions(text, seen, now) {
  const mentions = seen.memory.mentions ?? [];
  const valueIn = (/** @type {Shown} */ shown, /** @type {Target} */ target) => basisOf(shown, target)?.reading.value;
  if (mentions.some((mention) => !isSame(valueIn(seen, mention), valueIn(now, mention)))) {
    throw new Problem({ status: 409, code: "not_as_shown" });
  }
  if (text.includes(REMOVED) && seen.memory.text.includes(REMOVED)) {
    const detail = "It stands for an earlier personal value. Put the present one there, or leave it out.";
    throw new Problem({ status: 400, title: `The text still has “${REMOVED}”`, detail });
  }
  const { filled, left } = draftOf(seen);
  const statesOldValue =
    filled.length + left.length > 0 || mentions.some((mention) => basisOf(seen, mention)?.hasMoved);
  if (text === seen.memory.text && statesOldValue) {
    const detail = "Reword it or, if it holds as it stands, confirm the memory.";
    throw new Problem({ status: 400, title: "The text still states the old value", detail });
  }
}

/** @param {Memory} memory @param {{ text: string, confidence: number, pins: Dependency[] }} edits */
export function revisionOf(memory, { text, confidence, pins }) {
  const { about, claim, kind, volatility, pinned, metadata, overturned_by, expires_at, provenance } = memory;
  const claimed = claim && pins.find((pin) => pin.entity === about && pin.field === claim.field && !pin.unless);
  // With no `about`, a memory is listed under its first dependency, and would leave that entity with it.
  const wouldLeaveHome = homeOf({ about, depends_on: pins }) !== homeOf(memory);
  return {
    text,
    confidence,
    about: wouldLeaveHome ? homeOf(memory) : undefined,
    depends_on: pins,
    claim: claimed && { field: claimed.field, value: claimed.observed },
    provenance: { ...provenance, origin: "review" },
    expires_at: expires_at && Date.parse(expires_at) > serverNow() ? expires_at : undefined,
    ground: memory.grounding === "off" ? false : undefined,
    kind,
    volatility,
    pinned,
    metadata,
    overturned_by,
  };
}

/** Writes one memory's correction, however many answers are lost and whatever is edited between the tries. */
export class RevisionWriter {
  #supersedes;
  /** @type {{ body: object, key: string }[]} The writes that may or may not have been made. */
  #unanswered = [];

  /** @param {string} id */
  constructor(id) {
    this.#supersedes = id;
  }

  /** @param {object} revision @returns {Promise<Saved>} */
  async write(revision) {
    const body = { ...revision, supersedes: this.#supersedes };
    const earlier = this.#unanswered.find((write) => isSame(write.body, body));
    const key = earlier?.key ?? `console-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
    try {
      return await api.write(body, key);
    } catch (error) {
      const problem = Problem.from(error);
      if (!problem.isRefusal && !earlier) this.#unanswered.push({ body, key });
      if (problem.code === "superseded" && (await this.#followOwnWrite())) return this.write(revision);
      throw problem;
    }
  }

  /** Repeating a write gets its receipt if it was made. If not, it is refused, since its memory is superseded. */
  async #followOwnWrite() {
    for (const { body, key } of this.#unanswered) {
      const saved = await api.write(body, key).catch(Problem.from);
      if (saved instanceof Problem && !saved.isRefusal) throw saved;
      if (saved instanceof Problem || saved.outcome === "quarantined") continue;
      this.#supersedes = saved.id;
      this.#unanswered = [];
      return true;
    }
    return false;
  }
}
