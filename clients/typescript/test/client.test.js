import assert from "node:assert/strict";
import { after, test } from "node:test";
import * as driftline from "driftline";
import { startServer } from "./server.js";

const { Driftline, LosslessNumber, dependency, relationDependency } = driftline;
const BIG = 2n ** 53n + 1n;
const server = await startServer();
after(server.stop);
const client = new Driftline({ url: server.url });
const ids = (/** @type {{ results: { id: string }[] }} */ page) => page.results.map((memory) => memory.id);

test("a dependency pins what the lookup saw", async () => {
  server.sql("INSERT INTO customers (id, plan) VALUES (2, 'Growth')");
  const seen = await client.lookup("customer:2", { fields: ["plan", "nickname"] });
  assert.equal((await client.add("No nickname.", { depends_on: [dependency(seen, "nickname")] })).freshness, "fresh");
  assert.throws(() => dependency(seen, "email"), /no value of "email"/);

  server.sql("UPDATE customers SET plan = 'Enterprise' WHERE id = 2");
  await client.invalidate(["customer:2"]);
  assert.equal((await client.lookup("customer:2", { on_stale: "flag" })).reason, "invalidated");
  const saved = await client.add("On Growth.", { depends_on: [dependency(seen, "plan", { any_change: true })] });
  assert.deepEqual(saved.changes, [{ entity: "customer:2", field: "plan", was: "Growth", now: "Enterprise" }]);
  assert.equal((await client.get(saved.id)).depends_on[0].any_change, true);
  assert.deepEqual((await client.context(["customer:2"], { fields: ["plan"] })).recheck, [saved.id]);
});

test("prose goes stale, and is listed", { timeout: 60_000 }, async () => {
  server.sql("INSERT INTO customers (id, plan) VALUES (3, 'Growth')");
  const about = "customer:3";
  const stated = await client.add("Is on Growth.", { about });
  const implied = await client.add("Is a small account.", { about });
  assert.deepEqual(stated.mentions, [{ entity: about, field: "plan", observed: "Growth", words: "Growth" }]);
  assert.equal((await client.add("Was once on Growth.", { about, ground: false })).grounding, "off");

  server.sql("UPDATE customers SET plan = 'Enterprise' WHERE id = 3");
  await client.invalidate([about]);
  // The index follows the log.
  while ((await client.list({ about, freshness: "stale" })).results.length === 0);
  const listed = await client.getAll({ about, freshness: "stale" });
  const found = await client.search("Growth", { about, freshness: "stale" });
  assert.deepEqual([ids(listed), listed.total], [[stated.id], 1]);
  assert.deepEqual([ids(found), found.total], [[stated.id], 1]);
  assert.deepEqual((await client.get(implied.id)).changed_since, ["plan"]);
});

test("a relation is paged, and can be depended on", async () => {
  const first = await client.relation("customer:1", "orders", { limit: 2 });
  const rest = await client.relation("customer:1", "orders", { cursor: first.next_cursor ?? undefined });
  assert.equal(new Set([...first.results, ...rest.results].map((order) => order.entity)).size, 3);

  const saved = await client.add("Three orders.", { depends_on: [relationDependency(first)] });
  assert.equal(saved.freshness, "fresh");
  server.sql("INSERT INTO orders VALUES ('new', 1, 'open')");
  assert.equal((await client.get(saved.id, { max_age: "0s" })).freshness, "stale");
});

test("a brief follows relations", async () => {
  assert.doesNotMatch((await client.context(["customer:1"])).text, /lost/);
  assert.match((await client.context(["customer:1"], { relations: ["orders"], fields: ["order.status"] })).text, /lost/);
});

test("ids stay text", async () => {
  for (const entity of ["order:#W1/a b?c=%2F&é", "order:a:b"]) {
    const answer = await client.lookup(entity);
    assert.deepEqual([answer.entity, answer.freshness], [entity, "fresh"]);
  }
  await assert.rejects(client.lookup("order:.."), /use batch/);
  const { results } = await client.batch(["order:..", { entity: "planet:3" }], { fields: ["status"] });
  const outcomes = results.map((item) => ("error" in item ? item.error.code : item.fields.status.value));
  assert.deepEqual(outcomes, ["sent", "unknown_type"]);
});

test("numbers stay exact", async () => {
  const seen = await client.lookup("customer:1");
  assert.equal(seen.fields.points.value, BIG);
  assert.match(driftline.stringify(seen), /"value":9007199254740993/);
  const { results } = await client.verify([BIG, BIG - 1n].map((value) => ({ entity: "customer:1", field: "points", value })));
  assert.deepEqual([results[0].verdict, results[1].verdict], ["holds", "contradicted"]);
  assert.equal((await client.find("customer", { email: "big@example.com" })).results[0].fields.id.value, BIG);

  const metadata = {
    numbers: [10n ** 30n + 1n, new LosslessNumber("12345678901234567890.123456789"), 0.1, 7],
    lookalike: { isLosslessNumber: true, value: "1" },
    ["__proto__"]: { admin: true },
  };
  const memory = await client.get((await client.add("Numbers.", { metadata, confidence: 0.7 })).id);
  assert.deepEqual([memory.metadata, memory.confidence], [metadata, 0.7]);
});

test("a memory from write to erasure", async () => {
  const user_id = "ana &=+/é";
  const first = await client.add("Prefers email.", { user_id, subject: "channel" });
  const { id } = await client.add("Prefers phone calls.", { user_id, subject: "channel", confidence: 0.5 });
  assert.deepEqual(ids(await client.history(id)), [first.id, id]);
  assert.deepEqual(ids(await client.search("calling", { user_id })), [id]);
  assert.equal((await client.confirm(id, { provenance: { ref: "call:2" } })).confidence, 0.75);
  assert.equal((await client.dispute(id, { provenance: { ref: "call:3" } })).confidence, 0.5);
  assert.equal((await client.retract(id)).state, "retracted");
  assert.equal((await client.erase({ user_id, dry_run: true })).erased.revisions, 2);
  assert.equal((await client.erase({ user_id })).erased.revisions, 2);
  await assert.rejects(client.get(id), driftline.NotFoundError);
});

