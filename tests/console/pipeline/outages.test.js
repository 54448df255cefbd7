// The overview while each part of a real pipeline fails, and after it is back.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { counts, go, lacks, launch, link, row, shows, showsNow, visit } from "../browser.js";
import { eventually, startService } from "../servers.js";
import { Debezium, Kafka, PATIENCE_MS, Postgres } from "./stack.js";

const SCHEMA = `
  CREATE TABLE cdc_heartbeat (id int PRIMARY KEY, beat_at timestamptz);
  INSERT INTO cdc_heartbeat VALUES (1, now());
  CREATE TABLE customers (id int PRIMARY KEY, plan text);
  INSERT INTO customers VALUES (42, 'Growth');`;

const config = (postgres, kafka) => `
[budgets]
fast = "5s"

[sources.crm]
format = "debezium"
heartbeat_table = "public.cdc_heartbeat"
heartbeat_interval = "250ms"
kafka = { brokers = "${kafka.brokers}", topics = ["crm.public.customers", "crm.public.cdc_heartbeat"] }
reader = { url = "${postgres.url}" }

[entities.customer]
source = "crm"
table = "public.customers"
key = "id"
expose = "all"
`;

let browser, postgres, kafka, debezium, service;
before(async () => {
  postgres = new Postgres();
  kafka = new Kafka();
  debezium = new Debezium();
  await kafka.create();
  await postgres.create();
  await postgres.sql(SCHEMA);
  await debezium.create(postgres, kafka);
  service = await startService({ withShop: false, config: config(postgres, kafka) });
  browser = await launch();
});
after(async () => {
  await Promise.all([browser?.close(), service?.remove()]);
  await Promise.all([debezium?.remove(), kafka?.remove(), postgres?.remove()]);
});

const problems = (page) => page.locator(".problems");

function leadsWith(page, ...expected) {
  return eventually(() => showsNow(problems(page), ...expected), PATIENCE_MS);
}

async function isHealthy(page) {
  await leadsWith(page, /^The source is healthy\.$/);
  await counts(link(page, "1 source in trouble"), 0);
}

async function raisesAlarm(page, ...expected) {
  await leadsWith(page, ...expected);
  await counts(link(page, "1 source in trouble"), 1);
  const problem = await problems(page).boundingBox();
  const tiles = await page.locator(".tiles").boundingBox();
  assert(problem.y < tiles.y, "the problem comes before the figures");
}

test("when Debezium stops, the overview says that the feed is behind, and the queue catches up after it", () =>
  visit(browser, service, "", async (page) => {
    await isHealthy(page);
    await service.remember({ text: "On Growth.", about: "customer:42" });
    await debezium.stop();
    await raisesAlarm(page, "The feed of crm is behind", /Cause The feed is \d+ s behind/, /What to do .*connector/);
    await postgres.sql("UPDATE customers SET plan = 'Enterprise'");
    await go(page, "#/review");
    await shows(page.locator("main"), "This list may be incomplete");

    await link(page, "See what is wrong").click();
    await debezium.start();
    await isHealthy(page);
    await go(page, "#/review");
    await shows(row(page, "On Growth."), "was Growth, now Enterprise");
  }));

test("when the broker drops, the overview names Kafka", () =>
  visit(browser, service, "", async (page) => {
    await isHealthy(page);
    await kafka.stop();
    await raisesAlarm(page, "The source crm is failing", /Cause Kafka is not being consumed/, /What to do .*brokers/);
    await kafka.start();
    await isHealthy(page);
  }));

test("when the source goes down, the overview names it, and does not blame the connector", () =>
  visit(browser, service, "", async (page) => {
    await isHealthy(page);
    await postgres.stop();
    await raisesAlarm(page, "The source crm is failing", /Cause .*source.* Effect/, /What to do Start the source/);
    await lacks(problems(page), /connector|Kafka/);
    await postgres.start();
    await isHealthy(page);
  }));
