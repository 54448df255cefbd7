// The changes stream, which outlives its connections.
import { failure, type Outcome } from "./attempts.js";
import { decode } from "./json.js";
import { backoff, pause, type Session, type Target } from "./session.js";
import { readEvents, type SentEvent } from "./sse.js";
import type { ChangeEvent, ChangesOptions, MemoryNotice, Notice } from "./types.js";

// The server writes to an idle stream this often.
const KEEP_ALIVE_MS = 15_000;

/**
 * The events of `Driftline.changes`, for one `for await` loop. Leaving the loop closes it.
 *
 * It reconnects at its place, so events may repeat but none is lost. If the client's retries run out it throws
 * `UnavailableError`, and iterating again tries again.
 */
export interface Changes extends AsyncIterableIterator<ChangeEvent, undefined> {
  /** The place after the events given so far. Pass it as `after` to go on in another stream. */
  readonly lastEventId: string | undefined;
  /** Ends the iteration, also one that is waiting. */
  close(): void;
}

export class Subscription implements Changes {
  lastEventId: string | undefined;
  readonly #session: Session;
  readonly #filters: object;
  readonly #closing = new AbortController();
  #connection = new AbortController();
  #events: AsyncIterator<SentEvent, undefined> | undefined;

  constructor(session: Session, { after, ...filters }: ChangesOptions) {
    this.lastEventId = after;
    this.#session = session;
    this.#filters = filters;
  }

  async connect(): Promise<void> {
    const target = this.#session.streamTarget("/v1/changes", this.#filters, this.lastEventId);
    this.#events = await this.#session.retry(() => this.#attempt(target), { signal: this.#closing.signal });
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  async next(): Promise<IteratorResult<ChangeEvent, undefined>> {
    while (!this.#closing.signal.aborted) {
      if (this.#events === undefined) {
        await this.#reconnect();
        continue;
      }
      const sent = await this.#read(this.#events);
      if (sent === undefined) this.#events = undefined;
      const value = sent && this.#take(sent);
      if (value) return { done: false, value };
    }
    return { done: true, value: undefined };
  }

  return(): Promise<IteratorResult<ChangeEvent, undefined>> {
    this.close();
    return Promise.resolve({ done: true, value: undefined });
  }

  close(): void {
    this.#closing.abort();
    this.#connection.abort();
  }

  async #reconnect(): Promise<void> {
    try {
      // A replica that stops drops all its subscribers at once.
      await pause(backoff(0), this.#closing.signal);
      await this.connect();
    } catch (error) {
      if (!this.#closing.signal.aborted) throw error;
    }
  }

  #attempt({ url, headers }: Target): Promise<Outcome<AsyncIterator<SentEvent, undefined>>> {
    this.#connection = new AbortController();
    return this.#within(this.#session.timeoutMs, async () => {
      const response = await fetch(url, { headers, redirect: "manual", signal: this.#connection.signal });
      const isStream = response.headers.get("Content-Type")?.startsWith("text/event-stream");
      if (!response.ok || !isStream || !response.body) return failure(response, await response.text());
      const events = readEvents(response.body);
      const ready = await events.next();
      if (ready.done) throw new Error("the stream ended before it was ready");
      this.#take(ready.value);
      return { answer: events };
    });
  }

  /** Gives nothing once the connection has ended, broken or fallen silent. */
  async #read(events: AsyncIterator<SentEvent, undefined>): Promise<SentEvent | undefined> {
    try {
      const read = await this.#within(this.#session.timeoutMs + KEEP_ALIVE_MS, () => events.next());
      return read.value;
    } catch {
      return undefined;
    }
  }

  /** Drops the connection if the step takes longer. */
  async #within<T>(ms: number, step: () => Promise<T>): Promise<T> {
    const timer = setTimeout(() => {
      this.#connection.abort(new Error(`nothing came for ${String(ms)} ms`));
    }, ms);
    try {
      return await step();
    } finally {
      clearTimeout(timer);
    }
  }

  /** Moves the place on. An event of any other kind does only that. */
  #take({ event, id, data = "" }: SentEvent): ChangeEvent | undefined {
    this.lastEventId = id ?? this.lastEventId;
    if (event === "stale") return { event, data: decode(data) as Notice };
    if (event === "memory") return { event, data: decode(data) as MemoryNotice };
    return event === "reset" ? { event } : undefined;
  }
}
