// Keys, problems, empty pages, and a server that goes away.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, get } from "node:http";
import { after, before, test } from "node:test";
import { button, card, counts, go, launch, link, passesAxe, shows, visit } from "./browser.js";
import { startService } from "./servers.js";

let browser;
before(async () => {
  browser = await launch();
});
after(() => browser?.close());

async function serviceFor(context, options) {
  const service = await startService(options);
  context.after(() => service.remove());
  return service;
}

async function enterKey(page, key) {
  await page.getByLabel("API key").fill(key);
  await page.keyboard.press("Enter");
}

test("a server with nothing in it says so on every page, and has no demo", async (context) => {
  const service = await serviceFor(context, { withShop: false });
  const pages = {
    "#/": "No sources",
    "#/entities": "No entity types are configured",
    "#/memories": "No memories yet",
    "#/quarantine": "Nothing is waiting",
    "#/dead-letters": "No source has a feed",
    "#/demo": "No such page",
    "#/memories/%E0": "No such page",
    "#/memories/nonsense": "There is no such memory",
    "#/review": "Nothing to review",
    "#/memories?q=x&state=all": "one state at a time",
  };
  await visit(browser, service, "", async (page) => {
    for (const [hash, text] of Object.entries(pages)) {
      await go(page, hash);
      await shows(page.locator("main"), text);
    }
    await counts(link(page, "Sample CRM"), 0);
    await passesAxe(page);
  });
});

test("a key is asked for, checked, kept for the tab, and dropped when it is revoked", async (context) => {
  const service = await serviceFor(context);
  await service.remember({ text: "Held.", provenance: { origin: "web" } });
  const reader = service.keys("create", "--name", "viewer", "--scopes", "read");
  const admin = service.keys("create", "--name", "lead", "--scopes", "admin");
  await visit(browser, service, "#/quarantine", async (page) => {
    await enterKey(page, "wrong");
    await shows(page.getByRole("alert"), "This key is not known");
    await passesAxe(page);
    await enterKey(page, "clé à moi");
    await shows(page.getByRole("alert"), "no spaces");

    await enterKey(page, reader);
    await shows(page.locator("main"), "Held.", "This key cannot change memories");
    await counts(button(page, "Approve"), 0);
    await page.reload();
    await go(page, "#/dead-letters");
    await shows(page.getByRole("alert"), "This key may not do that", "needs the scope admin");
    assert.equal(await page.evaluate("localStorage.length + document.cookie.length"), 0);

    await button(page, "Forget key").click();
    await enterKey(page, admin);
    await shows(page.locator("main"), "No dead letters");
    await go(page, "#/quarantine");
    await counts(button(page, "Approve"), 1);

    service.keys("revoke", admin);
    await shows(page.locator("main"), "Enter an API key", "revoked");
    await counts(page.getByText("Held."), 0);
    assert.equal(await page.evaluate("sessionStorage.length"), 0);
  });
});

test("verdicts stop looking live when the server stops or hangs, until it is back", async (context) => {
  const service = await serviceFor(context);
  await service.setAccount("a", "Growth");
  await visit(browser, service, "#/entities/account%3Aa", async (page) => {
    const badge = card(page, "Fields").locator(".verdict").first();
    const isLive = async () => {
      await shows(badge, /^Fresh$/);
      await shows(page.locator("#connection"), /^Live/);
      await counts(page.getByRole("alert"), 0);
    };
    const isNotLive = async () => {
      await shows(badge, /^Was fresh$/);
      await shows(page.getByRole("alert"), "Not live", "This is how things stood at");
      await shows(page.locator("#connection"), /^Not live/);
    };

    await isLive();
    service.process.kill("SIGSTOP");
    await isNotLive();
    service.process.kill("SIGCONT");
    await isLive();

    await service.stop();
    await isNotLive();
    await passesAxe(page);
    await link(page, "Overview").click();
    await shows(page.getByRole("alert"), "Not live");
    await link(page, "Memories").click();
    await shows(page.getByRole("alert"), "Driftline is not answering");
    await service.start();
    await shows(page.locator("main"), "No memories yet");
  });
});

test("an open page shows a change without reading the source, and drops what is erased", async (context) => {
  const service = await serviceFor(context);
  await service.setAccount("a", "Growth");
  const id = await service.remember({ text: "Private.", depends_on: [{ entity: "account:a", field: "plan" }] });
  await visit(browser, service, "#/entities/account%3Aa", async (page) => {
    await shows(card(page, "Orders"), "There are none");
    await service.setAccount("a", "Enterprise");
    await shows(card(page, "Fields"), "plan Growth Stale");
    await button(page, "Check the source").click();
    await shows(card(page, "Fields"), "plan Enterprise Fresh");
    await shows(page.getByRole("status"), "this is fresh");

    await go(page, "#/entities/account%3Anobody");
    await shows(card(page, "Fields"), "Gone", "No such entity");

    await go(page, `#/memories/${id}`);
    await shows(page.locator(".statement"), "Private.");
    await service.call("/v1/erase", { entity: "account:a" });
    await shows(page.getByRole("alert"), "There is no such memory");
    await counts(page.getByText("Private."), 0);
  });
});

test("it works behind a proxy with a path prefix, and says when the proxy answers instead", async (context) => {
  const service = await serviceFor(context);
  await service.remember({ text: "Through the proxy." });
  const proxy = createServer(({ url }, response) => {
    if (!url.startsWith("/prefix/")) return response.writeHead(404).end();
    const relay = (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    get(service.url + url.slice("/prefix".length), relay).on("error", () => response.writeHead(502).end("<h1>Down"));
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  context.after(() => proxy.close());
  await visit(browser, { url: `http://127.0.0.1:${proxy.address().port}` }, "prefix/#/memories", async (page) => {
    await shows(page.locator("main"), "Through the proxy.");
    await service.stop();
    await shows(page.locator("main"), "Not live", "Was unsourced");
    await link(page, "Quarantine").click();
    await shows(page.getByRole("alert"), "status 502");
  });
});
