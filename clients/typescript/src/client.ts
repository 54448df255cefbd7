import { type Changes, Subscription } from "./changes.js";
import { Session, type Settings } from "./session.js";
import type * as t from "./types.js";
import type { Schemas } from "./types.js";

const LARGEST_PAGE = 1000;

/** A client of one Driftline service. Options and answers have the API's own names. */
export class Driftline {
  readonly #session: Session;
  readonly #settings: Settings;

  constructor(settings: Settings = {}) {
    this.#settings = { ...settings };
    this.#session = new Session(settings);
  }

  /** The newest receipt's token. Reads carry it as `after`, and another process can too. */
  get token(): string | undefined {
    return this.#session.token;
  }

  /** A client that reaches only this entity, its descendants and the public types. */
  async heldTo(entity: string, options: t.TokenOptions = {}): Promise<Driftline> {
    const { token } = await this.createToken(entity, options);
    const held = new Driftline({ ...this.#settings, key: token });
    held.#session.token = this.token;
    return held;
  }

  /** A token that is held to this entity, for another process to use as its key. */
  async createToken(entity: string, options: t.TokenOptions = {}): Promise<Schemas["NewToken"]> {
    return this.#session.ask("/v1/tokens", { entity, ...options });
  }

  /** The fields of an entity such as `customer:42`, and the memories about it, each with a verdict. */
  async lookup(entity: string, options: t.LookupOptions = {}): Promise<t.Answer> {
    return this.#session.get(entityPath(entity), options);
  }

  /** Many lookups, in order. `options` are defaults for each, and one that fails has an `error`. */
  async batch(
    lookups: (string | Schemas["BatchLookup"])[],
    { consistent, ...options }: t.BatchOptions = {},
  ): Promise<Schemas["BatchResults"]> {
    const items = lookups.map((item) =>
      this.#session.carrying({ ...options, ...(typeof item === "string" ? { entity: item } : item) }),
    );
    const body = { lookups: items, consistent };
    const answer = await this.#session.ask<Schemas["BatchResults"]>("/v1/knowledge/batch", body);
    answer.results.forEach((result, n) => {
      if ("error" in result) this.#session.notice(result.error, items[n]?.after);
    });
    return answer;
  }

  /** The entities with these values in one of the type's `find_by` lists, with a verdict on the set. */
  async find(type: string, where: Record<string, unknown>, options: t.FindOptions = {}): Promise<Schemas["FindAnswer"]> {
    return this.#query("/v1/knowledge/find", { type, where }, options);
  }

  /** A page of an entity's children, with a verdict on the set. */
  async relation(entity: string, name: string, options: t.RelationOptions = {}): Promise<t.RelationAnswer> {
    return this.#session.get(`${entityPath(entity)}/${segment(name)}`, options);
  }

  /** Checks claims against the source, before speaking or acting. */
  async verify(claims: Schemas["Check"][], options: t.ReadOptions = {}): Promise<Schemas["VerifyResults"]> {
    return this.#query("/v1/verify", { claims }, options);
  }

  /** Reports your own committed write to the source, so as not to wait for its event. */
  async invalidate(entities: string[]): Promise<Schemas["Confirmation"]> {
    return this.#session.write("/v1/invalidate", { entities });
  }

  /** A brief for a prompt, about these entities and what `query` finds. */
  async context(entities: string[], options: t.ContextOptions = {}): Promise<Schemas["Brief"]> {
    return this.#query("/v1/context", { entities }, options);
  }

  /** Saves `text`, and watches the values that it states. Check the `outcome`: a `quarantined` memory is not recalled. */
  async add(text: string, options: t.AddOptions = {}): Promise<t.Saved> {
    const { idempotency_key = crypto.randomUUID(), ...memory } = options;
    return this.#session.write("/v1/memories", { text, ...memory }, idempotency_key);
  }

  /** Saves up to 100 memories, in order. `options` are defaults for each, and one that is refused has an `error`. */
  async addMany(memories: (string | Schemas["NewMemory"])[], options: t.AddOptions = {}): Promise<Schemas["SavedBatch"]> {
    const { idempotency_key = crypto.randomUUID(), ...defaults } = options;
    const items = memories.map((item) => ({ ...defaults, ...(typeof item === "string" ? { text: item } : item) }));
    return this.#session.writeMany("/v1/memories/batch", { memories: items }, idempotency_key);
  }

  /**
   * Saves what the user said in these chat messages. If the server has no model for that, it saves the user's messages
   * as they are, and `extracted` is false.
   */
  async extract(messages: Schemas["Message"][], options: t.ExtractOptions = {}): Promise<Schemas["Extracted"]> {
    return this.#session.writeExtracted("/v1/memories/extract", { messages, ...options });
  }

  /** A memory in any state, with its verdict. */
  async get(id: string, options: t.ReadOptions = {}): Promise<t.Memory> {
    return this.#session.get(memoryPath(id), options);
  }

  /** A page of memories, the newest first. */
  async list(options: t.ListOptions = {}): Promise<Schemas["MemoryPage"]> {
    return this.#session.get("/v1/memories", options);
  }

  /** Every memory that matches, the newest first. `limit` is the size of the pages that it reads. */
  async getAll(options: Omit<t.ListOptions, "cursor"> = {}): Promise<Schemas["MemoryPage"]> {
    const whole: Schemas["MemoryPage"] = { results: [], next_cursor: null };
    let cursor: string | undefined;
    do {
      const page = await this.list({ limit: LARGEST_PAGE, ...options, cursor });
      whole.results.push(...page.results);
      if (typeof page.total === "number") whole.total = page.total;
      if (page.memories_withheld) whole.memories_withheld = (whole.memories_withheld ?? 0) + page.memories_withheld;
      cursor = page.next_cursor ?? undefined;
    } while (cursor !== undefined);
    return whole;
  }

  /** A memory's revisions, the oldest first, and what was done to them. */
  async history(id: string, options: t.ReadOptions = {}): Promise<Schemas["History"]> {
    return this.#session.get(`${memoryPath(id)}/history`, options);
  }

  /** The best matches among shared memories and those of `user_id`, each with a verdict. */
  async search(query: string, options: t.SearchOptions = {}): Promise<Schemas["Hits"]> {
    return this.#query("/v1/memories/search", { query }, options);
  }

  /** The memories that need review, and why. */
  async lint(options: t.LintOptions = {}): Promise<Schemas["Lint"]> {
    return this.#session.getAsIs("/v1/memories/lint", options);
  }

  /** What goes stale from now on, or from `after`. It is subscribed when this resolves; close it when done. */
  async changes(options: t.ChangesOptions = {}): Promise<Changes> {
    const subscription = new Subscription(this.#session, options);
    await subscription.connect();
    return subscription;
  }

  /**
   * Gives evidence for a memory, and pins its dependencies to their present values. With `observed`, such as the
   * memory's `changes`, it is refused if the source has moved on from what you saw.
   */
  async confirm(id: string, testimony: t.ConfirmOptions = {}): Promise<Schemas["Reviewed"]> {
    return this.#session.write(`${memoryPath(id)}/confirm`, testimony);
  }

  /** Gives evidence against a memory. */
  async dispute(id: string, testimony: Schemas["Testimony"] = {}): Promise<Schemas["Reviewed"]> {
    return this.#session.write(`${memoryPath(id)}/dispute`, testimony);
  }

  /** Withdraws a memory. Its history stays. */
  async retract(id: string, testimony: Schemas["Testimony"] = {}): Promise<Schemas["Reviewed"]> {
    return this.#session.write(`${memoryPath(id)}/retract`, testimony);
  }

  /** Removes for good a `memory`, or what is held about an `entity` or a `user_id`. Needs the `admin` scope. */
  async erase(erasure: Schemas["Erasure"]): Promise<Schemas["EraseResult"]> {
    return erasure.dry_run ? this.#session.ask("/v1/erase", erasure) : this.#session.write("/v1/erase", erasure);
  }

  /** Makes two entities or users one. The loser's memories move to the survivor. Needs the `admin` scope. */
  async merge(merge: Schemas["Merge"]): Promise<Schemas["MergeResult"]> {
    return merge.dry_run ? this.#session.ask("/v1/merge", merge) : this.#session.write("/v1/merge", merge);
  }

  #query<T>(path: string, question: object, options: { after?: string | null }): Promise<T> {
    const terms = this.#session.carrying(options);
    return this.#session.ask(path, { ...terms, ...question }, terms.after);
  }
}

function segment(text: string): string {
  // fetch resolves these as steps in the path, however they are encoded.
  if (text === "." || text === "..") throw new TypeError(`"${text}" cannot be a part of a URL; use batch()`);
  return encodeURIComponent(text);
}

function entityPath(entity: string): string {
  const [, type, id] = /^([^:]+):(.+)$/s.exec(entity) ?? [];
  if (!type || !id) throw new TypeError(`"${entity}" is not an entity; write it as type:id, such as customer:42`);
  return `/v1/knowledge/${segment(type)}/${segment(id)}`;
}

function memoryPath(id: string): string {
  // Other text, such as "lint", could name another route.
  if (!/^[\da-f-]{36}$/i.test(id)) throw new TypeError(`"${id}" is not a memory's id, which is a UUID`);
  return `/v1/memories/${id}`;
}
