// The routes that the console calls.

/** @import { DeadLetter, Demo, Found, History, Lookup, Memories, Memory } from "./types.js" */
/** @import { Relation, Reviewed, Saved, Status, Target } from "./types.js" */
/** @import { Parameters, ProblemDocument } from "./http.js" */
import { Problem, request } from "./http.js";

/** @typedef {{ on_stale: "refresh" | "flag", max_age?: string }} Terms */

/** @type {Terms} What Driftline holds, with no read of a source. */
export const WATCH = { on_stale: "flag" };
/** @type {Terms} What an agent's lookup would get. */
export const LOOK = { on_stale: "refresh" };
/** @type {Terms} Evidence from after this request began. */
export const RECHECK = { on_stale: "refresh", max_age: "0s" };

/** @type {string | undefined} The last write's token, so that any replica's answers reflect it. */
let after;

/** @template T @param {Promise<T>} answer */
async function reading(answer) {
  try {
    return await answer;
  } catch (error) {
    if (Problem.from(error).code === "unknown_token") after = undefined;
    throw error;
  }
}

/** @template {{ receipt: { token: string } }} T @param {Promise<T>} answer */
async function writing(answer) {
  const written = await answer;
  after = written.receipt.token;
  return written;
}

/** @param {string} entity `type:id` */
export function splitEntity(entity) {
  const [type = "", ...id] = entity.split(":");
  return { type, id: id.join(":") };
}

/** @param {string} [key] One to try, in place of the saved key. @returns {Promise<Status>} */
export function status(key) {
  return request(["v1", "status"], { key });
}

/**
 * @param {{ entity: string, fields?: string[] }[]} wanted @param {Terms} terms
 * @returns {Promise<(Lookup | Problem)[]>}
 */
export async function lookUpAll(wanted, terms) {
  const body = { lookups: wanted.map((lookup) => ({ ...lookup, ...terms, after })) };
  /** @type {{ results: (Lookup | { error: ProblemDocument })[] }} */
  const { results } = await reading(request(["v1", "knowledge", "batch"], { body }));
  const answers = results.map((result) => ("error" in result ? new Problem(result.error) : result));
  if (answers.some((answer) => answer instanceof Problem && answer.code === "unknown_token")) after = undefined;
  return answers;
}

/** @param {{ entity: string, fields?: string[] }} wanted @param {Terms} terms */
export async function lookUp(wanted, terms) {
  const [answer] = await lookUpAll([wanted], terms);
  if (!answer || answer instanceof Problem) throw answer;
  return answer;
}

/** @param {string} entity @param {string} name @param {Terms & Parameters} query @returns {Promise<Relation>} */
export function relation(entity, name, query) {
  const { type, id } = splitEntity(entity);
  return reading(request(["v1", "knowledge", type, id, name], { query: { ...query, after } }));
}

/** @param {string} type @param {Record<string, unknown>} where @param {number} limit @returns {Promise<Found>} */
export function find(type, where, limit) {
  return reading(request(["v1", "knowledge", "find"], { body: { type, where, limit, after } }));
}

/** @param {Terms & Parameters} query @returns {Promise<Memories>} */
export function memories(query) {
  return reading(request(["v1", "memories"], { query: { ...query, after } }));
}

/** @param {Terms & Parameters} body @returns {Promise<Memories>} */
export function search(body) {
  return reading(request(["v1", "memories", "search"], { body: { ...body, after } }));
}

/** @param {string} id @param {Terms} terms @returns {Promise<Memory>} */
export function memory(id, terms) {
  return reading(request(["v1", "memories", id], { query: { ...terms, after } }));
}

/** @param {string} id @returns {Promise<History>} */
export function history(id) {
  return reading(request(["v1", "memories", id, "history"], { query: { ...WATCH, after } }));
}

/**
 * @param {string} id @param {"approve" | "retract" | "confirm"} action
 * @param {{ reason?: string, observed?: (Target & { observed: unknown })[], replaces?: string | null }} body
 * @returns {Promise<Reviewed>}
 */
export function review(id, action, body) {
  return writing(request(["v1", "memories", id, action], { body }));
}

/** @param {object} body @param {string} idempotencyKey @returns {Promise<Saved>} */
export function write(body, idempotencyKey) {
  return writing(request(["v1", "memories"], { body, headers: { "Idempotency-Key": idempotencyKey } }));
}

/**
 * @param {string} source @param {Parameters} query
 * @returns {Promise<{ results: DeadLetter[], next_cursor: string | null }>}
 */
export function deadLetters(source, query) {
  return request(["v1", "feeds", source, "dead-letters"], { query });
}

/** @returns {Promise<Demo>} */
export function demo() {
  return request(["demo"]);
}

/** @param {string} entity @param {string} field @param {unknown} value @returns {Promise<Demo>} */
export function editCrm(entity, field, value) {
  return request(["demo", "crm"], { body: { entity, field, value } });
}

/** @param {boolean} paused @returns {Promise<Demo>} */
export function pauseFeed(paused) {
  return request(["demo", "feed"], { body: { paused } });
}
