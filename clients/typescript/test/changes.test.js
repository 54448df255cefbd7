import assert from "node:assert/strict";
import { once } from "node:events";
import { after, test } from "node:test";
import { BadRequestError, Driftline, ForbiddenError, UnavailableError } from "driftline";
import { startRelay } from "./relay.js";
import { startServer } from "./server.js";

const PATIENT = { timeout: 90_000 };
const server = await startServer();
after(server.stop);
const client = new Driftline({ url: server.url });

/**
 * The next of these entities to go stale. It passes over notices of an entity's children.
 * @param {import("driftline").Changes} stream
 * @param {string[]} among
 */
async function nextEntity(stream, ...among) {
  for (;;) {
    const { value } = await stream.next();
    assert.ok(value, "the stream ended");
    if (value.event === "stale" && among.includes(value.data.entity ?? "") && !value.data.relation) return value.data.entity;
  }
}

test("a change names the entity and then its memory", PATIENT, async () => {
  server.sql("INSERT INTO customers (id, plan) VALUES (2, 'Growth')");
  const saved = await client.add("Is on Growth.", { about: "customer:2" });
  const stream = await client.changes({ about: "customer:2" });
  server.sql("UPDATE customers SET plan = 'Enterprise' WHERE id = 2");
  await client.invalidate(["customer:1", "customer:2"]);
  assert.equal(await nextEntity(stream, "customer:1", "customer:2"), "customer:2");
  let dirtied;
  for await (const change of stream) {
    if (change.event !== "memory") continue;
    dirtied = change.data;
    break;
  }
  assert.deepEqual([dirtied?.memory, dirtied?.cause.entity], [saved.id, "customer:2"]);
  assert.equal((await stream.next()).done, true, "leaving the loop closes the stream");
});

test("a stream for a user leaves out the memories of others", PATIENT, async () => {
  const user_id = "ana &=+/é";
  const others = await client.add("Prefers post.", { user_id: "ben" });
  const own = await client.add("Prefers post.", { user_id });
  const stream = await client.changes({ user_id });
  await client.retract(others.id);
  await client.retract(own.id);
  assert.deepEqual((await stream.next()).value, { event: "stale", data: { memory: own.id } });
  stream.close();
});

test("nothing is lost while the server is out of reach", PATIENT, async (context) => {
  const relay = await startRelay(context, server.url);
  const entity = "order:é\u2028単";
  const stream = await new Driftline({ url: relay.url, retries: 1 }).changes({ about: entity });
  relay.down = true;
  relay.cut();
  await client.invalidate([entity]);
  await assert.rejects(stream.next(), UnavailableError);

  relay.down = false;
  const place = stream.lastEventId;
  assert.equal(await nextEntity(stream, entity), entity);
  assert.match(relay.requests.at(-1) ?? "", new RegExp(`Last-Event-ID: ${place}\r\n`, "i"));
  stream.close();
});

test("a stream that is cut before it is ready, or inside a commit, is told all of it", PATIENT, async (context) => {
  const relay = await startRelay(context, server.url);
  relay.cutAfter = "event: rea";
  const stream = await new Driftline({ url: relay.url }).changes();
  relay.cutAfter = '"entity":"customer:12';
  await client.invalidate(["customer:11", "customer:12"]);
  assert.equal(await nextEntity(stream, "customer:12"), "customer:12");
  assert.equal(relay.requests.length, 3);
  stream.close();
});

test("a silent connection is replaced, and a quiet one keeps its place", PATIENT, async (context) => {
  const relay = await startRelay(context, server.url);
  const quiet = await client.changes({ about: "customer:14" });
  const start = quiet.lastEventId;
  const waiting = quiet.next();
  const stalled = await new Driftline({ url: relay.url, timeoutMs: 1000 }).changes({ about: "customer:13" });
  relay.stall();
  await client.invalidate(["customer:13"]);
  assert.equal(await nextEntity(stalled, "customer:13"), "customer:13");
  stalled.close();

  // The server marks the place of a stream that has heard nothing for as long as that took.
  while (quiet.lastEventId === start) await client.invalidate(["customer:13"]);
  quiet.close();
  assert.equal((await waiting).done, true);
});

test("another stream goes on from the place", PATIENT, async () => {
  const first = await client.changes();
  first.close();
  await client.invalidate(["customer:15"]);
  const second = await client.changes({ after: first.lastEventId });
  assert.equal(await nextEntity(second, "customer:15"), "customer:15");
  second.close();
});

test("a place that the log lacks gives a reset", PATIENT, async (context) => {
  const other = await startServer();
  context.after(other.stop);
  await client.invalidate(["customer:404"]);
  const stream = await new Driftline({ url: other.url }).changes({ after: client.token });
  assert.deepEqual((await stream.next()).value, { event: "reset" });
  await new Driftline({ url: other.url }).invalidate(["customer:16"]);
  assert.equal(await nextEntity(stream, "customer:16"), "customer:16");
  stream.close();
});

test("a refusal is thrown at once", async () => {
  await assert.rejects(client.changes({ after: "yesterday" }), BadRequestError);
  const held = await client.heldTo("customer:1");
  await assert.rejects(held.changes({ about: "customer:404" }), ForbiddenError);
});

test("closing ends a waiting stream, and its connection", PATIENT, async (context) => {
  const relay = await startRelay(context, server.url);
  const stream = await new Driftline({ url: relay.url, timeoutMs: 2 * PATIENT.timeout }).changes({ about: "customer:17" });
  relay.stall();
  const [connection] = relay.connections;
  const disconnected = once(connection, "close");
  const waiting = stream.next();
  stream.close();
  assert.equal((await waiting).done, true);
  await disconnected;
  assert.equal(relay.requests.length, 1);
});
