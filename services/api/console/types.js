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
 * @property {Source[]} sources
 */

/**
 * @typedef {object} Source
 * @property {string} name
 * @property {"kafka" | "push" | null} feed
 * @property {{ up: boolean, error?: string }} [consumer]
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
 * @property {string[]} relations
 * @property {Counts} answers
 */

/** @typedef {{ freshness: Freshness, reason?: string, as_of?: string }} Judged */
/** @typedef {Judged & { value?: unknown, basis?: "read" | "feed", watermark: Numeric, raw?: boolean }} Field */
/** @typedef {Judged & { entity: string, fields: Record<string, Field>, exists?: boolean, refresh_error?: string }} Lookup */
/** @typedef {Judged & { count?: number, version?: string, watermark?: Numeric, results: Lookup[] }} Relation */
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
 * @property {string} [superseded_by]
 */
/** @typedef {Judged & Entry} Memory */

/** @typedef {{ memory: string, action: string, author: string, at: string, note?: string, counted: boolean }} Act */
/** @typedef {{ results: Memory[], acts: Act[] }} History */
/** @typedef {{ results: Memory[], next_cursor?: string | null, degraded?: string }} Memories */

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
/** @typedef {{ paused: boolean, waiting: number, rows: DemoRow[] }} Demo */

/** @typedef {{ name: string, query: URLSearchParams, signal: AbortSignal }} Visit `signal` aborts when the page is left. */
/** @typedef {{ title: string, content: import("./dom.js").Child }} Page */

export {};
