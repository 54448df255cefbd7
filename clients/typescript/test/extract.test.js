import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { after, test } from "node:test";
import { Driftline, OutcomeUnknownError, UnavailableError } from "driftline";
import { startProxy } from "./proxy.js";
import { startServer } from "./server.js";

/** @type {import("driftline").Schemas["Message"][]} */
const CONVERSATION = [
  { role: "assistant", content: "How can I help?" },
  { role: "user", content: "Hello. I prefer email." },
];
const CANDIDATES = [
  { quote: "I prefer email.", text: "Prefers email." },
  { quote: "I am rich.", text: "Is rich." },
];

// A chat endpoint that proposes the candidates for the conversation, and fails on any other.
const model = createServer(async (request, response) => {
  const isKnown = (await text(request)).includes("I prefer email.");
  const message = { content: JSON.stringify({ memories: CANDIDATES }) };
  response.writeHead(isKnown ? 200 : 500).end(JSON.stringify({ choices: [{ message }] }));
});
await once(model.listen(0, "127.0.0.1").unref(), "listening");
const { port } = /** @type {import("node:net").AddressInfo} */ (model.address());
const server = await startServer(`[extraction]\nurl = "http://127.0.0.1:${port}"\nmodel = "stand-in"\n`);
after(server.stop);

test("what the user said is saved", async () => {
  const client = new Driftline({ url: server.url });
  const { results, extracted, dropped } = await client.extract(CONVERSATION, { user_id: "ana" });
  assert.deepEqual([extracted, dropped, results.map((saved) => saved.quote)], [true, 1, ["I prefer email."]]);
  assert.equal(client.token, results[0].receipt.token);
  assert.equal((await client.get(results[0].id)).user_id, "ana");
});

test("a failed model saves nothing", async () => {
  const client = new Driftline({ url: server.url, retries: 0 });
  await assert.rejects(client.extract([{ role: "user", content: "Unheard of." }]), UnavailableError);
});

test("it is not repeated once it may have saved", async (context) => {
  for (const failure of /** @type {const} */ (["drop", { status: 503, code: "store_unavailable" }])) {
    const { url, requests } = await startProxy(context, server.url, [{ status: 429 }, failure]);
    await assert.rejects(new Driftline({ url }).extract(CONVERSATION, { user_id: "ben" }), OutcomeUnknownError);
    assert.equal(requests.length, 2);
  }
});