test("lists are filtered and paged", async () => {
  const [user_id, added] = ["ben &=+/é", /** @type {string[]} */ ([])];
  for (let n = 0; n < 5; n++) added.unshift((await client.add(`Note ${n}.`, { user_id, metadata: { odd: n % 2 } })).id);
  assert.deepEqual(ids(await client.list({ user_id, limit: 2 })), added.slice(0, 2));
  assert.deepEqual(ids(await client.getAll({ user_id, limit: 2, metadata: { odd: 0 } })), [added[0], added[2], added[4]]);
});

test("problems are typed, and bad input is named", async () => {
  const claim = { field: "points", value: 1 };
  await assert.rejects(client.add("One point.", { about: "customer:1", claim }), (error) => {
    return error instanceof driftline.ConflictError && error.problem.current === BIG;
  });
  await assert.rejects(client.add("Card 4111 1111 1111 1111."), driftline.RefusedError);
  await assert.rejects(client.lookup("invoice:1", { on_stale: "refuse" }), driftline.NotFreshError);
  // @ts-expect-error The types refuse it too.
  await assert.rejects(client.search("any", { top: 3 }), driftline.BadRequestError);
  await assert.rejects(client.lookup("42"), /type:id/);
  await assert.rejects(client.get("lint"), /UUID/);
  await assert.rejects(client.add("Odd.", { metadata: { ratio: NaN } }), /ratio is NaN/);
  await assert.rejects(client.add("Odd.", { idempotency_key: "two\nlines" }), /idempotency_key/);
  assert.throws(() => new Driftline({ url: "127.0.0.1:7410" }), /http:/);
});

test("keys and scopes", { timeout: 60_000 }, async (context) => {
  const guarded = await startServer();
  context.after(guarded.stop);
  const key = guarded.keys("create", "--name", "reader", "--scopes", "read");
  const [reader, stranger] = [new Driftline({ url: guarded.url, key }), new Driftline({ url: guarded.url })];
  // The server learns of a new key from its log.
  while (await stranger.lookup("customer:1").catch(() => false));
  await assert.rejects(stranger.lookup("customer:1"), driftline.UnauthorizedError);
  assert.equal((await reader.lookup("customer:1")).freshness, "fresh");
  await assert.rejects(reader.add("Not allowed."), driftline.ForbiddenError);
});

test("a held client reaches only its customer", async () => {
  const held = await client.heldTo("customer:1", { ttl: "5m" });
  const lost = await held.relation("customer:1", "orders", { where: { status: "lost" } });
  assert.equal(lost.count, 1);
  const saved = await held.add("Had a mishap.", { depends_on: [relationDependency(lost, { fields: [] })] });
  assert.equal(saved.freshness, "fresh");
  await assert.rejects(held.lookup("customer:404"), { code: "forbidden" });
});

test("a merge leads to the survivor in a consistent batch", async () => {
  server.sql("INSERT INTO customers (id) VALUES (71), (72)");
  await client.merge({ from: "customer:71", into: "customer:72" });
  const answer = await client.batch(["customer:71", "customer:1"], { consistent: true });
  assert.deepEqual([answer.consistent, answer.results[0].entity], [true, "customer:72"]);
});

test("each item of a batch is saved or refused", async () => {
  const user_id = "batcher";
  const { results } = await client.addMany(["One.", "Card 4111 1111 1111 1111.", { text: "Two.", kind: "preference" }], {
    user_id,
    kind: "inference",
  });
  const outcomes = results.map((result) => ("error" in result ? result.error.code : result.outcome));
  assert.deepEqual(outcomes, ["created", "do_not_store", "created"]);
  assert.equal(client.token, "receipt" in results[2] && results[2].receipt.token);
  const kinds = (await client.list({ user_id })).results.map((memory) => memory.kind);
  assert.deepEqual(kinds, ["preference", "inference"]);
  assert.ok((await client.lint({ user_id })).results.some((remark) => remark.text === "One."));
});

test("a confirmation is of what was shown", async () => {
  server.sql("INSERT INTO customers (id, plan) VALUES (81, 'Growth')");
  const { id } = await client.add("A small account.", { depends_on: [{ entity: "customer:81", field: "plan" }] });
  server.sql("UPDATE customers SET plan = 'Scale' WHERE id = 81");
  const earlier = await client.get(id, { max_age: "0s" });
  server.sql("UPDATE customers SET plan = 'Enterprise' WHERE id = 81");
  await assert.rejects(client.confirm(id, { observed: earlier.changes }), { code: "not_as_shown" });
  const later = await client.get(id, { max_age: "0s" });
  assert.equal((await client.confirm(id, { observed: later.changes })).freshness, "fresh");
});

test("claims compare values and count children, and a brief can be consistent", async () => {
  const entity = "customer:1";
  const { results } = await client.verify([
    { entity, field: "points", op: ">", value: BIG - 1n },
    { entity, relation: "orders", where: { status: "lost" }, count: 1 },
    { entity, relation: "orders", op: ">=", count: 9 },
  ]);
  assert.deepEqual([results[0].verdict, results[1].verdict, results[2].verdict], ["holds", "holds", "contradicted"]);
  assert.equal((await client.context([entity], { relations: ["orders"], consistent: true })).consistent, true);
});
