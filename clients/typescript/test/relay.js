import { once } from "node:events";
import { connect, createServer } from "node:net";

/**
 * A TCP relay in front of the server, which can cut or stall a stream.
 * @param {import("node:test").TestContext} test
 * @param {string} upstream
 */
export async function startRelay(test, upstream) {
  /** @type {Set<import("node:net").Socket>} */
  const connections = new Set();
  const stalled = new Set();
  const listener = createServer((client) => {
    if (relay.down) return void client.destroy();
    const { hostname, port } = new URL(relay.upstream);
    const server = connect(Number(port), hostname);
    connections.add(client);
    client.on("data", (data) => relay.requests.push(data.toString())).pipe(server);
    server.on("data", (data) => {
      const at = relay.cutAfter ? data.indexOf(relay.cutAfter) : -1;
      if (at >= 0) {
        client.end(data.subarray(0, at + relay.cutAfter.length));
        relay.cutAfter = "";
      } else if (client.writable && !stalled.has(client)) {
        client.write(data);
      }
    });
    server.on("error", () => client.destroy()).on("close", () => client.end());
    client.on("error", () => client.destroy()).on("close", () => server.destroy());
    client.on("close", () => connections.delete(client));
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (listener.address());
  const relay = {
    url: `http://127.0.0.1:${port}`,
    upstream,
    connections,
    requests: /** @type {string[]} */ ([]),
    /** Each connection is closed as soon as it is accepted. */
    down: false,
    /** The next answer that has this text is cut off after it. */
    cutAfter: "",
    cut: () => connections.forEach((client) => client.destroy()),
    /** The present connections stay open, and get nothing more. */
    stall: () => connections.forEach((client) => stalled.add(client)),
  };
  test.after(() => {
    listener.close();
    relay.cut();
  });
  return relay;
}
