import assert from "node:assert/strict";
import { after, test } from "node:test";
import { ConflictError, Driftline, NotFreshError, OutcomeUnknownError, UnavailableError } from "driftline";
import { startProxy } from "./proxy.js";
import { startServer } from "./server.js";

const server = await startServer();
after(server.stop);
const stored = async (/** @type {string} */ user_id) =>
  (await new Driftline({ url: server.url }).getAll({ user_id, state: "all" })).results.map((memory) => memory.id);

test("a lost answer makes one memory", async (context) => {
  const { url, requests } = await startProxy(context, server.url, ["drop"]);
  const saved = await new Driftline({ url }).add("Said once.", { user_id: "lost" });
  // Without the key, the retry would have been answered as a duplicate.
  assert.equal(saved.outcome, "created");
  assert.equal(typeof requests[0].key, "string");
  assert.deepEqual(requests, [requests[0], requests[0]]);
  assert.deepEqual(await stored("lost"), [saved.id]);
});

test("an unknown outcome can be settled", async (context) => {
  const { url } = await startProxy(context, server.url, ["drop", "drop"]);
  const client = new Driftline({ url, retries: 1 });
  const error = await client.add("Said once.", { user_id: "unknown" }).catch((thrown) => thrown);
  assert.ok(error instanceof OutcomeUnknownError);
  assert.equal(client.token, undefined);
  const saved = await client.add("Said once.", { user_id: "unknown", idempotency_key: error.idempotency_key });
  assert.equal(saved.outcome, "created");
  assert.deepEqual(await stored("unknown"), [saved.id]);
});

test("a write is unknown if any attempt may have committed", async (context) => {
  const [busy, down] = [{ status: 429 }, { status: 503, code: "store_unavailable" }];
  /** @type {[import("./proxy.js").Step[], Function][]} */
  const cases = [
    [[{ status: 503, code: "outcome_unknown" }, down], OutcomeUnknownError],
    [[{ status: 504 }, { status: 401, code: "unauthorized" }], OutcomeUnknownError],
    [[busy, { status: 500, code: "internal_error" }], OutcomeUnknownError],
    [[busy, { status: 200 }], OutcomeUnknownError],
    [[busy, { status: 200, code: "no_receipt" }], OutcomeUnknownError],
    [[busy, down], UnavailableError],
    [[down, { status: 409, code: "outranked" }], ConflictError],
  ];
  for (const [script, expected] of cases) {
    const { url, requests } = await startProxy(context, server.url, script);
    await assert.rejects(new Driftline({ url, retries: 1 }).add("Perhaps."), expected);
    assert.equal(requests.length, 2);
  }
});

test("a timeout is unknown, and a refused connection is not", async (context) => {
  const [silent, closed] = [await startProxy(context, server.url, ["hang"]), await startProxy(context, server.url)];
  closed.stop();
  await assert.rejects(new Driftline({ url: silent.url, retries: 0, timeoutMs: 50 }).add("Late."), OutcomeUnknownError);
  await assert.rejects(new Driftline({ url: closed.url, retries: 1 }).add("Never sent."), UnavailableError);
});

test("Retry-After is honoured", async (context) => {
  const timers = context.mock.method(globalThis, "setTimeout");
  const inAnHour = new Date(Date.now() + 3_600_000).toUTCString();
  const script = ["2", inAnHour].map((retryAfter) => ({ status: 429, retryAfter }));
  const { url, requests } = await startProxy(context, server.url, script);
  await assert.rejects(new Driftline({ url }).lookup("customer:1"), UnavailableError);
  assert.ok(timers.mock.calls.some((call) => call.arguments[1] === 2000));
  assert.equal(requests.length, 2);
});

test("reads are retried, but a verdict is not", async (context) => {
  const { url, requests } = await startProxy(context, server.url, ["drop", { status: 502 }]);
  const client = new Driftline({ url });
  assert.equal((await client.lookup("customer:1")).freshness, "fresh");
  await assert.rejects(client.lookup("invoice:1", { on_stale: "refuse" }), NotFreshError);
  assert.equal(requests.length, 4);
});

test("every read carries the newest token", async (context) => {
  const { url, requests } = await startProxy(context, server.url);
  const client = new Driftline({ url });
  const old = await client.add("First.", { idempotency_key: "first" });
  const { token } = (await client.invalidate(["customer:404"])).receipt;
  assert.equal((await client.add("First.", { idempotency_key: "first" })).receipt.token, old.receipt.token);

  requests.length = 0;
  await client.lookup("customer:1");
  await client.batch(["customer:1"]);
  await client.find("customer", { email: "ana@example.com" });
  await client.relation("customer:1", "orders");
  await client.verify([]);
  await client.context(["customer:1"]);
  await client.get(old.id);
  await client.getAll();
  await client.history(old.id);
  await client.search("first");
  await client.get(old.id, { after: old.receipt.token });
  const carried = requests.map((request) => request.after);
  assert.deepEqual(carried, [...Array(10).fill(token), old.receipt.token]);
});

test("a token that the store has lost is reported once", async (context) => {
  const [proxy, other] = [await startProxy(context, server.url), await startServer()];
  context.after(other.stop);
  const [single, batching] = [new Driftline({ url: proxy.url }), new Driftline({ url: proxy.url })];
  await single.add("Lost.");
  await batching.add("Lost too.");
  proxy.upstream = other.url;
  await assert.rejects(single.lookup("customer:1"), { name: "ConflictError", code: "unknown_token" });
  assert.equal((await single.lookup("customer:1")).freshness, "fresh");
  for (const fails of [true, false]) assert.equal("error" in (await batching.batch(["customer:1"])).results[0], fails);
});

test("a batch is sent until each item is settled", async (context) => {
  const proxy = await startProxy(context, server.url, ["drop", { status: 503, code: "outcome_unknown", item: true }]);
  const client = new Driftline({ url: proxy.url });
  const { results } = await client.addMany(["One.", "Two."], { user_id: "settled" });
  assert.equal(proxy.requests.length, 3);
  assert.equal(results.filter((result) => "outcome" in result && result.outcome === "created").length, 2);
  assert.equal((await client.getAll({ user_id: "settled", state: "all" })).results.length, 2);
});

test("a batch's outcome is unknown while its store fails, but not for its source", async (context) => {
  const proxy = await startProxy(context, server.url, [
    { status: 503, code: "store_unavailable", item: true },
    { status: 503, code: "source_unavailable", item: true },
  ]);
  const client = new Driftline({ url: proxy.url, retries: 0 });
  const unknown = await client.addMany(["Three.", "Four."]).catch((error) => error);
  assert.ok(unknown instanceof OutcomeUnknownError);
  const { results } = await client.addMany(["Three.", "Four."], { idempotency_key: unknown.idempotency_key });
  const outcomes = results.map((result) => ("error" in result ? result.error.code : result.outcome));
  assert.deepEqual(outcomes, ["created", "source_unavailable"]);
});
