// Stored text, values, times, verdicts and links, shown one way everywhere.

/** @import { Judged, Target } from "../types.js" */
import { splitEntity } from "../api.js";
import { h } from "../dom.js";
import { codePoints, hiddenText, splitInvisible } from "../invisible.js";
import { entityTypes, serverNow } from "../server.js";
import { capitalize, duration, exactDuration, explain } from "../words.js";
import { icon } from "./icons.js";

/** @typedef {{ strict?: boolean }} Scrutiny `strict` also names the invisible characters that ordinary writing needs. */

/** @param {string} characters */
function invisibleRun(characters) {
  const spelled = hiddenText(characters);
  const label = spelled ? `${codePoints(characters)}, which spell “${spelled}”` : codePoints(characters);
  return h("span", { class: "invisible", title: "Invisible characters" }, label);
}

/** @param {string} text @param {Scrutiny} [scrutiny] */
export function revealed(text, { strict = false } = {}) {
  return splitInvisible(text, strict).map((run) => (run.isInvisible ? invisibleRun(run.text) : run.text));
}

/**
 * Someone else's text. A reviewer must see all that a model would, so invisible characters are named.
 * @param {string} text @param {Scrutiny} [scrutiny]
 */
export function stored(text, scrutiny) {
  return h("bdi", { class: "stored" }, revealed(text, scrutiny));
}

/**
 * @param {unknown} json @param {string} missing What to say if there is no value. Null is a value.
 * @param {Scrutiny} [scrutiny]
 */
export function value(json, missing = "not known", scrutiny) {
  if (json === undefined) return h("span", { class: "absent" }, missing);
  if (typeof json === "string" && json.trim()) return stored(json, scrutiny);
  return h("code", {}, stored(JSON.stringify(json, null, 2), scrutiny));
}

/** @param {string} instant */
export function ago(instant) {
  const seconds = (serverNow() - Date.parse(instant)) / 1000;
  const age = seconds < 1 ? "just now" : `${seconds < 10 ? `${Math.floor(seconds)} s` : duration(seconds)} ago`;
  return h("time", { datetime: instant, title: instant }, age);
}

const CALENDAR = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

/** @param {string} instant */
export function when(instant) {
  return h("time", { datetime: instant, title: instant }, CALENDAR.format(new Date(instant)));
}

/** The style sheet shows "Was", and drops the colour, inside anything that is no longer live. @param {Judged} judged */
export function verdict(judged) {
  const { freshness } = judged;
  const label = h("span", {}, h("span", { class: "was" }, "Was "), h("span", { class: "word" }, freshness));
  return h("span", { class: `verdict ${freshness}`, title: explain(judged) || null }, icon(freshness), label);
}

/** A verdict, and the budget that it was given under. @param {Judged} judged @param {number | undefined} seconds */
export function budgeted(judged, seconds) {
  const hint = "Evidence that is older than the budget does not count as fresh.";
  const budget =
    seconds !== undefined && h("span", { class: "budget", title: hint }, `${exactDuration(seconds)} budget`);
  return h("span", { class: "budgeted" }, verdict(judged), " ", budget);
}

/** @param {string} label @param {"plain" | "warning" | "good" | "bad"} tone */
export function tag(label, tone = "plain") {
  return h("span", { class: `tag ${tone}` }, capitalize(label));
}

/** @param {string} entity */
export function entityHref(entity) {
  return `#/entities/${encodeURIComponent(entity)}`;
}

/** @param {string} id */
export function memoryHref(id) {
  return `#/memories/${encodeURIComponent(id)}`;
}

/** A memory may be about something that no source has, which has no page. @param {string} entity */
export function entityLink(entity) {
  const { type, id } = splitEntity(entity);
  const known = id && entityTypes().some(({ name }) => name === type);
  return known ? h("a", { href: entityHref(entity) }, stored(entity)) : stored(entity);
}

/** Ids begin with their time, so it is the end that tells them apart. @param {string} id */
export function memoryLink(id) {
  return h("a", { href: memoryHref(id) }, `memory …${id.slice(-8)}`);
}

/** What a dependency or a change is on. @param {Target} target */
export function targetLink({ entity = "", field, relation, memory }) {
  const part = field ?? relation;
  return memory ? memoryLink(memory) : h("span", {}, entityLink(entity), part && [" · ", stored(part)]);
}
