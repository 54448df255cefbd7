// Works out what the text in the search box names: a `type:id`, an id of any type, or the values of a `find_by` list.

/** @import { Answer, EntityType, Lookup } from "./types.js" */
import * as api from "./api.js";
import { Problem } from "./http.js";
import { parse } from "./json.js";
import { describe } from "./problems.js";
import { entityTypes } from "./server.js";
import { explain } from "./words.js";

export const MOST_MATCHES = 25;
const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?$/;

/**
 * One way of looking. `doubt` says why its matches, or the lack of them, cannot be relied on.
 * @typedef {{ way: string, entities: string[], more?: boolean, doubt?: string }} Attempt
 */

/** @param {Answer} answer */
function doubtOf(answer) {
  if (answer.freshness === "fresh" || answer.freshness === "gone") return undefined;
  return answer.refresh_error ? `The source could not be read: ${answer.refresh_error}` : explain(answer);
}

/** A 400 means that the text cannot be such a value, so nothing has it. @param {string} way @param {Problem} problem */
function failed(way, problem) {
  if (problem.status === 400) return { way, entities: [] };
  const { title, detail } = describe(problem);
  return { way, entities: [], doubt: `${title}. ${detail}` };
}

/** @param {Lookup} answer */
function exists(answer) {
  return answer.freshness === "fresh" || answer.exists === true;
}

/** @param {EntityType[]} types @param {string} id @returns {Promise<Attempt[]>} */
async function byId(types, id) {
  const wanted = types.map(({ name }) => ({ entity: `${name}:${id}` }));
  const answers = await api.lookUpAll(wanted, api.LOOK);
  return answers.map((answer, n) => {
    const way = `${types[n]?.name} by id`;
    if (answer instanceof Problem) return failed(way, answer);
    return exists(answer) ? { way, entities: [answer.entity] } : { way, entities: [], doubt: doubtOf(answer) };
  });
}

/** @param {string} type @param {string[]} columns @param {unknown[]} values @returns {Promise<Attempt>} */
async function findExactly(type, columns, values) {
  const way = `${type} by ${columns.join(" and ")}`;
  const where = Object.fromEntries(columns.map((column, n) => [column, values[n]]));
  const found = await api.find(type, where, MOST_MATCHES).catch(Problem.from);
  if (found instanceof Problem) return failed(way, found);
  return { way, entities: found.results.map(({ entity }) => entity), more: found.more, doubt: doubtOf(found) };
}

/** @param {string[]} texts @returns {unknown[][]} Each way of taking the digits among them as text or as numbers. */
function readings([first, ...rest]) {
  if (first === undefined) return [[]];
  const own = NUMBER.test(first) ? [first, parse(first)] : [first];
  return own.flatMap((value) => readings(rest).map((others) => [value, ...others]));
}

/** @param {string} type @param {string[]} columns @param {string} text @returns {Promise<Attempt[]>} */
async function byValues(type, columns, text) {
  const texts = columns.length === 1 ? [text] : text.split(",").map((part) => part.trim());
  if (texts.length !== columns.length) return [];
  const attempts = await Promise.all(readings(texts).map((values) => findExactly(type, columns, values)));
  // The columns' kinds are not known here. The wrong reading matches nothing, and may be in doubt for that alone.
  const best = attempts.find(({ entities }) => entities.length > 0) ?? attempts.find(({ doubt }) => !doubt);
  return best ? [best] : attempts.slice(0, 1);
}

/** The entity that a `type:id` names, if the type is configured. @param {string} text */
export function namedEntity(text) {
  const { type, id } = api.splitEntity(text);
  const names = entityTypes().map(({ name }) => name);
  const typed = type.trim();
  const name = names.includes(typed) ? typed : names.find((name) => name.toLowerCase() === typed.toLowerCase());
  return name && id.trim() ? `${name}:${id.trim()}` : undefined;
}

/** @param {string} text */
export function isMemoryId(text) {
  return /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(text);
}

/** Tries the text as an id of every type, and as the values of every `find_by` list. @param {string} text */
export async function findEverywhere(text) {
  const types = entityTypes();
  const finds = types.flatMap((type) => type.find_by.map((columns) => byValues(type.name, columns, text)));
  const attempts = await Promise.all([byId(types, text), ...finds]);
  return attempts.flat();
}
