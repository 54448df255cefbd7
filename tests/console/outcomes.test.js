// Each dialog shows what its act will pin or replace, and reports what really came of it.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { card, counts, dialog, entityHash, go, lacks, launch, open, row, shows, submit, visit } from "./browser.js";
import { eventually, startService } from "./servers.js";

let browser, service;
before(async () => {
  browser = await launch();
  service = await startService();
});
after(() => Promise.all([browser?.close(), service?.remove()]));

const onPlan = (id) => ({ entity: `account:${id}`, field: "plan" });
const onMemory = (id, use) => visit(browser, service, `#/memories/${id}`, use);
const textBox = (page) => page.getByLabel("Text", { exact: true });
const alert = (page) => dialog(page).getByRole("alert");
const setPlanQuietly = (id, plan) => service.sql("UPDATE accounts SET plan = ? WHERE id = ?", plan, id);
const held = (memory) => service.remember({ ...memory, provenance: { origin: "web" } });

test("a confirmation pins only what it showed, and the history keeps what the agent saw", async () => {
  await service.setAccount("a", "Growth");
  const id = await service.remember({ text: "Pays us.", depends_on: [onPlan("a")] });
  await service.setAccount("a", "Enterprise");
  await onMemory(id, async (page) => {
    await open(page, "Confirm");
    await shows(dialog(page), "It will be pinned to these values account:a · plan was Growth, now Enterprise");
    setPlanQuietly("a", "Scale");
    await submit(page, "Confirm");
    await shows(alert(page), "This changed while you were looking", "Nothing was saved");
    await shows(dialog(page), "was Growth, now Scale");
    await lacks(dialog(page), /not_as_shown|M12|observed/);
    assert.equal((await service.memory(id)).depends_on[0].observed, "Growth");

    await submit(page, "Confirm");
    await shows(page.getByRole("status"), "Confirmed. It is fresh.");
    await shows(card(page, "History"), /Confirmed by .* was Growth, now Scale/);
  });
});

test("a text that states a deleted row's value is neither confirmed unawares nor saved unchanged", async () => {
  await service.setAccount("gone", "Growth");
  const stated = await service.remember({ text: "Is on Growth.", about: "account:gone" });
  const declared = await service.remember({ text: "Has Growth.", depends_on: [onPlan("gone")] });
  service.sql("DELETE FROM accounts WHERE id = ?", "gone");
  await onMemory(stated, async (page) => {
    await open(page, "Confirm");
    await shows(dialog(page), "which has been deleted. Confirming drops that warning");
  });
  await onMemory(declared, async (page) => {
    await open(page, "Correct");
    await submit(page, "Save correction");
    await shows(alert(page), "The text still states the old value");
  });
});

test("an overturned memory is not reported as mended by a confirmation, and a correction drops the condition", async () => {
  await service.setAccount("b", "Growth");
  const id = await service.remember({ text: "Owes little.", about: "account:b", overturned_when: "balance > 100" });
  await service.setAccount("b", "Growth", "500");
  await onMemory(id, async (page) => {
    await open(page, "Confirm");
    await shows(dialog(page), "Confirming will not make it fresh", "overturned while account:b · balance > 100");
    await submit(page, "Confirm");
    await shows(dialog(page), "Confirmed, but it is stale", "Agents are told that it is stale");
    await submit(page, "Close");

    await open(page, "Correct");
    assert.equal(await page.getByLabel("which it is now").isChecked(), false);
    await textBox(page).fill("Owes a lot.");
    await submit(page, "Save correction");
    await shows(page.locator(".statement"), "Owes a lot.", "Unsourced");
  });
});

test("an expired memory says that confirming it drops the expiry, and then it is not stale", async () => {
  const id = await service.remember({ text: "Is away.", expires_at: new Date(Date.now() + 2000).toISOString() });
  await eventually(async () => assert.equal((await service.memory(id)).freshness, "stale"));
  await service.call("/v1/memories/consolidate", {});
  await onMemory(id, async (page) => {
    await shows(page.locator("main"), "This memory is expired");
    await open(page, "Confirm");
    await shows(dialog(page), "brings it back with no expiry");
    await submit(page, "Confirm");
    await shows(page.getByRole("status"), /^Confirmed\./);
  });
  const { state, freshness, expires_at } = await service.memory(id);
  assert.deepEqual([state, freshness, expires_at], ["active", "unsourced", undefined]);
});

test("a memory that rests on a stale one says so before and after each act", async () => {
  await service.setAccount("c", "Growth");
  const premise = await service.remember({ text: "Is a small account.", depends_on: [onPlan("c")] });
  const id = await service.remember({ text: "Needs no manager.", depends_on: [{ memory: premise }] });
  await service.setAccount("c", "Enterprise");
  await onMemory(id, async (page) => {
    await open(page, "Confirm");
    await shows(dialog(page), "It rests on “Is a small account.”, which is stale");
    await lacks(dialog(page), /will be pinned/);
    await submit(page, "Confirm");
    await shows(dialog(page), "Confirmed, but it is stale", "was Growth, now Enterprise");
    await submit(page, "Close");

    await open(page, "Correct");
    await shows(dialog(page), "will keep this one stale");
    await textBox(page).fill("Needs a manager.");
    await submit(page, "Save correction");
    await shows(dialog(page), "Corrected, but it is stale");
  });
});

