import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { promisify } from "node:util";

// clients/run puts the guide beside the fixtures.
const GUIDE = new URL("../../clients.md", import.meta.url);

/** @param {import("node:test").TestContext} context */
async function startDemo(context) {
  const folder = await mkdtemp(join(tmpdir(), "driftline-demo-"));
  const demo = spawn(process.env.DRIFTLINE_BIN ?? "", ["demo", "--port", "0"], {
    env: { TMPDIR: folder },
    stdio: ["ignore", "pipe", "ignore"],
  });
  const exited = once(demo, "exit");
  context.after(async () => {
    demo.kill("SIGKILL");
    await exited;
    await rm(folder, { recursive: true });
  });
  for await (const line of createInterface(demo.stdout)) {
    const url = /curl '(http:\/\/[\d.:]+)\//.exec(line)?.[1];
    if (url) return url;
  }
  throw new Error("the demo did not start");
}

test("the guide's TypeScript runs as written", { timeout: 120_000 }, async (context) => {
  const blocks = (await readFile(GUIDE, "utf8")).matchAll(/```ts\n(.*?)```/gs);
  const code = Array.from(blocks, (block) => block[1]).join("\n");
  const env = { DRIFTLINE_URL: await startDemo(context) };
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "--eval", code], { env });
  assert.match(stdout, /On Starter, so may want the SSO add-on\./);
});
