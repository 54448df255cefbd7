// The review queue: finding the stale memories among many, and working through them.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { button, card, counts, dialog, go, launch, link, open, passesAxe, row } from "./browser.js";
import { shows, showsNow, submit, visit } from "./browser.js";
import { DEADLINE_MS, eventually, startService } from "./servers.js";

let browser, service;
before(async () => {
  browser = await launch();
  service = await startService();
});
after(() => Promise.all([browser?.close(), service?.remove()]));

const rows = (page) => page.locator(".queue > li");
const focused = (page) => page.locator(":focus");
const queueOf = (account) => `#/review?about=account:${account}`;
const numbered = (length, make) => Array.from({ length }, (_, n) => make(n));

/** Memories that state the account's plan, which then changes. */
async function staleMemories(account, texts) {
  await service.setAccount(account, "Growth");
  const ids = await service.rememberAll(texts.map((text) => ({ text, about: `account:${account}` })));
  await service.setAccount(account, "Enterprise");
  await eventually(async () => {
    const { total } = await service.call(`/v1/memories?freshness=stale&about=account:${account}`);
    assert.equal(total, texts.length);
  });
  return ids;
}

test("11 stale memories among 400 are counted and listed, with their mentions marked", async () => {
  await staleMemories(
    "few",
    numbered(11, (n) => `On Growth, says note ${n}.`),
  );
  await service.rememberAll(numbered(389, (n) => ({ text: `Ordinary note ${n}.`, user_id: "u1" })));
  await visit(browser, service, "#/memories", async (page) => {
    await link(page, "Review 11 stale memories").click();
    await counts(card(page, "11 stale memories").locator("li"), 11);
    await shows(rows(page).first(), "On Growth, says note 10.", "account:few · plan was Growth, now Enterprise");
    assert.deepEqual(await rows(page).first().locator("mark.changed").allInnerTexts(), ["Growth"]);
    await passesAxe(page);

    await page.getByLabel("User").fill("u1");
    await button(page, "Find").click();
    await shows(card(page, "0 stale memories"), "No stale memory matches");
  });
});

test("pasted ids are trimmed", async () => {
  const [id] = await staleMemories("pasted", ["On Growth, and pasted."]);
  await visit(browser, service, "#/review", async (page) => {
    await page.getByLabel("About").fill("  account:pasted ");
    await button(page, "Find").click();
    await shows(card(page, "1 stale memory"), "and pasted");

    await go(page, "#/memories");
    await page.getByLabel("User").fill(" u1 ");
    await button(page, "Find").click();
    await eventually(() => assert.match(page.url(), /user_id=u1&/));
    await page.getByLabel("Search").fill(` ${id} `);
    await button(page, "Find").click();
    await shows(page.locator(".statement"), "and pasted");
  });
});

test("the queue comes in pages, and Back returns to the same page, height and row", async () => {
  await staleMemories(
    "paged",
    numbered(55, (n) => `On Growth, page note ${n}.`),
  );
  await visit(browser, service, queueOf("paged"), async (page) => {
    await counts(card(page, "55 stale memories").locator("li"), 25);
    await link(page, "Next").click();
    const memory = link(page, "On Growth, page note 8.");
    await memory.scrollIntoViewIfNeeded();
    const height = await page.evaluate("scrollY");
    assert(height > 500);
    await memory.click();
    await shows(page.locator(".statement"), "page note 8.");

    await page.goBack();
    await shows(page.locator(".pager"), "Page 2");
    await shows(focused(page), /^On Growth, page note 8\.$/);
    assert.equal(await page.evaluate("scrollY"), height);
    await link(page, "Next").click();
    await counts(rows(page), 5);
    await link(page, "Previous").click();
    await counts(memory, 1);
  });
});