test("a typed confidence that does not hold is reported", async () => {
  const premise = await service.remember({ text: "May expand.", confidence: 0.4 });
  const id = await service.remember({ text: "May hire.", depends_on: [{ memory: premise }] });
  await onMemory(id, async (page) => {
    await open(page, "Correct");
    await textBox(page).fill("Will hire.");
    await page.getByLabel("Confidence").fill("95");
    await submit(page, "Save correction");
    await shows(dialog(page), "Its confidence is 40%, not the 95% that you gave");
  });
});

test("a correction that drops its only dependency stays in that entity's lookup", async () => {
  await service.setAccount("d", "Growth");
  const id = await service.remember({ text: "Is friendly.", depends_on: [onPlan("d")] });
  await onMemory(id, async (page) => {
    await open(page, "Correct");
    await page.getByLabel("account:d · plan").uncheck();
    await submit(page, "Save correction");
    await shows(page.getByRole("status"), "Corrected.");
    await go(page, entityHash("account:d"));
    await shows(card(page, "Memories"), "Is friendly.");
  });
  const { memories } = await service.call("/v1/knowledge/account/d");
  assert.deepEqual(
    memories.map(({ text, depends_on }) => [text, depends_on]),
    [["Is friendly.", []]],
  );
});

for (const [fate, lose, texts] of [
  ["answer", (route) => route.fetch().then(() => route.abort()), ["Before.", "With a tpyo.", "With no typo."]],
  ["request", (route) => route.abort(), ["Before.", "With no typo."]],
]) {
  test(`a typo can be mended after a correction's ${fate} is lost`, async () => {
    const id = await service.remember({ text: "Before.", user_id: fate });
    await onMemory(id, async (page) => {
      await page.route("**/v1/memories", lose, { times: 1 });
      await open(page, "Correct");
      await textBox(page).fill("With a tpyo.");
      await submit(page, "Save correction");
      await shows(alert(page), "not answering");
      await textBox(page).fill("With no typo.");
      await submit(page, "Save correction");
      await shows(page.locator(".statement"), "With no typo.");
    });
    const { results } = await service.call(`/v1/memories/${id}/history`);
    assert.deepEqual(
      results.map(({ text }) => text),
      texts,
    );
    assert.equal(results.at(-1).state, "active");
  });
}

test("a correction is not saved if a value that was filled in moves while it is typed", async () => {
  await service.setAccount("e", "Growth");
  const id = await service.remember({ text: "Is on Growth.", about: "account:e" });
  await service.setAccount("e", "Enterprise");
  await onMemory(id, async (page) => {
    await open(page, "Correct");
    assert.equal(await textBox(page).inputValue(), "Is on Enterprise.");
    setPlanQuietly("e", "Scale");
    await submit(page, "Save correction");
    await shows(dialog(page), "This changed while you were looking", "was Growth, now Scale");
    assert.equal((await service.memory(id)).state, "active");
    await textBox(page).fill("Is on Scale.");
    await submit(page, "Save correction");
    await shows(page.locator(".statement"), "Is on Scale.");
  });
  assert.equal((await service.latest(id)).mentions[0].observed, "Scale");
});

test("words that cannot be filled in are named, and the text cannot be saved with them", async () => {
  await service.setAccount("f", "Growth", "25");
  const id = await service.remember({ text: "Has a balance of twenty-five.", about: "account:f" });
  await service.setAccount("f", "Growth", "40");
  await onMemory(id, async (page) => {
    await open(page, "Correct");
    await shows(dialog(page), "Reword “twenty-five” yourself", "was 25, now 40");
    await submit(page, "Save correction");
    await shows(alert(page), "The text still states the old value");
  });
  assert.equal((await service.memory(id)).state, "active");
});

test("an approval shows the newer preference that it would replace", async () => {
  const slot = { subject: "channel", user_id: "u1" };
  const id = await held({ ...slot, text: "Wants calls." });
  const own = await service.remember({ ...slot, text: "Wants email only.", kind: "preference" });
  await visit(browser, service, "#/quarantine", async (page) => {
    await open(page, "Approve", row(page, "Wants calls."));
    await shows(dialog(page), "replaces this memory Wants email only.", "newer than the held one", "a user's own word");
    await submit(page, "Approve");
    await shows(page.getByRole("status"), "Approved in place of the other");
  });
  assert.equal((await service.memory(id)).state, "active");
  assert.notEqual((await service.memory(own)).state, "active");
});

test("an approval follows its target's revisions, and replaces none that it did not show", async () => {
  const first = await service.remember({ text: "Version one." });
  const id = await held({ text: "Planted version.", supersedes: first });
  const second = await service.remember({ text: "Version two.", supersedes: first });
  await onMemory(id, async (page) => {
    await open(page, "Approve");
    await shows(dialog(page), "replaces this memory Version two.");
    const third = await service.remember({ text: "Version three.", supersedes: second });
    await submit(page, "Approve");
    await shows(dialog(page), "This changed while you were looking", "replaces this memory Version three.");
    assert.equal((await service.memory(third)).state, "active");

    await submit(page, "Approve");
    await counts(dialog(page), 0);
    assert.notEqual((await service.memory(third)).state, "active");
  });
  assert.equal((await service.memory(id)).state, "active");
});
