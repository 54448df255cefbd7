import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

/**
 * "drop" passes the request on and loses the answer, and "hang" never answers. An object is an answer of the proxy's own,
 * or with `item` a failure in place of a batch's last result.
 * @typedef {"drop" | "hang" | { status: number, code?: string, retryAfter?: string, item?: true }} Step
 */

/**
 * Takes one step of `script` for each request, and then passes everything on.
 * @param {import("node:test").TestContext} test
 * @param {string} upstream
 * @param {Step[]} script
 */
export async function startProxy(test, upstream, script = []) {
  /** @type {{ key: unknown, after: unknown }[]} */
  const requests = [];
  const listener = createServer(async (request, response) => {
    const [body, key] = [await text(request), request.headers["idempotency-key"]];
    const url = new URL(proxy.upstream + request.url);
    const terms = body ? JSON.parse(body) : Object.fromEntries(url.searchParams);
    requests.push({ key, after: (terms.lookups?.[0] ?? terms).after });
    const step = script.shift();
    if (step === "hang") return;
    if (typeof step === "object" && !step.item) {
      response.writeHead(step.status, step.retryAfter ? { "Retry-After": step.retryAfter } : {});
      response.end(step.code ? JSON.stringify({ ...step, detail: "from the proxy" }) : "<html>");
      return;
    }
    const headers = key ? { "Idempotency-Key": String(key) } : undefined;
    const answer = await fetch(url, { method: request.method, headers, body: body || undefined });
    let content = await answer.text();
    if (typeof step === "object") {
      const failed = { error: { ...step, detail: "from the proxy" } };
      content = JSON.stringify({ results: [...JSON.parse(content).results.slice(0, -1), failed] });
    }
    if (step === "drop") response.destroy();
    else response.writeHead(answer.status).end(content);
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (listener.address());
  const stop = () => listener.close().closeAllConnections();
  const proxy = { url: `http://127.0.0.1:${port}`, upstream, requests, stop };
  test.after(stop);
  return proxy;
}