test("the keyboard alone corrects, confirms and retracts, and the focus moves on", async () => {
  const texts = ["Left for Growth.", "Thinks of Growth.", "Once chose Growth.", "Pays for Growth."];
  const [left, retracted, confirmed, corrected] = await staleMemories("keys", texts);
  await visit(browser, service, queueOf("keys"), async (page) => {
    const press = async (key, expected) => {
      await page.keyboard.press(key);
      await shows(dialog(page), expected);
    };
    await counts(rows(page), 4);
    for (const key of ["j", "j", "k"]) await page.keyboard.press(key);
    await shows(focused(page), "Pays for Growth.");

    await press("e", "Filled in: “Enterprise”");
    assert.equal(await focused(page).inputValue(), "Pays for Enterprise.");
    await page.keyboard.press("Control+Enter");
    await shows(page.locator(".queue :focus"), "Once chose Growth.");

    await press("c", "Confirm this memory?");
    await page.keyboard.press("Enter");
    await shows(page.locator(".queue :focus"), "Thinks of Growth.");

    await press("x", "Retract this memory?");
    await page.keyboard.type("jack exec");
    await page.keyboard.press("Enter");
    await shows(page.locator(".queue :focus"), "Left for Growth.");
    await counts(card(page, "1 stale memory"), 1);
  });
  assert.equal((await service.latest(corrected)).text, "Pays for Enterprise.");
  assert.equal((await service.memory(confirmed)).freshness, "unsourced");
  assert.equal((await service.call(`/v1/memories/${retracted}/history`)).acts[0].note, "jack exec");
  assert.equal((await service.memory(left)).freshness, "stale");
});

test("one change's memories are corrected together, across pages, but for those left out", async () => {
  const ids = await staleMemories(
    "bulk",
    numbered(27, (n) => `On Growth, bulk note ${n}.`),
  );
  await visit(browser, service, queueOf("bulk"), async (page) => {
    await shows(page.locator(".causes"), "27 memories account:bulk · plan now Enterprise");
    await open(page, "Correct all");
    await dialog(page).getByLabel("bulk note 0.").uncheck();
    await dialog(page).getByLabel("bulk note 1.").uncheck();
    // Typing ticks it again.
    await row(dialog(page), "bulk note 1.").getByLabel("Corrected text").fill("Edited by hand.");
    await passesAxe(page);
    await submit(page, "Correct those ticked");
    await eventually(() => showsNow(page.getByRole("status"), "Corrected 26 memories."), 4 * DEADLINE_MS);
    await shows(card(page, "1 stale memory"), "bulk note 0.");
  });
  assert.equal((await service.latest(ids[1])).text, "Edited by hand.");
  const revision = await service.latest(ids[2]);
  assert.equal(revision.text, "On Enterprise, bulk note 2.");
  assert.equal(revision.mentions[0].observed, "Enterprise");
});

test("a bulk act names the memories that it could not change", async () => {
  const [taken, confirmed] = await staleMemories("partly", ["Began on Growth.", "Liked Growth."]);
  await visit(browser, service, queueOf("partly"), async (page) => {
    await open(page, "Confirm all");
    await service.call(`/v1/memories/${taken}/retract`, {});
    await submit(page, "Confirm those ticked");
    await shows(dialog(page), "Confirmed 1 of 2 memories", /Began on Growth\.” Not saved\. .*no longer in use/);
  });
  assert.equal((await service.memory(confirmed)).freshness, "unsourced");
});

test("a bulk act pins no value that it did not show, and a bulk retraction empties the queue", async () => {
  const ids = await staleMemories("moved", ["Tried Growth.", "Bought Growth."]);
  await visit(browser, service, queueOf("moved"), async (page) => {
    for (const [verb, plan] of Object.entries({ Confirm: "Scale", Correct: "Starter" })) {
      await open(page, `${verb} all`);
      service.sql("UPDATE accounts SET plan = ? WHERE id = 'moved'", plan);
      await submit(page, `${verb} those ticked`);
      await shows(dialog(page), `${verb}ed 0 of 2 memories`, "This changed while you were looking");
      await submit(page, "Close");
    }
    await open(page, "Retract all");
    await submit(page, "Retract those ticked");
    await counts(card(page, "0 stale memories"), 1);
  });
  for (const id of ids) assert.equal((await service.memory(id)).state, "retracted");
});

test("a row says which other fields have changed since", async () => {
  await staleMemories("since", ["Stays on Growth."]);
  await service.setAccount("since", "Enterprise", "77");
  await visit(browser, service, queueOf("since"), (page) =>
    shows(rows(page), "Other fields of account:since that have changed since: balance"),
  );
});
