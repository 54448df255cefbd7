// Retries, outcomes and the receipt token.
import { answered, confirmed, extracted, type Judge, type Outcome, settled, unanswered } from "./attempts.js";
import { OutcomeUnknownError, ProblemError, UnavailableError } from "./errors.js";
import { encode } from "./json.js";
import type { Problem, Schemas } from "./types.js";

export interface Settings {
  /** The default is $DRIFTLINE_URL, or else http://127.0.0.1:7410. */
  url?: string;
  /** The default is $DRIFTLINE_KEY. */
  key?: string;
  /** For each attempt. The default is 30,000. */
  timeoutMs?: number;
  /** Attempts after the first. The default is 3. */
  retries?: number;
}

export interface Target {
  url: string;
  headers: Record<string, string>;
}

interface Call {
  path: string;
  body?: string;
  writes?: boolean;
  idempotencyKey?: string;
  /** It is not sent again once it may have committed. */
  once?: boolean;
}

type RetryOptions = Pick<Call, "writes" | "idempotencyKey" | "once"> & { signal?: AbortSignal };
type After = string | null | undefined;

const FIRST_WAIT_MS = 250;
const LONGEST_WAIT_MS = 30_000;

export class Session {
  token: string | undefined;
  readonly timeoutMs: number;
  readonly #url: string;
  readonly #headers: Record<string, string>;
  readonly #retries: number;

