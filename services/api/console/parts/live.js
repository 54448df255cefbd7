// The part of a page that follows a watch. Every verdict on the screen is inside one of these.

/** @import { Child } from "../dom.js" */
/** @import { Problem } from "../http.js" */
/** @import { Judged } from "../types.js" */
/** @import { Watch } from "../watch.js" */
import { RECHECK } from "../api.js";
import { h, patch } from "../dom.js";
import { describe } from "../problems.js";
import { status } from "../server.js";
import { toast } from "./dialog.js";
import { button, note, problemNotice } from "./layout.js";
import { when } from "./values.js";

/** A little longer than the status takes to be polled, which redraws too. */
const REDRAW_MS = 1200;

/** @param {{ loadedAt: number, problem?: Problem }} watch */
function notLive({ loadedAt, problem }) {
  const cause = problem ? `${describe(problem).title}.` : "No new answer has come.";
  const since = when(new Date(loadedAt).toISOString());
  const text = h("p", {}, `${cause} This is how things stood at `, since, ". The console keeps trying.");
  return h("div", { class: "notice error", role: "alert", "data-key": "not live" }, h("strong", {}, "Not live"), text);
}

/**
 * @template T
 * @param {Watch<T>} watch @param {AbortSignal} signal @param {(data: T) => Child} render
 * @param {EventTarget[]} others Further watches that `render` reads.
 */
export function live(watch, signal, render, ...others) {
  const element = h("div", { class: "stack" });
  let timer = 0;
  const draw = () => {
    // Ages and liveness move with the clock, even if no answer comes.
    clearTimeout(timer);
    timer = setTimeout(draw, REDRAW_MS);
    const { data, problem, isLive } = watch;
    const outdated = data !== undefined && !isLive;
    const waiting = problem ? problemNotice(problem) : note("Loading…");
    const content = data === undefined ? waiting : render(data);
    element.setAttribute("aria-busy", String(data === undefined && !problem));
    element.classList.toggle("outdated", outdated);
    patch(element, outdated && notLive(watch), h("div", { class: "stack", "data-key": "content" }, content));
  };
  signal.addEventListener("abort", () => clearTimeout(timer));
  for (const source of new Set([watch, status, ...others])) source.addEventListener("change", draw, { signal });
  document.addEventListener("visibilitychange", draw, { signal });
  draw();
  return element;
}

/**
 * The outcome is also said in words, since it may change nothing on the page, or last only until the next poll.
 * @template T
 * @param {Watch<T>} watch @param {(data: T) => Judged} subject
 */
export function recheckButton(watch, subject) {
  return button("Check the source", async () => {
    await watch.reload(RECHECK);
    if (watch.data && !watch.problem) toast(`On the latest evidence, this is ${subject(watch.data).freshness}.`);
  });
}
