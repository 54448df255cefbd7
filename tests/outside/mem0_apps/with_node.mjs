// An application written for mem0. Its arguments are the host and key; it waits for a line while the CRM changes.
import assert from "node:assert/strict";
import { once } from "node:events";
import process from "node:process";

import { MemoryClient } from "mem0ai";

const [host, apiKey] = process.argv.slice(2);
const client = new MemoryClient({ host, apiKey });
const filters = { user_id: "42" };
const said = (content) => [{ role: "user", content }];

await client.ping();
const added = await client.add(said("We are on the Growth plan."), { userId: "42" });
assert.equal((await client.client.get(`/v1/event/${added.eventId}/`)).data.status, "SUCCEEDED");
assert.equal((await client.get(added.results[0].id)).memory, "We are on the Growth plan.");
const other = (await client.add(said("I like tea."), { userId: "42", metadata: { a_topic: "drink" } })).results[0].id;

const updated = await client.update(other, { text: "I like coffee." });
assert.deepEqual([updated.id, updated.metadata], [other, { a_topic: "drink" }]);
const history = await client.history(other);
assert.deepEqual(
  history.map((event) => event.newMemory),
  ["I like tea.", "I like coffee."],
);
const page = await client.getAll({ filters: { OR: [filters, { user_id: "7" }] }, page: 2, pageSize: 1 });
assert.deepEqual([page.count, page.results.length, page.next], [2, 1, null]);
await assert.rejects(client.search("coffee", { filters, rerank: true }), /rerank/);

process.stdout.write("ready\n");
await once(process.stdin, "data");
const { results } = await client.search("Which plan?", { filters, topK: 1 });
process.stdout.write(`${results[0].memory}\n`);

await client.delete(other);
await assert.rejects(client.get(other), /no memory/);
await client.deleteAll({ userId: "42" });
assert.equal((await client.getAll({ filters })).count, 0);
