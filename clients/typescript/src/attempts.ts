// What came of one attempt: the answer, or a failure and what it allows.
import { errorFor, NotFreshError, ProblemError } from "./errors.js";
import { decode } from "./json.js";
import type { Problem, Schemas } from "./types.js";

export interface Failure {
  error: Error;
  mayHaveCommitted: boolean;
  transient: boolean;
  retryAfterMs?: number;
}

export type Outcome<T> = { answer: T } | Failure;
export type Judge = (response: Response, text: string) => Outcome<object>;

const TRANSIENT = [429, 502, 503, 504];
const NEVER_SENT = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"];
// The server's failures that come before any commit. Any other 5xx, such as a gateway's, may follow one.
const NOT_COMMITTED = ["store_unavailable", "source_unavailable", "not_fresh", "overloaded", "extraction_failed"];

export function unanswered(thrown: Error): Failure {
  // fetch says only "fetch failed", and keeps the reason in the cause.
  const error: Error & { code?: string } = thrown.cause instanceof Error ? thrown.cause : thrown;
  return { error, mayHaveCommitted: !NEVER_SENT.includes(error.code ?? ""), transient: true };
}

export const answered: Judge = (response, text) => {
  const answer = objectIn(text);
  return response.ok && answer ? { answer } : failure(response, text);
};

export const confirmed: Judge = (response, text) => {
  const outcome = answered(response, text);
  return "error" in outcome || "receipt" in outcome.answer ? outcome : failure(response, text);
};

/** Each of a batch's writes must have been saved or refused. */
export const settled: Judge = (response, text) => {
  const outcome = answered(response, text);
  if ("error" in outcome) return outcome;
  if (!("results" in outcome.answer)) return failure(response, text);
  for (const result of (outcome.answer as Schemas["SavedBatch"]).results) {
    // While the store fails, it cannot say whether an earlier attempt saved the item. A source has no such part.
    if ("error" in result && result.error.status >= 500 && result.error.code !== "source_unavailable") {
      const transient = TRANSIENT.includes(result.error.status);
      return { error: errorFor(result.error), mayHaveCommitted: true, transient };
    }
  }
  return outcome;
};

export const extracted: Judge = (response, text) => {
  const outcome = answered(response, text);
  if ("answer" in outcome) return "results" in outcome.answer ? outcome : failure(response, text);
  // The store may fail between two of its commits.
  const isMidway = outcome.error instanceof ProblemError && outcome.error.code === "store_unavailable";
  return { ...outcome, mayHaveCommitted: outcome.mayHaveCommitted || isMidway };
};

export function failure({ status, headers }: Response, text: string): Failure {
  const body = objectIn(text);
  const problem = body && ["status", "code", "detail"].every((name) => name in body) ? (body as Problem) : undefined;
  const error = problem ? errorFor(problem) : new Error(`HTTP ${String(status)}, with a body that is not Driftline's`);
  const retryAfter = headers.get("Retry-After") ?? "";
  const wait = /^\d+$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - Date.now();
  return {
    error,
    mayHaveCommitted: (status < 400 || status >= 500) && !NOT_COMMITTED.includes(problem?.code ?? ""),
    // `not_fresh` is the verdict that the caller asked for, and the server has already tried the source.
    transient: TRANSIENT.includes(status) && !(error instanceof NotFreshError),
    retryAfterMs: wait > 0 ? wait : undefined,
  };
}

function objectIn(text: string): object | undefined {
  try {
    const body = decode(text);
    return typeof body === "object" && body !== null ? body : undefined;
  } catch {
    return undefined;
  }
}