  constructor({ url, key, timeoutMs = 30_000, retries = 3 }: Settings) {
    const environment = typeof process === "undefined" ? {} : process.env;
    this.#url = (url ?? (environment.DRIFTLINE_URL || "http://127.0.0.1:7410")).replace(/\/+$/, "");
    if (!/^https?:\/\/[^@]+$/.test(this.#url) || !URL.canParse(this.#url)) {
      throw new TypeError("the URL must start with http:// or https://, and have no user or password");
    }
    if (!Number.isInteger(retries) || retries < 0) throw new RangeError("retries must be a whole number, 0 or more");
    if (!Number.isInteger(timeoutMs) || timeoutMs < 1) throw new RangeError("timeoutMs must be a whole number above 0");
    const secret = (key ?? environment.DRIFTLINE_KEY)?.trim();
    this.#headers = secret ? { Authorization: `Bearer ${header("the key", secret)}` } : {};
    this.timeoutMs = timeoutMs;
    this.#retries = retries;
  }

  carrying<T extends { after?: After }>(options: T): T & { after: After } {
    return { ...options, after: options.after ?? this.token };
  }

  get<T>(path: string, options: { after?: After }): Promise<T> {
    return this.getAsIs(path, this.carrying(options));
  }

  /** Adds no `after`, which a few routes do not take. */
  getAsIs<T>(path: string, terms: object & { after?: After }): Promise<T> {
    return this.#read({ path: withQuery(path, terms) }, terms.after);
  }

  /** A POST that changes nothing. `after` is the token that the body carries. */
  ask<T>(path: string, body: object, after?: After): Promise<T> {
    return this.#read({ path, body: encode(body) }, after);
  }

  async write<T>(path: string, body: object, idempotencyKey?: string): Promise<T> {
    const answer = await this.#exchange({ path, body: encode(body), writes: true, idempotencyKey }, confirmed);
    this.#advance((answer as Schemas["Confirmation"]).receipt.token);
    return answer as T;
  }

  /** A write whose `results` each commit or fail by themselves. It is sent again until each is settled. */
  async writeMany<T>(path: string, body: object, idempotencyKey: string): Promise<T> {
    const answer = await this.#exchange({ path, body: encode(body), writes: true, idempotencyKey }, settled);
    this.#advancePast(answer as Schemas["SavedBatch"]);
    return answer as T;
  }

  /** A write that is not repeated once it may have committed, since a model need not answer alike twice. */
  async writeExtracted<T>(path: string, body: object): Promise<T> {
    const answer = await this.#exchange({ path, body: encode(body), writes: true, once: true }, extracted);
    this.#advancePast(answer as Schemas["Extracted"]);
    return answer as T;
  }

  streamTarget(path: string, filters: object, lastEventId: After): Target {
    const headers: Target["headers"] = { ...this.#headers, Accept: "text/event-stream" };
    if (typeof lastEventId === "string") headers["Last-Event-ID"] = header("after", lastEventId);
    return { url: this.#url + withQuery(path, filters), headers };
  }

  /** Drops a token that a restore has undone. Kept, it would fail every later read. */
  notice(problem: Problem, after: After): void {
    if (problem.code === "unknown_token" && after === this.token) this.token = undefined;
  }

  /** Makes attempts until one is answered. One that throws counts as a failure of the connection. */
  async retry<T>(attempt: () => Promise<Outcome<T>>, { writes, idempotencyKey, once, signal }: RetryOptions): Promise<T> {
    let inDoubt = false;
    for (let failures = 0; ; failures++) {
      signal?.throwIfAborted();
      const outcome = await attempt().catch((thrown: unknown) => unanswered(thrown as Error));
      if ("answer" in outcome) return outcome.answer;
      inDoubt ||= outcome.mayHaveCommitted;
      const wait = outcome.retryAfterMs ?? backoff(failures);
      const mayRepeat = outcome.transient && !(once && inDoubt);
      if (mayRepeat && failures < this.#retries && wait <= LONGEST_WAIT_MS) {
        await pause(wait, signal);
        continue;
      }
      const cause = outcome.error;
      // A refusal of a retry does not show that an earlier attempt failed.
      if (writes && inDoubt) {
        const advice = once ? "sent again, it may be saved in other words too" : "it is safe to send it again";
        const message = `it is not known whether the write committed (${cause.message}); ${advice}`;
        throw new OutcomeUnknownError(message, idempotencyKey, { cause });
      }
      if (cause instanceof ProblemError && !outcome.transient) throw cause;
      throw new UnavailableError(`no usable answer from ${this.#url} (${cause.message})`, { cause });
    }
  }

  #advance(token: string): void {
    // Answers can arrive out of order, and a repeated key brings back an old receipt.
    if (this.token === undefined || position(token) > position(this.token)) this.token = token;
  }

  #advancePast({ results }: Schemas["SavedBatch"]): void {
    for (const result of results) {
      if ("receipt" in result) this.#advance(result.receipt.token);
    }
  }

  async #read<T>(call: Call, after: After): Promise<T> {
    try {
      return (await this.#exchange(call, answered)) as T;
    } catch (error) {
      if (error instanceof ProblemError) this.notice(error.problem, after);
      throw error;
    }
  }

  #exchange(call: Call, judge: Judge): Promise<object> {
    const { path, body, idempotencyKey } = call;
    const method = body === undefined ? "GET" : "POST";
    const headers = { ...this.#headers };
    if (body !== undefined) headers["Content-Type"] = "application/json";
    if (idempotencyKey !== undefined) headers["Idempotency-Key"] = header("idempotency_key", idempotencyKey);
    return this.retry(async () => {
      const signal = AbortSignal.timeout(this.timeoutMs);
      const response = await fetch(this.#url + path, { method, headers, body, signal, redirect: "manual" });
      return judge(response, await response.text());
    }, call);
  }
}

export function backoff(failures: number): number {
  return Math.min(FIRST_WAIT_MS * 2 ** failures, LONGEST_WAIT_MS) * (0.5 + Math.random() / 2);
}

/** Ends early if the signal is aborted. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, signal?.aborted ? 0 : ms);
    signal?.addEventListener("abort", end);
  });
}

function withQuery(path: string, terms: object): string {
  const given = Object.entries(terms).filter(([, value]) => value !== undefined && value !== null);
  const query = new URLSearchParams(given.map(([name, value]): [string, string] => [name, parameter(value)]));
  return `${path}?${query.toString()}`;
}

function header(name: string, value: string): string {
  if (/^[ -~]+$/.test(value) && value === value.trim()) return value;
  throw new TypeError(`${name} must be printable ASCII, with no space at either end`);
}

function parameter(value: unknown): string {
  if (!Array.isArray(value)) return typeof value === "string" ? value : encode(value);
  if (value.some((field) => String(field).includes(","))) {
    throw new TypeError("a URL cannot name a field that has a comma; use batch()");
  }
  return value.join(",");
}

function position(token: string): bigint {
  return BigInt(token.slice(0, token.indexOf("-")));
}
