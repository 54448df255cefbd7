// Every page on the demo's data, and the demo's own controls.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { button, card, counts, go, launch, link, passesAxe, row, search, shows, visit } from "./browser.js";
import { eventually, startDemo } from "./servers.js";

let browser, demo;
before(async () => {
  browser = await launch();
  demo = await startDemo();
});
after(() => Promise.all([browser?.close(), demo?.stop()]));

async function everyPage() {
  const { results } = await demo.call("/v1/memories?about=customer:42");
  const items = ["#/entities/customer%3A42", `#/memories/${results[0].id}`];
  return ["#/", "#/review", "#/entities", "#/memories", "#/quarantine", "#/dead-letters", "#/demo", ...items];
}

async function editCrm(page, entity, field, value) {
  await page.getByRole("button", { name: `edit ${field} of ${entity}` }).click();
  await page.getByRole("dialog").getByLabel(field).fill(value);
  await button(page, "Save").click();
}

test("the overview charts lag and verdicts as they come", () =>
  visit(browser, demo, "", async (page) => {
    await page.getByRole("img", { name: /^Frontier lag of crm: [\d.]+ s/ }).waitFor();
    await page.getByRole("img", { name: /^Verdicts of crm: \d+ lookups, [1-9]\d* fresh/ }).waitFor();
    await eventually(async () => assert((await page.locator("rect.fresh").count()) >= 2));
    assert.match(await page.locator("path.line").getAttribute("d"), /^M[\d. ]+(L[\d. ]+)+h0$/);
    await shows(page.locator(".tiles"), "Stale memories 1", "In quarantine 1", "Dead letters 1");
    await shows(row(page, "customers"), /customer customers Reads [\d.]+ s/);
  }));

test("an entity leads to its stale memory, with was and now", () =>
  visit(browser, demo, "#/entities", async (page) => {
    await shows(card(page, "Named in recent memories"), "customer:42", "customer:43");
    await search(page, "acme robotics");
    await shows(row(card(page, "Fields"), "plan"), "plan Enterprise Fresh 10 min budget");
    await shows(card(page, "Tickets"), "ticket:881", "ticket:882");
    await card(page, "Memories").getByRole("link", { name: "On Growth" }).click();
    await shows(page.locator(".statement"), "Stale", "customer:42 · plan was Growth, now Enterprise");
    await shows(card(page, "What it rests on"), "customer:42 · plan Growth Enterprise “Growth”");
    await shows(card(page, "History"), "Written by");
    await page.goBack();
    await shows(page.locator("h1"), "customer:42");
  }));

test("memories can be searched and filtered, and the address keeps the filters", () =>
  visit(browser, demo, "#/memories", async (page) => {
    await shows(card(page, "Newest first"), "Ships from Osaka", "Prefers email");
    await page.getByLabel("Search").fill("shipping");
    await button(page, "Find").click();
    await page.reload();
    await shows(card(page, "Best matches"), "Ships from Osaka");
    await counts(page.locator(".memories li"), 1);
    await page.getByLabel("Search").fill("zebra");
    await button(page, "Find").click();
    await shows(page.locator("main"), "No memories match");
    await page.getByLabel("Search").clear();
    await page.getByLabel("State").selectOption("quarantined");
    await button(page, "Find").click();
    await shows(card(page, "Newest first"), "Quarantined", "40% discount");
  }));

test("the dead letter is listed with its error and place", () =>
  visit(browser, demo, "#/dead-letters", async (page) => {
    const [letter] = (await demo.call("/v1/feeds/crm/dead-letters")).results;
    await shows(card(page, "crm"), letter.error.slice(1), letter.topic, `Offset ${letter.offset}`);
  }));

test("every page passes axe in light and dark", () =>
  visit(browser, demo, "", async (page) => {
    for (const hash of await everyPage()) {
      await go(page, hash);
      await passesAxe(page);
    }
  }));

