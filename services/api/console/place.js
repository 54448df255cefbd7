// Back and Forward return to the same scroll position and the same link. The browser cannot do that itself,
// because a page's content arrives after the navigation.

import { byId } from "./dom.js";

/** @typedef {{ top: number, href?: string | null, row?: string | null }} Place */

/** @type {Map<number, Place>} By entry of the tab's history. */
const places = new Map();

history.scrollRestoration = "manual";
let entry = currentEntry();

/** @returns {number} */
function currentEntry() {
  if (!history.state?.entry) history.replaceState({ entry: Math.random() }, "");
  return history.state.entry;
}

/** @param {Element | null} element */
function rowOf(element) {
  return element?.closest("li, tr")?.getAttribute("data-key");
}

/** Call this while the page that is being left is still drawn. */
export function leavePlace() {
  const focused = document.activeElement;
  places.set(entry, { top: scrollY, href: focused?.getAttribute("href"), row: rowOf(focused) });
}

/** @param {Place} place */
function restore({ top, href, row }) {
  const links = [...byId("main").querySelectorAll("a")];
  const link = links.find((link) => link.getAttribute("href") === href && rowOf(link) === row);
  link?.focus({ preventScroll: true });
  scrollTo(0, top);
}

/** Returns to this entry's place, if it has one, once the page has loaded. @param {AbortSignal} signal */
export function enterPlace(signal) {
  entry = currentEntry();
  const place = places.get(entry);
  if (!place) return;
  const observer = new MutationObserver(() => {
    if (byId("main").querySelector("[aria-busy=true]")) return;
    observer.disconnect();
    restore(place);
  });
  observer.observe(byId("main"), { subtree: true, attributeFilter: ["aria-busy"] });
  signal.addEventListener("abort", () => observer.disconnect());
}

/** Goes to an address, or draws the page again if it is the present one. @param {string} hash */
export function navigate(hash) {
  if (hash === location.hash) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = hash;
}

/** Notes a choice within the page in its address, with no new entry in the history. @param {URLSearchParams} query */
export function rememberQuery(query) {
  const [path] = location.hash.split("?");
  history.replaceState(history.state, "", query.size > 0 ? `${path}?${query}` : path);
}
