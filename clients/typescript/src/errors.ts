import type { Problem } from "./types.js";

/** The base of the errors here. Only after `OutcomeUnknownError` may a failed write have been saved. */
export class DriftlineError extends Error {
  override readonly name = this.constructor.name;
}

/** No usable answer came, and nothing was written. `cause` has the last failure. */
export class UnavailableError extends DriftlineError {}

/** The write may or may not have committed. Send it again, with this `idempotency_key` if there is one. */
export class OutcomeUnknownError extends DriftlineError {
  constructor(
    message: string,
    readonly idempotency_key: string | undefined,
    options: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** The server refused the request. `problem` is its whole document, and `code` the member to branch on. */
export class ProblemError extends DriftlineError {
  readonly status: number;
  readonly code: string;

  constructor(readonly problem: Problem) {
    super(`${problem.code}: ${problem.detail}`);
    this.status = problem.status;
    this.code = problem.code;
  }
}

/** 400 or 413: the request is not valid. */
export class BadRequestError extends ProblemError {}
/** 401: the key is missing, unknown or revoked. */
export class UnauthorizedError extends ProblemError {}
/** 403: the key lacks the scope, or is another user's. */
export class ForbiddenError extends ProblemError {}
/** 404: there is no such type, relation or memory. An absent entity is not an error, but `gone`. */
export class NotFoundError extends ProblemError {}
/** 409: the request conflicts with the source, or with what is stored. */
export class ConflictError extends ProblemError {}
/** 422: an admission rule refused the memory, or an idempotency key came with another request before. */
export class RefusedError extends ProblemError {}
/** `on_stale: "refuse"` was not met. */
export class NotFreshError extends ProblemError {}

const BY_STATUS: Record<number, typeof ProblemError> = {
  400: BadRequestError,
  401: UnauthorizedError,
  403: ForbiddenError,
  404: NotFoundError,
  409: ConflictError,
  413: BadRequestError,
  422: RefusedError,
};

/** The typed error for a problem document, such as that of a failed item in a batch. */
export function errorFor(problem: Problem): ProblemError {
  const Kind = problem.code === "not_fresh" ? NotFreshError : (BY_STATUS[problem.status] ?? ProblemError);
  return new Kind(problem);
}
