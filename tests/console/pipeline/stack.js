// Real Postgres, Kafka and Debezium on loopback, from where `tests/run setup` installs them.

import assert from "node:assert/strict";
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { realpathSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { homedir, tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { eventually, freePort } from "../servers.js";

/** Several JVMs may share two cores. */
export const PATIENCE_MS = 120_000;

const JAVA_FLAGS = [
  ...["-Xms128m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"],
  ...["-Djava.net.preferIPv4Stack=true", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"],
];

const run = promisify(execFile);

/** The settings that the Rust tests give the same servers. @param {string} name */
function sharedSettings(name) {
  return readFileSync(new URL(`../../stack/${name}`, import.meta.url), "utf8");
}

/** @param {Record<string, string | number>} settings */
function properties(settings) {
  const lines = Object.entries(settings).map(([name, value]) => `${name}=${value}\n`);
  return lines.join("");
}

function jars() {
  const link = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "driftline/jars/current");
  assert(existsSync(link), `Kafka's jars are not in ${link}: run tests/run setup`);
  return realpathSync(link);
}

/** The newest of Debian's versions, or else the one on PATH. */
function postgresPrograms() {
  const debian = "/usr/lib/postgresql";
  const versions = existsSync(debian) ? readdirSync(debian).sort((a, b) => Number(b) - Number(a)) : [];
  const places = [...versions.map((version) => join(debian, version, "bin")), ...process.env.PATH.split(delimiter)];
  const found = places.find((folder) => existsSync(join(folder, "initdb")));
  assert(found, "the PostgreSQL server is not installed: run tests/run setup");
  return found;
}

/** Postgres will not run as root. */
function postgresOwner() {
  if (process.getuid() !== 0) return {};
  const id = (flag) => Number(execFileSync("id", [flag, "nobody"], { encoding: "utf8" }));
  return { uid: id("-u"), gid: id("-g") };
}

/** A server with a folder of its own, that can be stopped and started again. */
class Daemon {
  output = "";
  #process;

  /** @param {string} name @param {NodeJS.Signals} stopSignal */
  constructor(name, stopSignal) {
    this.name = name;
    this.stopSignal = stopSignal;
    this.folder = mkdtempSync(join(tmpdir(), `driftline-console-${name}-`));
    process.on("exit", () => this.#process?.kill(stopSignal));
  }

  /** @param {string} program @param {string[]} args @param {object} options @param {() => Promise<unknown>} isReady */
  async launch(program, args, options, isReady) {
    this.#process = spawn(program, args, { cwd: this.folder, stdio: ["ignore", "pipe", "pipe"], ...options });
    this.#process.stdout.on("data", (text) => (this.output += text));
    this.#process.stderr.on("data", (text) => (this.output += text));
    await once(this.#process, "spawn");
    await eventually(() => this.isRunning && isReady(), PATIENCE_MS).catch((cause) => {
      throw new Error(`${this.name} did not get ready:\n${this.output}`, { cause });
    });
    assert(this.isRunning, `${this.name} has exited:\n${this.output}`);
  }

  get isRunning() {
    return this.#process?.exitCode === null && this.#process.signalCode === null;
  }

  /** @param {string} main @param {string[]} args */
  javaArguments(main, ...args) {
    return [...JAVA_FLAGS, `-Djava.io.tmpdir=${this.folder}`, "-cp", join(jars(), "kafka/*"), main, ...args];
  }

  async stop() {
    if (!this.isRunning) return;
    this.#process.kill(this.stopSignal);
    await once(this.#process, "exit");
  }

  async remove() {
    await this.stop();
    rmSync(this.folder, { recursive: true });
  }
}

export class Postgres extends Daemon {
  #programs = postgresPrograms();
  #options = { ...postgresOwner(), cwd: this.folder, env: { PGDATA: join(this.folder, "data") } };

  constructor() {
    // It stops at once, as in a crash, and takes its connections' processes with it.
    super("postgres", "SIGQUIT");
  }

  async create() {
    this.port = await freePort();
    this.url = `postgres://postgres@127.0.0.1:${this.port}/postgres`;
    if (this.#options.uid) chownSync(this.folder, this.#options.uid, this.#options.gid);
    const args = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"];
    await run(join(this.#programs, "initdb"), args, this.#options);
    writeFileSync(join(this.folder, "data/postgresql.conf"), sharedSettings("postgresql.conf"));
    await this.start();
  }

  start() {
    const args = ["-p", String(this.port)];
    return this.launch(join(this.#programs, "postgres"), args, this.#options, () => this.sql("SELECT 1"));
  }

  /** @param {string} statements */
  sql(statements) {
    return run(join(this.#programs, "psql"), ["--no-psqlrc", "--command", statements, this.url]);
  }
}

export class Kafka extends Daemon {
  constructor() {
    super("kafka", "SIGKILL");
  }

  async create() {
    this.port = await freePort();
    this.brokers = `127.0.0.1:${this.port}`;
    const controller = `127.0.0.1:${await freePort()}`;
    const own = properties({
      "log.dirs": join(this.folder, "data"),
      listeners: `PLAINTEXT://${this.brokers},CONTROLLER://${controller}`,
      "advertised.listeners": `PLAINTEXT://${this.brokers}`,
      "controller.quorum.voters": `1@${controller}`,
    });
    writeFileSync(join(this.folder, "kafka.properties"), sharedSettings("kafka.properties") + own);
    const format = ["format", "--config", "kafka.properties", "--cluster-id", "ZHJpZnRsaW5lLXRlc3RzIQ"];
    await run("java", this.javaArguments("kafka.tools.StorageTool", ...format), { cwd: this.folder });
    await this.start();
  }

  start() {
    const listens = async () => {
      const socket = connect(this.port, "127.0.0.1");
      await once(socket, "connect");
      socket.destroy();
    };
    return this.launch("java", this.javaArguments("kafka.Kafka", "kafka.properties"), {}, listens);
  }
}

/** A standalone Kafka Connect worker with one connector, whose topics start with `crm.`. */
export class Debezium extends Daemon {
  constructor() {
    super("debezium", "SIGKILL");
  }

  /** @param {Postgres} postgres @param {Kafka} kafka */
  async create(postgres, kafka) {
    this.url = `http://127.0.0.1:${await freePort()}`;
    const worker = properties({
      "bootstrap.servers": kafka.brokers,
      listeners: this.url,
      "plugin.path": join(jars(), "plugins"),
      "offset.storage.file.filename": join(this.folder, "offsets"),
    });
    const connector = properties({
      name: "crm",
      "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
      "database.hostname": "127.0.0.1",
      "database.port": postgres.port,
      "database.user": "postgres",
      "database.dbname": "postgres",
      "plugin.name": "pgoutput",
      "topic.prefix": "crm",
      "poll.interval.ms": 50,
      "skipped.operations": "none",
      "retriable.restart.connector.wait.ms": 500,
      "slot.retry.delay.ms": 500,
      "slot.max.retries": 120,
    });
    writeFileSync(join(this.folder, "worker.properties"), sharedSettings("connect.properties") + worker);
    writeFileSync(join(this.folder, "connector.properties"), connector);
    await this.start();
  }

  start() {
    const main = "org.apache.kafka.connect.cli.ConnectStandalone";
    const isRunning = async () => {
      const status = await (await fetch(`${this.url}/connectors/crm/status`)).json();
      assert.equal(status.tasks?.[0]?.state, "RUNNING", JSON.stringify(status));
    };
    return this.launch("java", this.javaArguments(main, "worker.properties", "connector.properties"), {}, isRunning);
  }
}
