// The feed records that could not be decoded.

/** @import { DeadLetter, Page, Source, Visit } from "../types.js" */
import * as api from "../api.js";
import { typeOf } from "../catalog.js";
import { h } from "../dom.js";
import { queryString } from "../http.js";
import { card, empty, heading, serverText } from "../parts/layout.js";
import { live } from "../parts/live.js";
import { cursorOf, pager } from "../parts/pager.js";
import { entityLink, stored, when } from "../parts/values.js";
import { sources } from "../server.js";
import { Watch } from "../watch.js";

/** @param {Source} source @param {string | undefined} entity */
function recovery(source, entity) {
  const types = entity ? source.types.filter((type) => type === typeOf(entity)) : source.types;
  const fed = types.filter((type) => type.values === "feed").map((type) => type.name);
  if (fed.length === 0) return "Nothing is needed: values are read from the source again when they are next wanted.";
  const snapshot = [
    "have the connector take a full snapshot. If ",
    h("code", {}, `[sources.${source.name}.signal]`),
    " is set, ",
    h("code", {}, `driftline resync ${source.name}`),
    " asks for one.",
  ];
  const lost = `Values of ${fed.join(", ")} come only from the feed, so what this record held is missing. `;
  if (entity) return [lost, "Update that row in the source, so that it is sent again, or ", snapshot];
  return [lost, "Each row recovers with its next change. To recover them all, ", snapshot];
}

/** @param {Source | undefined} source @param {DeadLetter} letter */
function row(source, { at, topic, partition, offset, entity, error, payload }) {
  const place = [stored(topic), `Partition ${partition}`, `Offset ${offset}`, when(at)];
  const lines = [
    h("p", { class: "memory-text" }, serverText(error)),
    h(
      "p",
      {},
      entity
        ? ["It made ", entityLink(entity), " stale."]
        : "It named no entity, so any type that it may concern was put in doubt.",
    ),
    source && h("p", {}, h("b", {}, "To recover: "), recovery(source, entity)),
    h(
      "p",
      { class: "byline" },
      place.map((part) => h("span", {}, part)),
    ),
    payload !== undefined && h("details", {}, h("summary", {}, "Payload"), h("pre", {}, stored(payload))),
  ];
  return h("li", { "data-key": `${at} ${topic} ${partition} ${offset}` }, h("div", { class: "lines" }, lines));
}

/** @param {Visit} visit @returns {Page} */
export function deadLettersPage({ query, signal }) {
  const title = "Dead letters";
  const head = heading(
    title,
    "Feed records that could not be read. They are not tried again, so mend what sent them, then recover.",
  );
  const fed = sources().filter((source) => source.feed);
  const name = query.get("source") ?? (fed.find((source) => source.dead_letters) ?? fed[0])?.name;
  if (!name) return { title, content: [head, empty("No source has a feed", "Only a feed can have dead letters.")] };

  query.set("source", name);
  const tabs = fed.map((source) => {
    const link = { class: "button", href: `#/dead-letters${queryString({ source: source.name })}` };
    return h("a", { ...link, "aria-current": source.name === name && "page" }, source.name);
  });
  const watch = new Watch(() => api.deadLetters(name, { cursor: cursorOf(query), limit: 25 }), { signal });
  const body = live(watch, signal, ({ results, next_cursor }) => [
    results.length > 0
      ? card(
          name,
          "Newest first",
          h(
            "ul",
            { class: "rows" },
            results.map((letter) =>
              row(
                sources().find((source) => source.name === name),
                letter,
              ),
            ),
          ),
        )
      : empty("No dead letters", `None is on record for ${name}.`),
    pager("#/dead-letters", query, next_cursor),
  ]);
  return {
    title,
    content: [head, tabs.length > 1 && h("nav", { class: "actions", "aria-label": "Sources" }, tabs), body],
  };
}
