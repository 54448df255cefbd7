// What a dialog shows of the source: the present value of all that a memory rests on. An act sends these values
// back, so that it cannot cover one that its author never saw.

/** @import { Judged, Memory, Numeric, Target } from "../types.js" */
import * as api from "../api.js";
import { Problem } from "../http.js";
import { isSame } from "../json.js";
import { changeOn, targetKey } from "../parts/changes.js";

const MOST_LOOKUPS = 1000;

/** @typedef {Judged & { value?: unknown, watermark?: Numeric, count?: number }} Reading A relation's value is its version. */
/** @typedef {{ target: Target, was: unknown, reading: Reading, hasMoved: boolean }} Basis */

/**
 * @typedef {object} Shown
 * @property {Memory} memory
 * @property {Basis[]} bases The fields and relations that it is pinned to, or that have changed under it.
 * @property {Memory[]} premises The memories that it rests on.
 */

/** @type {Reading} */
const NOT_SERVED = { freshness: "unverified", reason: "not_served" };

/** @param {Memory} memory @returns {Map<string, { target: Target, was: unknown }>} */
function pinsOf({ depends_on, mentions = [], changes }) {
  const pinned = [...depends_on.filter(({ unless }) => !unless), ...mentions];
  const conditions = new Set(depends_on.filter(({ unless }) => unless).map(targetKey));
  // A foreign key that led to a mention is pinned too, and shows only among the changes.
  const changed = changes.filter((change) => !conditions.has(targetKey(change)));
  const pins = new Map();
  for (const pin of [...pinned, ...changed.map((change) => ({ ...change, observed: change.was }))]) {
    const { entity, field, relation, observed } = /** @type {Target & { observed: unknown }} */ (pin);
    const target = { entity, field, relation };
    if (entity && !pins.has(targetKey(target))) pins.set(targetKey(target), { target, was: observed });
  }
  return pins;
}

/** A refusal means that the configuration has dropped the target. @param {Problem} problem */
function unreadable(problem) {
  if (problem.status !== 400 && problem.status !== 404) throw problem;
  return NOT_SERVED;
}

/** @param {Target[]} targets @param {Map<string, Reading>} readings */
async function readFields(targets, readings) {
  for (let start = 0; start < targets.length; start += MOST_LOOKUPS) {
    const batch = targets.slice(start, start + MOST_LOOKUPS);
    const wanted = batch.map(({ entity = "", field = "" }) => ({ entity, fields: [field] }));
    const answers = await api.lookUpAll(wanted, api.RECHECK);
    answers.forEach((answer, n) => {
      const target = batch[n] ?? {};
      const reading = answer instanceof Problem ? unreadable(answer) : (answer.fields[target.field ?? ""] ?? answer);
      readings.set(targetKey(target), reading);
    });
  }
}

/** @param {Target} target @returns {Promise<Reading>} */
async function readRelation({ entity = "", relation = "" }) {
  const set = await api.relation(entity, relation, { ...api.RECHECK, limit: 1 }).catch(Problem.from);
  return set instanceof Problem ? unreadable(set) : { ...set, value: set.version };
}

/** @param {Memory[]} memories */
async function readTargets(memories) {
  const pins = new Map(memories.flatMap((memory) => [...pinsOf(memory)]));
  const targets = [...pins.values()].map(({ target }) => target);
  /** @type {Map<string, Reading>} */
  const readings = new Map();
  const fields = targets.filter(({ field }) => field !== undefined);
  await readFields(fields, readings);
  for (const target of targets.filter(({ relation }) => relation !== undefined)) {
    readings.set(targetKey(target), await readRelation(target));
  }
  return readings;
}

/** @param {Memory[]} memories */
function readPremises(memories) {
  const ids = new Set(memories.flatMap(({ depends_on }) => depends_on.flatMap(({ memory }) => memory ?? [])));
  return Promise.all([...ids].map((id) => api.memory(id, api.LOOK)));
}

/** Reads each value once, however many of the memories rest on it. @param {Memory[]} memories @returns {Promise<Shown[]>} */
export async function showAll(memories) {
  const [readings, premises] = await Promise.all([readTargets(memories), readPremises(memories)]);
  return memories.map((memory) => {
    const bases = [...pinsOf(memory)].map(([key, { target, was }]) => {
      const reading = readings.get(key) ?? NOT_SERVED;
      const isComparable = target.field !== undefined && was !== undefined && reading.freshness === "fresh";
      const hasMoved = isComparable ? !isSame(was, reading.value) : Boolean(changeOn(memory, target));
      return { target, was, reading, hasMoved };
    });
    const own = premises.filter(({ id }) => memory.depends_on.some((on) => on.memory === id));
    return { memory, bases, premises: own };
  });
}

/** @param {string} id */
export async function show(id) {
  const [shown] = await showAll([await api.memory(id, api.RECHECK)]);
  return /** @type {Shown} */ (shown);
}

/** @param {Shown} shown @param {Target} target */
export function basisOf({ bases }, target) {
  return bases.find((basis) => targetKey(basis.target) === targetKey(target));
}

/** The `observed` of a confirmation or an approval. @param {Shown} shown */
export function sightings({ bases }) {
  const known = bases.filter(({ reading }) => reading.value !== undefined);
  return known.map(({ target, reading }) => ({ ...target, observed: reading.value }));
}

/** Whether the field of a dependency with `unless` now meets that condition. @param {Shown} shown @param {Target} target */
export function isOverturnedBy(shown, target) {
  // The change of a field that is also pinned may be the pin's alone.
  return Boolean(changeOn(shown.memory, target)) && (shown.memory.reason === "overturned" || !basisOf(shown, target));
}

/** @param {Pick<Partial<Judged>, "freshness">} judged */
export function isStale({ freshness }) {
  return freshness === "stale" || freshness === "gone";
}
