// Every page and dialog at 390 px, and errors in plain words.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { button, dialog, entityHash, go, lacks, launch, open, passesAxe, shows, submit, visit } from "./browser.js";
import { eventually, startDemo, startService } from "./servers.js";

const WIDTH = 390;
const LONG_ID = "an-account-whose-id-is-far-too-long-for-one-line-of-a-phone-0123456789";
const JARGON = /\b[a-z]+_[a-z_]+\b|\b[AFM]\d{1,2}\b/;

let browser, service, id;
before(async () => {
  browser = await launch({ width: WIDTH, height: 800 });
  service = await startService();
  await service.setAccount(LONG_ID, "Growth");
  service.sql("INSERT INTO orders VALUES (1, ?, 'open', 100), (2, ?, 'open', 200)", LONG_ID, LONG_ID);
  const about = `account:${LONG_ID}`;
  id = await service.remember({ text: "On Growth.", about, depends_on: [{ entity: about, field: "balance" }] });
  await service.remember({ text: "Likes Growth.", about });
  await service.remember({ text: "Held.", about, metadata: { note: "x".repeat(200) }, provenance: { origin: "web" } });
  await service.setAccount(LONG_ID, "Enterprise");
  await service.pushRecord("{");
  await eventually(async () => assert.equal((await service.call("/v1/memories?freshness=stale")).total, 2));
});
after(() => Promise.all([browser?.close(), service?.remove()]));

/** Nothing may lie off the screen, whether on the page or inside a box that scrolls. */
async function fits(page, name) {
  const clipped = await page.locator("main *, header a, dialog *").evaluateAll((elements, width) => {
    const isOutside = ({ left, right }) => left < 0 || right > width;
    const isScrolling = (element) =>
      element.matches(".scroll, dialog > *") && element.scrollWidth > element.clientWidth;
    const faulty = elements.filter((element) => isOutside(element.getBoundingClientRect()) || isScrolling(element));
    return faulty.map((element) => element.outerHTML.slice(0, 120));
  }, WIDTH);
  assert.deepEqual(clipped, [], name);
  assert.equal(await page.evaluate("document.documentElement.scrollWidth"), WIDTH, name);
}

test("no page clips a verdict, or anything else", () =>
  visit(browser, service, "", async (page) => {
    const pages = {
      "#/": "The feed of shop is behind",
      "#/review": "Stale",
      "#/quarantine": "Held.",
      "#/entities": LONG_ID,
      "#/entities?q=open": "Fresh",
      "#/memories": "Stale",
      "#/dead-letters": "To recover",
      [`#/memories/${id}`]: "Stale",
      [entityHash(`account:${LONG_ID}`)]: "Fresh",
    };
    for (const [hash, text] of Object.entries(pages)) {
      await go(page, hash);
      await shows(page.locator("main"), text);
      await fits(page, hash);
    }
    await passesAxe(page);
  }));

test("the sample CRM fits", async (context) => {
  const demo = await startDemo();
  context.after(() => demo.stop());
  await visit(browser, demo, "#/demo", async (page) => {
    await shows(page.locator("main"), "Acme Robotics", "Fresh");
    await fits(page, "#/demo");
  });
});

test("every dialog fits, with its buttons in view", () =>
  visit(browser, service, "", async (page) => {
    const dialogs = {
      "#/review": ["Correct all", "Confirm all", "Retract all"],
      "#/quarantine": ["Approve"],
      [`#/memories/${id}`]: ["Correct", "Confirm", "Retract"],
    };
    for (const [hash, names] of Object.entries(dialogs)) {
      await go(page, hash);
      for (const name of names) {
        await open(page, name);
        await fits(page, name);
        const { y, height } = await button(dialog(page), "Cancel").boundingBox();
        assert(y + height <= 800, name);
        await submit(page, "Cancel");
      }
    }
  }));

test("errors name no code and no rule", async () => {
  await service.setAccount("doomed", "Growth");
  const doomed = await service.remember({ text: "Doomed.", depends_on: [{ entity: "account:doomed", field: "plan" }] });
  service.sql("DELETE FROM accounts WHERE id = 'doomed'");
  await visit(browser, service, "", async (page) => {
    const saysPlainly = async (text) => {
      await shows(page.getByRole("alert"), text);
      await lacks(page.getByRole("alert"), JARGON);
      await fits(page, text);
    };
    const pages = {
      "#/memories/nonsense": "There is no such memory",
      [entityHash("order:one")]: "That is not an entity's id",
      [entityHash("planet:3")]: "There is no such type",
    };
    for (const [hash, text] of Object.entries(pages)) {
      await go(page, hash);
      await saysPlainly(text);
    }
    await go(page, `#/memories/${doomed}`);
    await open(page, "Confirm");
    await submit(page, "Confirm");
    await saysPlainly("A record that it rests on has been deleted");
  });
});
