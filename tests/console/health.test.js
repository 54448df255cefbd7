// What the overview and the dead letters tell an operator. pipeline/ does the same against real servers.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { card, counts, entityHash, go, lacks, launch, link, passesAxe, row, shows, visit } from "./browser.js";
import { eventually, startService } from "./servers.js";

const fedSource = (name) => `
[sources.${name}]
format = "debezium"
heartbeat_table = "public.heartbeat"

[entities.${name}_item]
source = "${name}"
table = "public.items"
key = "id"
expose = "all"
volatility = "transient"
`;

let browser, service;
before(async () => {
  browser = await launch();
  service = await startService({ config: ["lively", "stalled"].map(fedSource).join("") });
});
after(() => Promise.all([browser?.close(), service?.remove()]));

const problem = (page, title) => card(page, title);
const beat = (source) => service.pushRow(source, "heartbeat", { id: 1 });

/** Sends the source's heartbeats until the function that it gives is called. */
function keepBeating(source) {
  let sending = Promise.resolve();
  const timer = setInterval(() => (sending = sending.then(() => beat(source))), 300);
  return () => {
    clearInterval(timer);
    return sending;
  };
}

test("a feed that stalls or never starts leads the overview, beside one that is well", async (context) => {
  context.after(keepBeating("lively"));
  const stall = keepBeating("stalled");
  context.after(stall);
  await visit(browser, service, "", async (page) => {
    await shows(card(page, "stalled"), "Healthy");
    await stall();
    await shows(problem(page, "The feed of stalled is behind"), /Cause The feed is \d+ s behind/, /What to do Check/);
    await shows(problem(page, "The feed of shop is behind"), "no frontier", /What to do Set sources\.shop\.heartbeat/);
    await shows(card(page, "lively"), "Healthy");
    await counts(link(page, "2 sources in trouble"), 1);
    await lacks(page.locator("main"), /Longest lag|sources are healthy/);
    await passesAxe(page);

    context.after(keepBeating("stalled"));
    await counts(problem(page, "The feed of stalled is behind"), 0);
  });
});

test("reads that keep failing lead the overview, until they work again", async () => {
  const lookUp = () => service.call("/v1/knowledge/account/a?max_age=0s");
  const failure = (page) => problem(page, "The source shop is failing");
  const lookUpUntil = (page, expected) =>
    eventually(async () => {
      await lookUp();
      assert.equal(await failure(page).count(), expected);
    });
  await visit(browser, service, "", async (page) => {
    service.sql("ALTER TABLE accounts RENAME TO away");
    await lookUpUntil(page, 1);
    await shows(
      page.locator(".problem").first(),
      "The source shop is failing",
      /Reads of .* keep failing/,
      "What to do",
    );
    service.sql("ALTER TABLE away RENAME TO accounts");
    await lookUpUntil(page, 0);
  });
});

test("a cut-off record says how to recover its feed values, and that way works", async (context) => {
  context.after(keepBeating("lively"));
  await service.pushRow("lively", "items", { id: 1, colour: "red" });
  await service.pushRecord('{"op":"u","after":{"id":1,"col', { source: "lively", table: "items", key: { id: 1 } });
  await service.pushRecord('{"op":"u","aft', { source: "lively", table: "items" });
  await service.pushRecord('{"op":"u","aft');
  await visit(browser, service, "#/dead-letters?source=lively", async (page) => {
    await shows(
      row(page, "Offset 1"),
      "lively_item:1 stale",
      "To recover:",
      "Update that row",
      "driftline resync lively",
    );
    await shows(row(page, "Offset 2"), "To recover them all, have the connector take a full snapshot");
    await link(page, "shop").click();
    await shows(card(page, "shop"), "To recover: Nothing is needed");

    await go(page, entityHash("lively_item:1"));
    await shows(row(card(page, "Fields"), "colour"), "Stale");
    await service.pushRow("lively", "items", { id: 1, colour: "blue" });
    await shows(row(card(page, "Fields"), "colour"), /blue .*Fresh/);
  });
});
