// The filters of a list of memories. They live in the address, so a view can be shared.

/** @import { Parameters } from "../http.js" */
/** @import { Memories } from "../types.js" */
import * as api from "../api.js";
import { h } from "../dom.js";
import { isMemoryId, namedEntity } from "../finder.js";
import { invalid, queryString } from "../http.js";
import { navigate } from "../place.js";
import { status } from "../server.js";
import { form, input, labelled, select } from "./layout.js";
import { cursorOf } from "./pager.js";
import { memoryHref } from "./values.js";

export const PAGE = 25;
const MOST_HITS = 100;
const STATES = ["active", "superseded", "retracted", "expired", "quarantined", "all"];

/** @param {string} href @param {URLSearchParams} query @param {{ withState: boolean }} options */
export function filterForm(href, query, { withState }) {
  const words = input("words", { type: "search", value: query.get("q"), placeholder: "Words, or a memory's id" });
  const about = input("about", { value: query.get("about"), placeholder: "type:id" });
  const user = input("user", { value: query.get("user_id") });
  const agent = input("agent", { value: query.get("agent_id") });
  const state = select("state", STATES, query.get("state"));
  const submit = () => {
    const q = words.value.trim();
    if (isMemoryId(q)) return navigate(memoryHref(q));
    const chosen = {
      q,
      about: namedEntity(about.value) ?? about.value.trim(),
      user_id: user.value.trim(),
      agent_id: agent.value.trim(),
      state: withState ? state.value : undefined,
    };
    navigate(href + queryString(chosen));
  };
  return form(
    { class: "filters", role: "search" },
    submit,
    labelled("Search", words),
    labelled("About", about),
    labelled("User", user),
    labelled("Agent", agent),
    withState && labelled("State", state),
    h("button", { id: "find", class: "button primary" }, "Find"),
  );
}

/** @param {URLSearchParams} query */
export function scopeOf(query) {
  const { about, user_id, agent_id } = Object.fromEntries(query);
  return { about, user_id, agent_id };
}

/** @param {URLSearchParams} query */
export function isFiltered(query) {
  return [...query.keys()].some((name) => name !== "cursor");
}

/**
 * A page of the list or, if there are words, the best matches.
 * @param {URLSearchParams} query @param {api.Terms & Parameters} terms @returns {Promise<Memories>}
 */
export async function loadFiltered(query, terms, limit = PAGE) {
  const { q, state } = Object.fromEntries(query);
  const filter = { ...scopeOf(query), state, ...terms };
  if (!q) return api.memories({ ...filter, cursor: cursorOf(query), limit });
  if (state === "all") throw invalid("A search covers one state at a time. Choose one, or clear the words.");
  return api.search({ ...filter, query: q, top_k: Math.min(limit, MOST_HITS) });
}

/** @param {URLSearchParams} query */
export function searchCaveat(query) {
  const isSharedOnly = query.get("q") && !query.get("user_id") && !status.data?.caller.user_id;
  return isSharedOnly && "Shared memories only. Name a user to search theirs too.";
}
