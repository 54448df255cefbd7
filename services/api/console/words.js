// The API's codes and figures, in a reviewer's words.

/** @import { Judged, Numeric } from "./types.js" */

const REASONS = new Map(
  Object.entries({
    changed: "The source has changed since this was seen.",
    truncated: "The table has been emptied or reset since this was seen.",
    invalidated: "A caller reported a write, and nothing newer has been seen.",
    read_unproven: "The last read could not show that it includes the latest change.",
    value_differs: "A value that it rests on is no longer what its writer saw.",
    superseded: "A memory that it rests on has been replaced.",
    retracted: "A memory that it rests on is no longer in use.",
    overturned: "Its overturning condition is met, or it has expired.",
    no_evidence: "Nothing has been read from the source or seen in its feed.",
    too_old: "The last read is older than the budget allows.",
    feed_behind: "The feed is too far behind to vouch for it.",
    feed_in_doubt: "The feed may have missed a change since it was last read.",
    not_in_feed: "The last read is too old, and the feed does not cover it.",
    undecodable: "The feed sent a value that could not be read.",
    placeholder: "The feed sent a placeholder in place of the value.",
    not_served: "The field, relation or type is no longer served.",
    lifetime_exceeded: "It has gone unconfirmed for longer than its lifetime.",
    needs_confirmation: "Its writer marked it as ambiguous, and nobody has confirmed it.",
    erased: "The entity has been erased.",
    store_unreachable: "The store could not say whether it is still in use.",
    no_dependencies: "It names nothing in a source that it could be checked against.",
    deleted: "The entity does not exist in the source.",
  }),
);

/** A code that this version does not know is shown as it is. @param {Judged} judged */
export function explain({ reason }) {
  return reason ? (REASONS.get(reason) ?? reason) : "";
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 9.95) return `${Math.max(0, seconds).toFixed(1)} s`;
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172_800) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86_400)} days`;
}

/** @param {Numeric} fraction */
export function percent(fraction) {
  return `${Number((Number(fraction) * 100).toFixed(1))}%`;
}

/** A budget is exact, so it takes the largest unit that divides it. @param {number} seconds */
export function exactDuration(seconds) {
  if (seconds >= 3600 && seconds % 3600 === 0) return `${seconds / 3600} h`;
  if (seconds >= 60 && seconds % 60 === 0) return `${seconds / 60} min`;
  return `${seconds} s`;
}

/** @param {number} number @param {string} noun */
export function count(number, noun, plural = `${noun}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;
}

/** @param {number} number @param {string} [kind] Such as "stale". */
export function countMemories(number, kind) {
  const prefix = kind ? `${kind} ` : "";
  return count(number, `${prefix}memory`, `${prefix}memories`);
}

/** @param {string} text */
export function capitalize(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
