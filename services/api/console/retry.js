// A poll reads no source, so it cannot tell whether a read that failed would still fail.

/** @import { Terms } from "./api.js" */
/** @import { Answer } from "./types.js" */
import { WATCH } from "./api.js";

const RETRY_MS = 5000;

/**
 * Keeps the `refresh_error` of the last read in the polls' answers, and repeats that read until it succeeds.
 * @template {Answer} T
 * @param {(terms: Terms) => Promise<T>} load @returns {(terms: Terms) => Promise<T>}
 */
export function retryingReads(load) {
  /** @type {{ error: string, terms: Terms, at: number } | undefined} */
  let failure;
  return async (asked) => {
    const terms = asked === WATCH && failure && Date.now() - failure.at > RETRY_MS ? failure.terms : asked;
    const answer = await load(terms);
    if (terms !== WATCH) {
      failure = answer.refresh_error ? { error: answer.refresh_error, terms, at: Date.now() } : undefined;
    }
    return { ...answer, refresh_error: failure?.error };
  };
}
