// What a reviewer does, checked against what the server then holds.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { button, card, counts, go, launch, link, passesAxe, row, shows, submit, visit } from "./browser.js";
import { eventually, startService } from "./servers.js";

let browser, service;
before(async () => {
  browser = await launch();
  service = await startService();
});
after(() => Promise.all([browser?.close(), service?.remove()]));

const quarantined = (text) => service.remember({ text, provenance: { origin: "web" } });
const onPlan = (id) => ({ entity: `account:${id}`, field: "plan" });

async function saveCorrection(page, text) {
  await page.getByLabel("Text", { exact: true }).fill(text);
  await submit(page, "Save correction");
  await shows(page.locator(".statement"), text);
}

test("the queue approves one memory and retracts another", async () => {
  const [good, bad] = [await quarantined("Likes blue."), await quarantined("Owes nothing.")];
  await visit(browser, service, "#/quarantine", async (page) => {
    await shows(row(page, "Likes blue."), /Held because .*web/);
    await button(row(page, "Likes blue."), "Approve").click();
    await page.getByLabel("Reason").fill("Checked by phone");
    await passesAxe(page);
    await submit(page, "Approve");
    await counts(row(page, "Likes blue."), 0);
    await button(row(page, "Owes nothing."), "Retract").click();
    await submit(page, "Retract");
    await shows(page.locator("main"), "Nothing is waiting");
    await go(page, `#/memories/${good}`);
    await shows(card(page, "History"), /Written by .* Approved by .* Checked by phone/);
  });
  assert.deepEqual([(await service.memory(good)).state, (await service.memory(bad)).state], ["active", "retracted"]);
});

test("a correction keeps what the memory had, and rests on the present values", async () => {
  await service.setAccount("a", "Growth");
  const premise = await service.remember({ text: "Has a contract." });
  const depends_on = [
    onPlan("a"),
    { entity: "account:a", relation: "orders", where: { status: "open" }, fields: ["total"] },
    { entity: "account:a", field: "balance", unless: { op: ">", value: 100 } },
    { memory: premise },
  ];
  const kept = {
    about: "account:a",
    user_id: "u1",
    kind: "inference",
    confidence: 0.6,
    pinned: true,
    metadata: { n: 1 },
  };
  const id = await service.remember({ text: "On Growth.", depends_on, provenance: { ref: "call:7" }, ...kept });
  service.sql("INSERT INTO orders VALUES (1, 'a', 'open', 5)");
  await service.setAccount("a", "Enterprise");

  await visit(browser, service, `#/memories/${id}`, async (page) => {
    await shows(page.locator(".statement"), "Stale", "was Growth, now Enterprise", "orders now changed");
    await shows(card(page, "What it rests on"), "Has a contract.", "unless > 100");
    await button(page, "Correct").click();
    await shows(page.getByRole("dialog"), "account:a · plan = Enterprise");
    await passesAxe(page);
    await page.getByLabel("Has a contract.").uncheck();
    await saveCorrection(page, "On Enterprise.");
    await shows(page.locator(".statement"), "Fresh");
    await link(card(page, "History"), "On Growth.").click();
    await shows(page.locator("main"), "This memory is superseded");
    await counts(button(page, "Correct"), 0);
  });
  const revision = await service.latest(id);
  assert.deepEqual({ ...revision, ...kept }, revision);
  assert.deepEqual(revision.provenance, { origin: "review", ref: "call:7" });
  assert.deepEqual(
    revision.depends_on.map((on) => on.field ?? on.relation),
    ["plan", "orders", "balance"],
  );
  assert.deepEqual([revision.depends_on[1].where, revision.depends_on[1].fields], [{ status: "open" }, ["total"]]);
});

test("a correction is stale if the source changes while it is typed", async () => {
  await service.setAccount("b", "Starter");
  const id = await service.remember({ text: "On a plan.", depends_on: [onPlan("b")] });
  await visit(browser, service, `#/memories/${id}`, async (page) => {
    await button(page, "Correct").click();
    await shows(page.getByRole("dialog"), "= Starter");
    await service.setAccount("b", "Growth");
    await page.getByLabel("Text", { exact: true }).fill("On Starter.");
    await submit(page, "Save correction");
    await shows(page.getByRole("dialog"), "Corrected, but it is stale", "was Starter, now Growth");
    await submit(page, "Close");
    await shows(page.locator(".statement"), "On Starter.", "Stale");
  });
});

