// Paging by cursor. The address keeps the cursor of every page so far, so that there is a way back.

/** @import { Child } from "../dom.js" */
import { h } from "../dom.js";
import { rememberQuery } from "../place.js";
import { button } from "./layout.js";

/** @param {URLSearchParams} query @param {string} name */
export function cursorOf(query, name = "cursor") {
  return query.getAll(name).at(-1);
}

/** @param {URLSearchParams} query @param {string} name @param {string[]} cursors */
function setCursors(query, name, cursors) {
  query.delete(name);
  for (const cursor of cursors) query.append(name, cursor);
}

/**
 * @param {string[]} cursors @param {string | null | undefined} next
 * @param {(label: string, cursors: string[]) => Child} control
 */
function controls(cursors, next, control) {
  if (cursors.length === 0 && !next) return null;
  return h(
    "div",
    { class: "pager" },
    h("span", { class: "note" }, `Page ${cursors.length + 1}`),
    cursors.length > 0 && control("Previous", cursors.slice(0, -1)),
    next && control("Next", [...cursors, next]),
  );
}

/** For a page that is one list. @param {string} href @param {URLSearchParams} query @param {string | null | undefined} next */
export function pager(href, query, next) {
  return controls(query.getAll("cursor"), next, (label, cursors) => {
    const turned = new URLSearchParams(query);
    setCursors(turned, "cursor", cursors);
    return h("a", { class: "button", "data-key": label, href: turned.size > 0 ? `${href}?${turned}` : href }, label);
  });
}

/**
 * For one list among several. It changes `query`, and the rest of the page stays where it is.
 * @param {URLSearchParams} query @param {string} name @param {string | null | undefined} next @param {() => unknown} reload
 */
export function innerPager(query, name, next, reload) {
  return controls(query.getAll(name), next, (label, cursors) =>
    button(label, () => {
      setCursors(query, name, cursors);
      rememberQuery(query);
      reload();
    }),
  );
}
