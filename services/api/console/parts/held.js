// All that the writer of a held memory put in it, since an agent would be given all of it.

/** @import { Memory } from "../types.js" */
/** @import { Child } from "../dom.js" */
import { capitalize } from "../words.js";
import { facts } from "./layout.js";
import { value } from "./values.js";

/** What the server sets, or what is shown beside this. Any other member is listed, even one that is new to the console. */
const NOT_LISTED = new Set([
  ...[
    "id",
    "text",
    "state",
    "author",
    "created_at",
    "verified_at",
    "rank",
    "score",
    "kind",
    "confidence",
    "volatility",
  ],
  ...["freshness", "reason", "as_of", "changes", "changed_since", "mentions", "correction", "grounding"],
  ...["quarantine", "replaces", "supersedes", "superseded_by"],
]);

const LABELS = new Map([
  ["user_id", "User"],
  ["agent_id", "Agent"],
  ["run_id", "Run"],
  ["ref", "Reference"],
  ["user", "Said by"],
  ["run", "From run"],
  ["query", "Prompted by"],
  ["lineage", "Derived from"],
]);

/** @param {unknown} member */
function isEmpty(member) {
  return Array.isArray(member) && member.length === 0;
}

/** @param {Memory} memory */
export function heldContent({ provenance = {}, ...memory }) {
  const members = [...Object.entries(memory), ...Object.entries(provenance)];
  const listed = members.filter(([name, member]) => !NOT_LISTED.has(name) && !isEmpty(member));
  /** @type {[string, Child][]} */
  const pairs = listed.map(([name, member]) => [
    LABELS.get(name) ?? capitalize(name.replaceAll("_", " ")),
    value(member, undefined, { strict: true }),
  ]);
  return pairs.length > 0 && facts(pairs);
}