test("the colours follow the system's scheme", () =>
  visit(browser, demo, "", async (page) => {
    const red = async (colorScheme) => {
      await page.emulateMedia({ colorScheme });
      return Number(/\d+/.exec(await page.evaluate("getComputedStyle(document.body).backgroundColor")));
    };
    assert((await red("light")) > 200);
    assert((await red("dark")) < 50);
  }));

test("an edit makes the memory that mentions it stale, and undoing it lifts the flag", () =>
  visit(browser, demo, "", async (page) => {
    await link(page, "Sample CRM").click();
    const memory = row(page, "Ships from Osaka");
    await shows(memory, "Unsourced");
    await editCrm(page, "customer:43", "city", "Kyoto");
    await shows(memory, "Stale", "was Osaka, now Kyoto");
    await editCrm(page, "customer:43", "city", "Osaka");
    await shows(memory, "Unsourced");

    await editCrm(page, "customer:43", "seats", "many");
    await shows(page.getByRole("dialog").getByRole("alert"), "whole number");
    await page.getByRole("dialog").getByLabel("seats").fill("9007199254740993");
    await button(page, "Save").click();
    await shows(row(card(page, "The CRM"), "Birch Books"), "9007199254740993");
    assert.match(await demo.text("/demo"), /"seats":9007199254740993\b/);
  }));

test("a paused feed hides an edit, but nothing stays fresh", () =>
  visit(browser, demo, "#/demo", async (page) => {
    const memory = row(page, "Enterprise terms apply");
    await shows(row(card(page, "The CRM"), "Cobalt"), /Enterprise .* Fresh/);
    await button(page, "Pause the feed").click();
    await shows(page.locator(".feed"), /Paused, \d+ events? waiting/);
    await editCrm(page, "customer:44", "plan", "Starter");
    await shows(row(card(page, "The CRM"), "Cobalt"), /Starter .* Unverified holds Enterprise/);
    await shows(memory, "Unsourced");
    await counts(page.locator(".verdict.fresh"), 0);
    await page.locator("rect.unverified").first().waitFor();

    // Under its own budget the same value is still fresh, and both pages say which budget they use.
    await shows(page.locator(".feed"), "3 s budget");
    await link(page, "customer:44").first().click();
    await shows(row(card(page, "Fields"), "city"), "Fresh 10 min budget");
    await page.goBack();

    await button(page, "Resume the feed").click();
    await shows(memory, "Stale", "was Enterprise, now Starter");
    await shows(row(page, "Ships from Osaka"), "Unsourced");
    await shows(row(card(page, "The CRM"), "Birch Books"), /Osaka .* Fresh/);
  }));

test("the memory that an edit makes stale is in view at 1280 by 800", () =>
  visit(browser, demo, "#/demo", async (page) => {
    await page.setViewportSize({ width: 1280, height: 800 });
    await editCrm(page, "customer:43", "city", "Nara");
    await shows(row(page, "Ships from Osaka"), "now Nara");
    assert.equal(await page.evaluate("scrollY"), 0);
    for (const memory of await page.locator(".memories li").all()) {
      const { y, height } = await memory.boundingBox();
      assert(y + height <= 800, `below the fold: ${await memory.innerText()}`);
    }
  }));

test("a value that changes by itself says so, and an edit of it is not overwritten", () =>
  visit(browser, demo, "#/demo", async (page) => {
    const acme = row(card(page, "The CRM"), "Acme");
    await counts(acme.getByTitle("The demo changes this by itself"), 1);
    await editCrm(page, "customer:42", "seats", "7");
    await counts(acme.getByTitle("The demo changes this by itself"), 0);

    // Each of the demo's own rounds would set the seats before a ticket's status.
    const statuses = async () => (await demo.call("/demo")).rows.map(({ values }) => values.status).join();
    const before = await statuses();
    await eventually(async () => assert.notEqual(await statuses(), before), 90_000);
    const { rows } = await demo.call("/demo");
    assert.equal(rows.find(({ entity }) => entity === "customer:42").values.seats, 7);
  }));
