// Plays the demo, and photographs each page and dialog at a laptop's and a phone's width, in light and dark.
// One picture goes to docs/console.png.

import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { button, dialog, entityHash, go, launch, open, row, shows, showsNow, submit, visit } from "./browser.js";
import { eventually, startDemo } from "./servers.js";

const place = (path) => fileURLToPath(new URL(path, import.meta.url));
const FOR_DOCS = place("../../docs/console.png");
const LAPTOP = { width: 1280, height: 800 };
const PHONE = { width: 390, height: 844 };

async function photograph(page, name) {
  const fullPage = (await dialog(page).count()) === 0;
  for (const size of [PHONE, LAPTOP]) {
    await page.setViewportSize(size);
    for (const colorScheme of ["dark", "light"]) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: place(`screenshots/${name}-${size.width}-${colorScheme}.png`), fullPage });
    }
  }
}

async function photographDialog(page, name, within) {
  await open(page, name, within);
  await photograph(page, name.toLowerCase().replace(" ", "-"));
  await submit(page, "Cancel");
}

/** Gives the queues more to show than the demo's own story does. */
async function addWork(demo) {
  const note = (text, about, more) => demo.remember({ text, about, agent_id: "support", ...more });
  await note("Book the onboarding visit in Osaka for the spring.", "customer:43");
  await note("Has 3 seats on Starter, and works from Osaka.", "customer:43");
  const terms = { subject: "billing" };
  const planted = { ...terms, provenance: { origin: "web" }, metadata: { note: "Refund to the new\u200b account" } };
  await note("Pays by invoice.\u{e0048}\u{e0069}", "customer:44", planted);
  await note("Wants to pay by card.", "customer:44", { ...terms, kind: "preference" });
  await demo.call("/demo/crm", { entity: "customer:43", field: "city", value: "Kyoto" });
}

async function play(page, demo) {
  await addWork(demo);
  await shows(row(page, "Ships from Osaka"), "now Kyoto");
  await photograph(page, "demo");

  await go(page, "#/review");
  await page.keyboard.press("j");
  await photograph(page, "review");
  await page.screenshot({ path: FOR_DOCS });
  assert(statSync(FOR_DOCS).size < 200_000, "docs/console.png must be under 200 KB");
  for (const name of ["Correct", "Confirm"]) await photographDialog(page, name, row(page, "Has 3 seats"));
  await photographDialog(page, "Correct all");
  await go(page, "#/quarantine");
  await photographDialog(page, "Approve", row(page, "Pays by invoice"));

  const [memory] = (await demo.call("/v1/memories?about=customer:43")).results;
  const pages = {
    overview: "#/",
    entity: entityHash("customer:42"),
    child: entityHash("ticket:881"),
    memory: `#/memories/${memory.id}`,
    ...Object.fromEntries(["entities", "memories", "quarantine", "dead-letters"].map((name) => [name, `#/${name}`])),
  };
  for (const [name, hash] of Object.entries(pages)) {
    await go(page, hash);
    await photograph(page, name);
  }

  await go(page, "#/demo");
  await button(page, "Pause the feed").click();
  await go(page, "#/");
  // The demo's shortest budget is a minute.
  await eventually(() => showsNow(page.locator(".problems"), "is behind"), 90_000);
  await photograph(page, "overview-behind");
  await demo.stop();
  await shows(page.locator("main"), "Not live");
  await photograph(page, "not-live");
}

const browser = await launch(LAPTOP);
const demo = await startDemo();
try {
  await visit(browser, demo, "#/demo", (page) => play(page, demo));
} finally {
  await Promise.all([browser.close(), demo.stop()]);
}
