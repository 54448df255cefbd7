// The API's problems in a person's words. The server's own are for programs: they name members, codes and rules.

/** @import { Problem } from "./http.js" */
import { capitalize } from "./words.js";

/** @type {Record<string, [title: string, detail?: string]>} With no detail here, the server's is shown. */
const PROBLEMS = {
  bad_request: ["That is not valid"],
  bad_entity: ["That is not an entity's id"],
  unknown_type: ["There is no such type"],
  unknown_field: ["There is no such field"],
  unknown_relation: ["There is no such list of children"],
  unknown_source: ["There is no such source"],
  unknown_memory: ["There is no such memory", "It may have been erased, or belong to a user whom this key cannot see."],
  unknown_token: ["The store has been restored", "Your latest changes may be lost. Check them."],
  unauthorized: ["The key was not accepted"],
  forbidden: ["This key may not do that"],
  not_as_shown: ["This changed while you were looking", "Nothing was saved. Check what is shown now, and try again."],
  claim_contradicted: [
    "The source says otherwise",
    "The memory claims a value that the source does not hold. Correct it.",
  ],
  entity_gone: [
    "A record that it rests on has been deleted",
    "Correct the memory so that it does without, or retract it.",
  ],
  nothing_to_pin: ["A value that it rests on is not known", "Try again when the source can be read."],
  superseded: ["A newer memory has replaced this one", "Nothing was saved. Close this, and review the newer one."],
  not_active: ["This memory is no longer in use", "It has been retracted or has expired, so nothing was saved."],
  outranked: ["Another memory takes precedence"],
  scope_full: ["There is no room for another memory", "Retract some of this user's or this entity's memories first."],
  do_not_store: ["This may not be stored"],
  body_too_large: ["That is too long"],
  rate_limited: ["This key is asking too often", "Wait a moment, and try again."],
  overloaded: ["Driftline is too busy", "Nothing was done. Try again in a moment."],
  source_unavailable: ["The source cannot be read", "Try again when it is back."],
  store_unavailable: ["Driftline cannot reach its store", "Try again when it is back."],
  outcome_unknown: ["It is not known whether this was saved", "It is safe to try again."],
  internal_error: ["Something went wrong in Driftline", "The server's log has the cause."],
};

/** The guarantee's rules, as the server cites them: "… (M12)" or "F6: …". */
const RULE = / \([AFM]\d{1,2}\)|^[AFM]\d{1,2}: /g;

/** @param {string} message */
export function sentence(message) {
  const text = message.replace(RULE, "").trim();
  // A message may start with a name, such as `public.customers`, whose case matters.
  const opened = /^[a-z]+[ ,:]/.test(text) ? capitalize(text) : text;
  return /[.?!]\)?$|^$/.test(opened) ? opened : `${opened}.`;
}

/** @param {Problem} problem */
export function describe({ code = "", title, message }) {
  const [ownTitle, ownDetail] = PROBLEMS[code] ?? [];
  return { title: ownTitle ?? title, detail: sentence(ownDetail ?? message) };
}
