// The frame around the pages: routing, navigation, and the state of the connection.

/** @import { Page, Visit } from "./types.js" */
import { byId, h, patch } from "./dom.js";
import { hasKey, setKey } from "./http.js";
import { keepsDigits } from "./json.js";
import { deadLettersPage } from "./pages/dead-letters.js";
import { demoPage } from "./pages/demo.js";
import { entitiesPage } from "./pages/entities.js";
import { entityPage } from "./pages/entity.js";
import { keyPage } from "./pages/key.js";
import { memoriesPage } from "./pages/memories.js";
import { memoryPage } from "./pages/memory.js";
import { overviewPage } from "./pages/overview.js";
import { quarantinePage } from "./pages/quarantine.js";
import { reviewPage } from "./pages/review.js";
import { icon } from "./parts/icons.js";
import { button, empty, heading } from "./parts/layout.js";
import { live } from "./parts/live.js";
import { stored } from "./parts/values.js";
import { enterPlace, leavePlace } from "./place.js";
import { status, unhealthySources } from "./server.js";
import { count } from "./words.js";

/** @typedef {(visit: Visit) => Page} Builder */

/** @type {{ path: string, label: string, icon: Parameters<typeof icon>[0], page: Builder, item?: Builder }[]} */
const SECTIONS = [
  { path: "", label: "Overview", icon: "pulse", page: overviewPage },
  { path: "review", label: "Review", icon: "inbox", page: reviewPage },
  { path: "quarantine", label: "Quarantine", icon: "shield", page: quarantinePage },
  { path: "entities", label: "Entities", icon: "table", page: entitiesPage, item: entityPage },
  { path: "memories", label: "Memories", icon: "note", page: memoriesPage, item: memoryPage },
  { path: "dead-letters", label: "Dead letters", icon: "letter", page: deadLettersPage },
  { path: "demo", label: "Sample CRM", icon: "play", page: demoPage },
];

/** @param {string} title @param {string} advice @returns {Page} */
function messagePage(title, advice) {
  return { title, content: [heading(title), empty("There is nothing to show here", advice)] };
}

function sections() {
  return status.data ? SECTIONS.filter(({ path }) => path !== "demo" || status.data?.demo) : [];
}

/** Reads `#/section/name?query`. */
function route() {
  const [, path = "", name = "", query = ""] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  const section = sections().find((known) => known.path === path);
  try {
    return { section, name: decodeURIComponent(name), query: new URLSearchParams(query) };
  } catch {
    return { section: undefined, name: "", query: new URLSearchParams() };
  }
}

function phase() {
  if (status.problem?.status === 401) return "locked";
  return status.data ? "open" : "connecting";
}

/** @param {AbortSignal} signal @returns {Page} */
function currentPage(signal) {
  if (!keepsDigits) return messagePage("This browser is too old", "It would round large numbers. Please update it.");
  if (phase() === "locked") return keyPage();
  if (phase() === "connecting") {
    return { title: "Connecting", content: [heading("Connecting"), live(status, signal, () => null)] };
  }
  const { section, name, query } = route();
  const build = name ? section?.item : section?.page;
  return build?.({ name, query, signal }) ?? messagePage("No such page", "Check the address, or choose a page.");
}

function forgetKey() {
  setKey(null);
  location.reload();
}

function drawFrame() {
  const current = route().section;
  const links = sections().map((section) =>
    h(
      "a",
      { href: `#/${section.path}`, "aria-current": section === current && "page" },
      icon(section.icon),
      section.label,
    ),
  );
  patch(byId("navigation"), links);

  const { data, isLive } = status;
  const state = { locked: "Key needed", connecting: "Connecting", open: isLive ? "Live" : "Not live" }[phase()];
  const unhealthy = isLive ? unhealthySources().length : 0;
  patch(
    byId("connection"),
    h("p", { class: isLive ? "state on" : "state" }, state),
    unhealthy > 0 && h("a", { class: "alarm", href: "#/" }, `${count(unhealthy, "source")} in trouble`),
    data && h("p", {}, stored(data.caller.name), " · ", stored(data.caller.tenant)),
    data && h("p", {}, `Version ${data.version}`),
    data && hasKey() && button("Forget key", forgetKey),
  );
}

let visit = new AbortController();
let shownPhase = phase();

function drawPage() {
  visit.abort();
  visit = new AbortController();
  shownPhase = phase();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const { title, content } = currentPage(visit.signal);
  document.title = `${title} · Driftline`;
  byId("main").replaceChildren(h("div", { class: "page" }, content));
  drawFrame();
}

/** A filter's form stays in use across the navigation that it causes. Anything else starts at the top. */
function placeFocus(id = "") {
  const target = document.getElementById(id) ?? document.querySelector("main [autofocus]") ?? byId("main");
  if (target instanceof HTMLElement) target.focus({ preventScroll: true });
  scrollTo(0, 0);
}

addEventListener("hashchange", () => {
  const focused = document.activeElement;
  leavePlace();
  drawPage();
  placeFocus(focused?.closest("form") ? focused.id : undefined);
  enterPlace(visit.signal);
});
status.addEventListener("change", () => {
  const before = shownPhase;
  if (phase() === before) return drawFrame();
  drawPage();
  if ([before, shownPhase].includes("locked")) placeFocus();
});
byId("skip").addEventListener("click", () => byId("main").focus());
setInterval(drawFrame, 1000);
drawPage();
