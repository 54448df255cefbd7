// The parts of the API's answers that the console reads. /openapi.json has them in full.

/** @typedef {number | import("./json.js").Exact} Numeric */
/** @typedef {"fresh" | "unsourced" | "unverified" | "stale" | "gone"} Freshness */
/** @typedef {Record<"fresh" | "unverified" | "stale" | "gone", number>} Counts */

/**
 * @typedef {object} Status
 * @property {string} version
 * @property {string} now
 * @property {string} replica
 * @property {boolean} [demo]
 * @property {{ name: string, tenant: string, scopes: string[], user_id?: string }} caller
 * @property {{ storage: string, reachable: boolean }} store
 * @property {{ unavailable?: string }} [embeddings]
 * @property {Source[]} sources
 */

/** @typedef {{ severity: "error" | "warning" | "unchecked", cause: string, remedy: string }} Finding */

/**
 * @typedef {object} Source
 * @property {string} name
 * @property {"kafka" | "push" | null} feed
 * @property {{ state: "ok" | "behind" | "failing", cause: string | null, remedy: string | null }} health
 * @property {{ findings: Finding[] }} [setup]
 * @property {{ breaker_open: boolean }} [reader]
 * @property {{ checked: number, misses: number }} [audit]
 * @property {number | null} dead_letters
 * @property {EntityType[]} types
 */

/**
 * @typedef {object} EntityType
 * @property {string} name
 * @property {string} table
 * @property {"reader" | "feed"} values
 * @property {Numeric | null} frontier_lag_seconds
 * @property {string | null} epoch
 * @property {string | null} last_doubt
 * @property {boolean} seen_in_feed
 * @property {string[]} key
 * @property {string[][]} find_by
 * @property {string[]} relations
 * @property {{ type: string, by: string[], relation: string }[]} belongs_to
 * @property {Numeric} budget_seconds
 * @property {Record<string, Numeric>} field_budget_seconds
 * @property {Counts} answers
 */

/** @typedef {{ freshness: Freshness, reason?: string, as_of?: string }} Judged */
/** @typedef {Judged & { value?: unknown, basis?: "read" | "feed", watermark: Numeric, raw?: boolean }} Field */
/** @typedef {Judged & { refresh_error?: string }} Answer */
/** @typedef {Answer & { entity: string, fields: Record<string, Field>, exists?: boolean, merged_from?: string }} Lookup */
/** @typedef {{ count?: number, version?: string, watermark?: Numeric, next_cursor?: string | null }} Members */
/** @typedef {Answer & Members & { results: Lookup[] }} Relation */
/** @typedef {Answer & { results: Lookup[], more: boolean }} Found */
/** @typedef {{ entity?: string, field?: string, relation?: string, memory?: string }} Target */
/** @typedef {Target & { was?: unknown, now?: unknown, gone?: boolean }} Change */

/**
 * @typedef {object} Pin
 * @property {unknown} [observed]
 * @property {Numeric} [watermark]
 * @property {string} [as_of]
 * @property {boolean} [assumed]
 * @property {boolean} [any_change]
 * @property {{ op: string, value: unknown }} [unless]
 * @property {Record<string, unknown>} [where]
 * @property {string[]} [fields]
 */
/** @typedef {Target & Pin} Dependency */
/** @typedef {{ entity: string, field: string, observed: unknown, words: string }} Mention */

/**
 * @typedef {object} Entry
 * @property {string} id
 * @property {string} text
 * @property {"active" | "superseded" | "retracted" | "expired" | "quarantined"} state
 * @property {Change[]} changes
 * @property {Dependency[]} depends_on
 * @property {Mention[]} [mentions]
 * @property {string[]} [changed_since]
 * @property {"pending" | "off"} [grounding]
 * @property {Numeric} confidence
 * @property {string} kind
 * @property {string} volatility
 * @property {string} author
 * @property {string} created_at
 * @property {string} verified_at
 * @property {string} [about]
 * @property {{ field: string, value: unknown }} [claim]
 * @property {string} [user_id]
 * @property {string} [agent_id]
 * @property {string} [run_id]
 * @property {{ origin?: string, ref?: string, user?: string, run?: string, query?: string, lineage?: string[] }} [provenance]
 * @property {string} [subject]
 * @property {string} [overturned_by]
 * @property {string} [expires_at]
 * @property {boolean} [pinned]
 * @property {unknown} [metadata]
 * @property {string} [quarantine]
 * @property {string} [replaces] What approving it would end.
 * @property {string} [superseded_by]
 */
/** @typedef {Judged & Entry} Memory */

/** @typedef {{ receipt: { token: string } }} Committed */
/** @typedef {Committed & Judged & { id: string, outcome: "created" | "duplicate" | "quarantined", changes: Change[] }} Saved */
/** @typedef {Committed & Partial<Judged> & { changes?: Change[] }} Reviewed It has no verdict if the store then failed. */

/**
 * @typedef {object} Act
 * @property {string} memory
 * @property {string} action
 * @property {string} author
 * @property {string} at
 * @property {string} [note]
 * @property {boolean} counted
 * @property {Change[]} [changes]
 */
/** @typedef {{ results: Memory[], acts: Act[] }} History */
/** @typedef {{ results: Memory[], next_cursor?: string | null, total?: number, degraded?: string }} Memories */

/**
 * @typedef {object} DeadLetter
 * @property {string} at
 * @property {string} topic
 * @property {Numeric} partition
 * @property {Numeric} offset
 * @property {string} error
 * @property {string} [entity]
 * @property {string} [payload]
 */

/** @typedef {{ entity: string, values: Record<string, unknown> }} DemoRow */
/** @typedef {{ paused: boolean, waiting: number, rows: DemoRow[], changing: Target[] }} Demo */

/** @typedef {{ name: string, query: URLSearchParams, signal: AbortSignal }} Visit `signal` aborts when the page is left. */
/** @typedef {{ title: string, content: import("./dom.js").Child }} Page */

export {};
