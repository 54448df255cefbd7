// Chromium, and the checks that every visit to the console must pass.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { DEADLINE_MS, eventually } from "./servers.js";

/** One window serves all of a file's tests, since windows are slow to open and the console keeps nothing outside a tab. */
export async function launch(viewport = { width: 1360, height: 860 }) {
  const places = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = places.find(existsSync);
  assert(executablePath, "install chromium, and put it on PATH");
  const args = ["--disable-gpu", "--disable-quic"];
  const browser = await chromium.launchPersistentContext("", { executablePath, args, viewport, locale: "en-GB" });
  browser.setDefaultTimeout(DEADLINE_MS);
  return browser;
}

/** Runs `use` on a new tab. It fails on a script error, a breach of the page's policy, or a request to another origin. */
export async function visit(browser, server, hash, use) {
  const page = await browser.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => {
    // Chromium logs each failed request, and some tests cause those.
    if (message.type() === "error" && !message.text().startsWith("Failed to load")) faults.push(message.text());
  });
  page.on("request", (request) => {
    if (new URL(request.url()).origin !== server.url) faults.push(`a request to ${request.url()}`);
  });
  try {
    await page.goto(`${server.url}/${hash}`);
    await use(page);
    assert.deepEqual(faults, []);
  } finally {
    await page.close();
  }
}

export const button = (within, name) => within.getByRole("button", { name, exact: true });
export const link = (within, name) => within.getByRole("link", { name, exact: true });
export const dialog = (page) => page.getByRole("dialog");
export const entityHash = (entity) => `#/entities/${encodeURIComponent(entity)}`;
export const card = (page, name) => page.locator("section", { has: page.getByRole("heading", { name, exact: true }) });
export const row = (within, text) => within.locator("li, tr").filter({ hasText: text });

/** Waits until the visible text, with its spaces folded, has each string or matches each pattern. */
export function shows(locator, ...expected) {
  return eventually(() => showsNow(locator, ...expected));
}

export async function showsNow(locator, ...expected) {
  const text = (await locator.innerText()).replace(/\s+/g, " ");
  for (const part of expected) {
    assert(part instanceof RegExp ? part.test(text) : text.includes(part), `expected ${part} in: ${text}`);
  }
}

/** Call it once the page shows what it should, since an empty page lacks everything. */
export async function lacks(locator, pattern) {
  assert.doesNotMatch(await locator.innerText(), pattern);
}

/** Opens an act's dialog from its button, and waits for it. */
export async function open(page, name, within = page) {
  await button(within, name).click();
  await dialog(page).waitFor();
}

export function submit(page, name) {
  return button(dialog(page), name).click();
}

export async function search(page, text) {
  await go(page, "#/entities");
  await page.getByLabel("Find an entity").fill(text);
  await page.keyboard.press("Enter");
}

export function counts(locator, expected) {
  return eventually(async () => assert.equal(await locator.count(), expected));
}

/** Goes to a page without reloading, and waits for its data. */
export async function go(page, hash) {
  await page.locator("main h1", { hasNotText: "Connecting" }).waitFor();
  const old = await page.locator(".page").elementHandle();
  const from = page.url();
  await page.goto(new URL(hash, from).href);
  if (page.url() !== from) await old.waitForElementState("hidden");
  await counts(page.locator("[aria-busy=true]"), 0);
}

export async function passesAxe(page) {
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    const { violations } = await page.evaluate("axe.run({ resultTypes: ['violations'], preload: false })");
    const found = violations.flatMap(({ id, nodes }) =>
      nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
    );
    assert.deepEqual(found, [], `${page.url()} in ${colorScheme}`);
  }
}