test("a correction keeps a claim and an any-change pin, and drops a deleted entity", async () => {
  await service.setAccount("c", "Growth");
  await service.setAccount("d", "Growth");
  const { watermark, as_of } = (await service.call("/v1/knowledge/account/c")).fields.balance;
  const anyChange = { entity: "account:c", field: "balance", any_change: true, watermark, as_of };
  const claim = { field: "plan", value: "Growth" };
  const id = await service.remember({
    text: "Both grow.",
    about: "account:c",
    claim,
    depends_on: [anyChange, onPlan("d")],
  });
  service.sql("DELETE FROM accounts WHERE id = 'd'");
  await visit(browser, service, `#/memories/${id}`, async (page) => {
    await button(page, "Check the source").click();
    await shows(page.locator(".statement"), "Gone", "now deleted");
    await button(page, "Correct").click();
    await page.getByLabel("Text", { exact: true }).fill("One grows.");
    await submit(page, "Save correction");
    // Only a feed could show that the balance has not changed and changed back.
    await shows(page.getByRole("dialog"), "Corrected, but it is unverified");
  });
  const revision = await service.latest(id);
  assert.deepEqual([revision.claim, revision.changes], [claim, []]);
  assert.deepEqual(
    revision.depends_on.map((on) => on.any_change),
    [true, undefined],
  );
});

test("a refused correction shows the problem, and keeps what was typed", async () => {
  const id = await service.remember({ text: "First." });
  await visit(browser, service, `#/memories/${id}`, async (page) => {
    await button(page, "Correct").click();
    await page.getByLabel("Text", { exact: true }).fill("Mine.");
    await service.remember({ text: "Theirs.", supersedes: id });
    await submit(page, "Save correction");
    await shows(page.getByRole("dialog").getByRole("alert"), "A newer memory has replaced this one");
    assert.equal(await page.getByLabel("Text", { exact: true }).inputValue(), "Mine.");
  });
  assert.equal((await service.latest(id)).text, "Theirs.");
});

test("a correction whose answer is lost can be sent again, and is written once", async () => {
  const id = await service.remember({ text: "Once." });
  await visit(browser, service, `#/memories/${id}`, async (page) => {
    const loseAnswer = (route) => route.fetch().then(() => route.abort());
    await page.route("**/v1/memories", loseAnswer, { times: 1 });
    await button(page, "Correct").click();
    await page.getByLabel("Text", { exact: true }).fill("Only once.");
    await submit(page, "Save correction");
    await shows(page.getByRole("dialog").getByRole("alert"), "not answering");
    await saveCorrection(page, "Only once.");
  });
  assert.equal((await service.call(`/v1/memories/${id}/history`)).results.length, 2);
});

test("confirming a stale memory makes it fresh, and retracting it ends it", async () => {
  await service.setAccount("e", "Growth");
  const id = await service.remember({ text: "Pays us.", depends_on: [onPlan("e")] });
  await service.setAccount("e", "Enterprise");
  await visit(browser, service, `#/memories/${id}`, async (page) => {
    await shows(page.locator(".statement"), "Stale");
    await button(page, "Confirm").click();
    await submit(page, "Confirm");
    await shows(page.locator(".statement"), "Fresh");
    await button(page, "Retract").click();
    await submit(page, "Retract");
    await shows(page.locator("main"), "This memory is retracted");
  });
  assert.equal((await service.memory(id)).state, "retracted");
});

test("a review needs only the keyboard, and new rows do not move the focus", async () => {
  const id = await quarantined("Reach me by keyboard.");
  const focused = (page) => page.locator(":focus");
  const tabTo = (page, name) =>
    eventually(async () => {
      await page.keyboard.press("Tab");
      assert.deepEqual(await focused(page).allInnerTexts(), [name]);
    });
  await visit(browser, service, "", async (page) => {
    await shows(page.locator("h1"), "Overview");
    await page.keyboard.press("Tab");
    await shows(focused(page), "Skip to content");
    await tabTo(page, "Quarantine");
    await page.keyboard.press("Enter");
    await counts(page.locator("main:focus"), 1);
    await tabTo(page, "Approve");
    assert.equal(await page.evaluate("getComputedStyle(document.activeElement).outlineStyle"), "solid");

    const newcomer = await quarantined("A newcomer.");
    await counts(row(page, "A newcomer."), 1);
    await page.keyboard.press("Enter");
    await shows(page.getByRole("dialog"), "Reach me by keyboard.");
    await page.keyboard.press("Escape");
    await counts(page.getByRole("dialog"), 0);
    assert.equal((await service.memory(id)).state, "quarantined");

    await page.keyboard.press("Space");
    await page.getByRole("dialog").waitFor();
    await page.keyboard.type("Looks right");
    await page.keyboard.press("Enter");
    await shows(page.getByRole("status"), "Approved");
    await shows(focused(page), "A newcomer.");
    assert.equal((await service.memory(newcomer)).state, "quarantined");
  });
  assert.equal((await service.call(`/v1/memories/${id}/history`)).acts[0].note, "Looks right");
});

test("a long list comes in pages", async () => {
  const memories = Array.from({ length: 30 }, (_, n) => ({ text: `Note ${n}.`, user_id: "many" }));
  await service.call("/v1/memories/batch", { memories });
  await visit(browser, service, "#/memories?user_id=many", async (page) => {
    await counts(page.locator(".memories li"), 25);
    await link(page, "Next").click();
    await counts(page.locator(".memories li"), 5);
    await link(page, "Previous").click();
    await counts(link(page, "Note 29."), 1);
  });
});
