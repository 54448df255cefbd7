// What is wrong with a source, why, and what to do about it.

/** @import { Source } from "../types.js" */
/** @import { Child } from "../dom.js" */
import { h } from "../dom.js";
import { facts, serverText } from "./layout.js";

/**
 * @param {{ title: string, isSevere: boolean, cause: Child, effect?: Child, remedy: Child }} problem
 */
export function problemCard({ title, isSevere, cause, effect, remedy }) {
  const list = facts([
    ["Cause", cause],
    ["Effect", effect],
    ["What to do", remedy],
  ]);
  const attributes = { class: isSevere ? "notice problem error" : "notice problem", "data-key": title };
  return h("section", attributes, h("h2", {}, title), list);
}

/** @param {Source} source */
export function healthCard({ name, health, types }) {
  if (health.state === "ok") return null;
  const isSevere = health.state === "failing";
  const names = new Intl.ListFormat("en-GB").format(types.map((type) => type.name));
  return problemCard({
    title: isSevere ? `The source ${name} is failing` : `The feed of ${name} is behind`,
    isSevere,
    cause: serverText(health.cause ?? ""),
    effect:
      names && `Changes to ${names} may go unnoticed. Past its budget, a value is fresh only if it can be read again.`,
    remedy: serverText(health.remedy ?? ""),
  });
}
