import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

const FIXTURES = fileURLToPath(new URL("../../fixtures", import.meta.url));
const PATIENCE_MS = 60_000;
// Node 20 has no SQLite of its own.
const RUN_SQL = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])";

/** Starts $DRIFTLINE_BIN on a free port, with the sample database. */
export async function startServer(moreConfig = "") {
  const binary = process.env.DRIFTLINE_BIN;
  if (!binary) throw new Error("set DRIFTLINE_BIN to the absolute path of the driftline binary");
  const folder = await mkdtemp(join(tmpdir(), "driftline-client-"));
  const sql = (/** @type {string} */ script) => execFileSync("python3", ["-c", RUN_SQL, join(folder, "crm.db"), script]);
  sql(await readFile(join(FIXTURES, "crm.sql"), "utf8"));

  const config = join(folder, "driftline.toml");
  await writeFile(config, (await readFile(join(FIXTURES, "driftline.toml"), "utf8")) + moreConfig);
  const env = { FOLDER: folder, DRIFTLINE_CONFIG: config, DRIFTLINE_LOG_FORMAT: "json" };
  const child = spawn(binary, ["serve"], { env, stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(child, "exit");
  const stop = async () => {
    child.kill("SIGKILL");
    await exited;
    await rm(folder, { recursive: true });
  };
  const deadline = setTimeout(() => child.kill("SIGKILL"), PATIENCE_MS).unref();
  let log = "";
  for await (const line of createInterface(child.stderr)) {
    log += `${line}\n`;
    const address = /"address":"([\d.:]+)"/.exec(line)?.[1];
    if (!address) continue;
    clearTimeout(deadline);
    child.stderr.resume();
    const keys = (/** @type {string[]} */ ...words) => execFileSync(binary, ["keys", ...words], { env }).toString();
    return { url: `http://${address}`, sql, keys, stop };
  }
  await stop();
  throw new Error(`the server did not start:\n${log}`);
}
