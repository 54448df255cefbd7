// How a dialog shows the values that an act will pin, and what the act cannot mend.

/** @import { Basis, Shown } from "./evidence.js" */
/** @import { Memory } from "../types.js" */
import { h } from "../dom.js";
import { changeLines, changeOn, targetKey } from "../parts/changes.js";
import { memoryHref, stored, targetLink, value } from "../parts/values.js";
import { count } from "../words.js";
import { basisOf, isOverturnedBy, isStale } from "./evidence.js";

/** @param {Basis} basis */
export function presentValue({ target, reading }) {
  if (reading.freshness === "gone") return "deleted";
  if (reading.reason === "not_served") return "no longer served";
  const size = reading.count === undefined ? "not known" : `as they are (${count(reading.count, "record")} in all)`;
  const present = target.relation ? size : value(reading.value);
  return [present, reading.freshness !== "fresh" && " (the source could not confirm this)"];
}

/** @param {Basis} basis */
function basisLine(basis) {
  const { target, was, hasMoved } = basis;
  if (!hasMoved) return h("p", { class: "change" }, targetLink(target), " still ", presentValue(basis));
  const earlier = !target.relation && was !== undefined && [" was ", h("del", {}, value(was)), ","];
  return h("p", { class: "change" }, targetLink(target), earlier, " now ", h("ins", {}, presentValue(basis)));
}

/** Whether it is among the memory's changes only because a premise has it. @param {Shown} shown @param {Basis} basis */
function isInherited({ memory, premises }, { target }) {
  const isOwn = [...memory.depends_on, ...(memory.mentions ?? [])].some((pin) => targetKey(pin) === targetKey(target));
  return !isOwn && premises.some((premise) => changeOn(premise, target));
}

/** The values that have moved come first. @param {Shown} shown */
export function basisLines(shown) {
  const own = shown.bases.filter((basis) => !isInherited(shown, basis));
  return own.sort((a, b) => Number(b.hasMoved) - Number(a.hasMoved)).map(basisLine);
}

/** @param {string} title @param {Shown} shown */
export function basisPanel(title, shown) {
  const lines = basisLines(shown);
  return lines.length > 0 && h("div", { class: "panel" }, h("h3", {}, title), lines);
}

/** @param {Memory} memory */
export function quotedLink({ id, text }) {
  return h("a", { href: memoryHref(id) }, "“", stored(text), "”");
}

/** @param {Memory} premise */
function premiseObstacle(premise) {
  if (premise.state !== "active") {
    return h("p", {}, "It rests on ", quotedLink(premise), `, which is ${premise.state}. Correct it to do without.`);
  }
  if (!isStale(premise)) return [];
  const line = h("p", {}, "It rests on ", quotedLink(premise), ", which is stale. Review that one first.");
  return h("div", {}, line, changeLines(premise));
}

/** What a confirmation cannot mend. @param {Shown} shown */
export function obstacles(shown) {
  const fromSource = shown.memory.depends_on.flatMap((on) => {
    if (basisOf(shown, on)?.reading.freshness === "gone") {
      return h("p", {}, "It rests on ", targetLink(on), ", which has been deleted. Correct or retract it.");
    }
    if (!on.unless || !isOverturnedBy(shown, on)) return [];
    const condition = [targetLink(on), ` ${on.unless.op} `, value(on.unless.value)];
    return h("p", {}, "It is overturned while ", condition, ", which is so now. Correct or retract it.");
  });
  const deleted = (shown.memory.mentions ?? []).filter(
    (mention) => basisOf(shown, mention)?.reading.freshness === "gone",
  );
  const unwatched = deleted.map((mention) =>
    h(
      "p",
      {},
      "It states ",
      targetLink(mention),
      ", which has been deleted. Confirming drops that warning. Correct or retract it.",
    ),
  );
  return [...fromSource, ...unwatched, ...shown.premises.flatMap(premiseObstacle)];
}
