// The binary under test: its demo, or a service on a small SQLite source that a test can change.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";

const BINARY = process.env.DRIFTLINE_BIN;
assert(BINARY, "set DRIFTLINE_BIN to the path of the driftline binary");

export const DEADLINE_MS = 30_000;

/** Polls until `check` stops throwing. */
export async function eventually(check, patience = DEADLINE_MS) {
  const deadline = Date.now() + patience;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await pause(50);
    }
  }
}

export async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

class Server {
  output = "";

  constructor(port, args) {
    this.url = `http://127.0.0.1:${port}`;
    this.args = args;
  }

  async start() {
    this.process = spawn(BINARY, this.args, { stdio: ["ignore", "pipe", "pipe"] });
    for (const stream of [this.process.stdout, this.process.stderr]) stream.on("data", (text) => (this.output += text));
    await this.until(() => this.text("/readyz"));
  }

  async until(check) {
    try {
      await eventually(check);
    } catch (cause) {
      await this.stop();
      throw new Error(`the server did not get ready:\n${this.output}`, { cause });
    }
  }

  async stop() {
    if (this.process.exitCode !== null || this.process.signalCode !== null) return;
    this.process.kill("SIGCONT");
    this.process.kill();
    await once(this.process, "exit");
  }

  /** The answer's own text, for numbers that JSON.parse would round. A string body is sent as it is. */
  async text(path, body) {
    const response = await fetch(this.url + path, {
      method: body ? "POST" : "GET",
      headers: this.key && { Authorization: `Bearer ${this.key}` },
      body: typeof body === "object" ? JSON.stringify(body) : body,
    });
    const text = await response.text();
    assert(response.ok, `${path} gave ${response.status}: ${text}`);
    return text;
  }

  async call(path, body) {
    return JSON.parse(await this.text(path, body));
  }

  async remember(memory) {
    return (await this.call("/v1/memories", memory)).id;
  }

  memory(id) {
    return this.call(`/v1/memories/${id}`);
  }
}

export async function startDemo() {
  const port = await freePort();
  const server = new Server(port, ["demo", "--port", String(port)]);
  await server.start();
  // The demo tells its story first, and pauses the feed as part of it.
  await server.until(() => assert.match(server.output, /still up/));
  return server;
}

const SHOP = (folder) => `
[sources.shop]
format = "debezium"
dead_letter_payloads = true
reader = { url = "sqlite://${folder}/shop.db" }

[entities.account]
source = "shop"
table = "accounts"
key = "id"
expose = "all"
volatility = "slow"
find_by = [["lower(email)"], ["plan", "balance"]]
fields = { balance = { volatility = "fast" } }

[entities.order]
source = "shop"
table = "orders"
key = "id"
expose = "all"
find_by = [["status"], ["total"]]
belongs_to = { account = { by = "account_id", as = "orders" } }
`;

const RUN_SQL = `
import sqlite3, sys
with sqlite3.connect(sys.argv[1]) as db:
    db.execute(sys.argv[2], sys.argv[3:])
`;

class Service extends Server {
  #offsets = new Map();
  #position = 0;

  constructor(port, folder) {
    const config = join(folder, "driftline.toml");
    super(port, ["serve", "--config", config]);
    Object.assign(this, { folder, config });
  }

  sql(statement, ...values) {
    execFileSync("python3", ["-c", RUN_SQL, join(this.folder, "shop.db"), statement, ...values]);
  }

  /** Writes an account to the source, and reports the write. */
  async setAccount(id, plan, balance = "0") {
    this.sql("INSERT OR REPLACE INTO accounts VALUES (?, ?, ?, ?)", id, plan, balance, `${id}@example.com`);
    await this.call("/v1/invalidate", { entities: [`account:${id}`] });
  }

  pushRecord(payload, { source = "shop", table = "other", key } = {}) {
    const topic = `${source}.public.${table}`;
    const offset = this.#offsets.get(topic) ?? 0;
    this.#offsets.set(topic, offset + 1);
    return this.call(`/v1/feeds/${source}/records`, { topic, partition: 0, offset, key, payload });
  }

  /** Sends Debezium's event for a row that has just been written. */
  pushRow(source, table, after) {
    const origin = { connector: "postgresql", schema: "public", table, ts_ms: Date.now(), lsn: ++this.#position };
    const payload = { op: "u", after, source: origin, ts_ms: Date.now() };
    return this.pushRecord(payload, { source, table, key: { id: after.id } });
  }

  /** Writes memories in batches, and gives their ids. */
  async rememberAll(memories) {
    const ids = [];
    for (let start = 0; start < memories.length; start += 100) {
      const { results } = await this.call("/v1/memories/batch", { memories: memories.slice(start, start + 100) });
      ids.push(...results.map((result) => result.id ?? assert.fail(JSON.stringify(result))));
    }
    return ids;
  }

  async latest(id) {
    return this.memory((await this.memory(id)).superseded_by);
  }

  keys(...args) {
    return execFileSync(BINARY, ["keys", ...args, "--config", this.config], { encoding: "utf8", stdio: "pipe" }).trim();
  }

  async remove() {
    await this.stop();
    rmSync(this.folder, { recursive: true });
  }
}

/** @param {{ withShop?: boolean, config?: string }} [options] `config` has further tables of the configuration. */
export async function startService({ withShop = true, config = "" } = {}) {
  const port = await freePort();
  const folder = mkdtempSync(join(tmpdir(), "driftline-console-"));
  const service = new Service(port, folder);
  const base = `server.listen = "127.0.0.1:${port}"\nstore.url = "sqlite://${folder}/driftline.db"\n`;
  writeFileSync(service.config, base + (withShop ? SHOP(folder) : "") + config);
  service.sql("CREATE TABLE accounts (id TEXT PRIMARY KEY, plan TEXT, balance INTEGER, email TEXT)");
  service.sql("CREATE TABLE orders (id INTEGER PRIMARY KEY, account_id TEXT, status TEXT, total INTEGER)");
  await service.start();
  return service;
}
