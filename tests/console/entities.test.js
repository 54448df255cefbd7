// Finding an entity, and what its page says of its fields, its relatives and its memories.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { button, card, counts, entityHash, go, lacks, launch, link, passesAxe, row } from "./browser.js";
import { search, shows, visit } from "./browser.js";
import { startService } from "./servers.js";

let browser, service;
before(async () => {
  browser = await launch();
  service = await startService();
  await service.setAccount("ana", "Growth", "12");
  await service.setAccount("big", "Scale");
  await service.setAccount("7", "Starter");
  service.sql(`
    WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 35)
    INSERT INTO orders SELECT id, 'big', iif(id = 35, 'lost', 'open'), id * 100 FROM n`);
});
after(() => Promise.all([browser?.close(), service?.remove()]));

const title = (page) => page.locator("h1");

/** Runs `use` while the table cannot be read. */
async function withoutTable(table, use) {
  service.sql(`ALTER TABLE ${table} RENAME TO away`);
  try {
    await use();
  } finally {
    service.sql(`ALTER TABLE away RENAME TO ${table}`);
  }
}

test("one box takes an email, an id, a type with an id, and any other find_by value", async () => {
  const memory = await service.remember({ text: "Found by its id." });
  const searches = {
    " ANA@example.com ": "account:ana",
    " 1 ": "order:1",
    "order:2": "order:2",
    " Account: ana ": "account:ana",
    "Growth, 12": "account:ana",
    lost: "order:35",
    3400: "order:34",
    [memory]: "Memory",
  };
  await visit(browser, service, "", async (page) => {
    for (const [text, found] of Object.entries(searches)) {
      await search(page, text);
      await shows(title(page), new RegExp(`^${found}$`));
    }
    await page.goBack();
    await shows(title(page), "Entities");
  });
});

test("several matches are listed with their main fields, and none is said plainly", () =>
  visit(browser, service, "", async (page) => {
    await search(page, "7");
    await shows(card(page, "Account by id"), "account:7", "7@example.com", "Starter", "Fresh");
    await shows(card(page, "Order by id"), "order:7 open 700 Fresh");
    await passesAxe(page);
    await search(page, "open");
    await shows(card(page, "Order by status"), "The first 25; there are more");
    await search(page, "nobody@example.com");
    await shows(page.locator("main"), "Nothing matches", "account by email");
    await counts(page.locator("main .notice"), 0);
  }));

test("35 children come in pages with their main fields, and lead back to their parent", () =>
  visit(browser, service, entityHash("account:big"), async (page) => {
    const orders = card(page, "Orders");
    await shows(orders, "35 records", "order:1 open 100 Fresh");
    await counts(orders.locator("tbody tr"), 20);
    const firstPage = await orders.locator("tbody th").allInnerTexts();
    await button(orders, "Next").click();
    await counts(orders.locator("tbody tr"), 15);
    const secondPage = await orders.locator("tbody th").allInnerTexts();
    assert.equal(new Set([...firstPage, ...secondPage]).size, 35);

    await link(orders, "order:35").click();
    await shows(page.locator(".parents"), "Belongs to account:big");
    await page.goBack();
    await shows(orders, "Page 2", "order:35 lost");
    await link(orders, "order:35").click();
    await link(page.locator(".parents"), "account:big").click();
    await shows(title(page), "account:big");
  }));

test("each verdict shows its budget", async () => {
  const depends_on = ["plan", "balance"].map((field) => ({ entity: "account:ana", field }));
  const id = await service.remember({ text: "Has budgets.", depends_on });
  await visit(browser, service, entityHash("account:ana"), async (page) => {
    await shows(row(card(page, "Fields"), "plan"), "Fresh 10 min budget");
    await shows(row(card(page, "Fields"), "balance"), "Fresh 1 min budget");
    await shows(card(page, "Orders"), "Fresh 1 min budget", "There are none");
    await go(page, `#/memories/${id}`);
    await shows(page.locator(".statement"), "Fresh 1 min budget");
    await shows(row(card(page, "What it rests on"), "plan"), "10 min");
  });
});

test("21 memories are all in reach, and none is denied", async () => {
  await service.setAccount("noted", "Growth");
  const about = "account:noted";
  await service.remember({ text: "The oldest note.", about });
  const pinned = { about, depends_on: [{ entity: about, field: "plan" }] };
  await service.rememberAll(Array.from({ length: 20 }, (_, n) => ({ ...pinned, text: `Pinned note ${n}.` })));
  await service.remember({ text: "Order 35 is lost.", about: "account:big" });
  await visit(browser, service, entityHash(about), async (page) => {
    const memories = card(page, "Memories");
    await shows(memories, "Pinned note 19.");
    await lacks(memories, /none|No memory/);
    await button(memories, "Next").click();
    await shows(memories, "Page 2", "Pinned note 0.");
    await button(memories, "Next").click();
    await shows(memories, "Page 3", "The oldest note.");
    await button(memories, "Resting on it (10+)").click();
    await shows(memories, "Page 1", "Pinned note 19.");

    await go(page, entityHash("order:35"));
    await shows(memories, "Mentioning it (1)", "Order 35 is lost.");
  });
});

test("a failed read is shown until the source is back, and then goes by itself", async () => {
  await service.setAccount("flaky", "Growth");
  await visit(browser, service, "", async (page) => {
    await withoutTable("accounts", async () => {
      await go(page, entityHash("account:flaky"));
      await shows(card(page, "Fields"), "The source could not be read");
    });
    await shows(card(page, "Fields"), "plan Growth Fresh");
    await lacks(card(page, "Fields"), /could not be read/);
  });
});

test("a relation that cannot be read blames the read, and recovers", async () => {
  await service.setAccount("parent", "Growth");
  service.sql("INSERT INTO orders VALUES (90, 'parent', 'new', 1)");
  await visit(browser, service, "", async (page) => {
    await withoutTable("orders", async () => {
      await go(page, entityHash("account:parent"));
      await shows(card(page, "Orders"), "The source could not be read", "None are known");
      await page.waitForResponse(/\/orders\?on_stale=flag/);
      await shows(card(page, "Orders"), "The source could not be read");
      await lacks(card(page, "Orders"), /feed|There are none/);
    });
    await shows(card(page, "Orders"), "order:90 new");
    await lacks(card(page, "Orders"), /could not be read/);
  });
});

test("a search that could not be made is not reported as no match", () =>
  visit(browser, service, "", (page) =>
    withoutTable("accounts", async () => {
      await search(page, "big@example.com");
      await shows(page.locator("main"), "Could not check account by email", "No match among what could be checked");
    }),
  ));
