import { svg } from "../dom.js";

const PATHS = {
  pulse: "M2 10h3.5l2.5-6 4 12 2.5-6H18",
  table: "M3 4h14v12H3zM3 8h14M3 12h14M8 8v8",
  note: "M4 3h12v10l-4 4H4zM16 13h-4v4M7 7h6M7 10h4",
  inbox: "M3 11l2-7h10l2 7v5H3zM3 11h4l1 2h4l1-2h4",
  shield: "M10 2.5l6 2v5c0 4-2.5 6.5-6 8-3.5-1.5-6-4-6-8v-5zM10 6.5v4M10 13v.1",
  letter: "M3 5h14v10H3zM3 5.5l7 5.5 7-5.5",
  play: "M10 2.5a7.5 7.5 0 1 0 0 15 7.5 7.5 0 0 0 0-15zM8.5 7l4.5 3-4.5 3z",
  cycle: "M16 10a6 6 0 1 1-2-4.5M15 2.5V6h-3.5",
  pencil: "M4 16l.7-3.5 8.8-8.8 2.8 2.8-8.8 8.8z",
  fresh: "M4.5 10.5l3.5 3.5 7.5-8",
  unsourced: "M5 10h10",
  unverified: "M6.5 7a3.5 3.2 0 1 1 5 2.9c-1 .5-1.5 1.1-1.5 2.1M10 16v.1",
  stale: "M10 4v7.5M10 16v.1",
  gone: "M5.5 5.5l9 9M14.5 5.5l-9 9",
};

/** @param {keyof typeof PATHS} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 20 20", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
}
