// What is wrong and what to do about it, then how far each source can be trusted and what agents have been told.

/** @import { EntityType, Page, Source, Status, Visit } from "../types.js" */
/** @import { Child } from "../dom.js" */
import * as api from "../api.js";
import { h } from "../dom.js";
import { charts } from "../parts/charts.js";
import { healthCard, problemCard } from "../parts/health.js";
import { card, empty, heading, note, serverText, table } from "../parts/layout.js";
import { live } from "../parts/live.js";
import { ago, tag } from "../parts/values.js";
import { can, status, timeline } from "../server.js";
import { sum, total } from "../timeline.js";
import { Watch } from "../watch.js";
import { count, duration, exactDuration, percent } from "../words.js";

const MOST_COUNTED = 50;
const UNKNOWN = "–";

/** @typedef {{ stale: string, quarantined: string }} Queues */
/** @type {Queues} */
const UNCOUNTED = { stale: UNKNOWN, quarantined: UNKNOWN };

function storeProblem() {
  return problemCard({
    title: "The store is out of reach",
    isSevere: true,
    cause: "Driftline's own database does not answer.",
    effect: "Memories cannot be checked or changed, and only cached entities are answered.",
    remedy: serverText("Start the database, or correct `store.url`. Driftline reconnects by itself."),
  });
}

/** @param {string} cause */
function modelProblem(cause) {
  return problemCard({
    title: "The embedding model is not running",
    isSevere: false,
    cause: serverText(cause),
    effect: "Searches match by words alone.",
    remedy: serverText("If this lasts, check `embeddings.model`. Driftline keeps trying to load it."),
  });
}

/** The worst first. @param {Status} status */
function problems({ store, sources, embeddings }) {
  const failing = sources.filter(({ health }) => health.state === "failing");
  const behind = sources.filter(({ health }) => health.state === "behind");
  const isWell = store.reachable && sources.length > 0 && failing.length + behind.length === 0;
  const healthy = sources.length === 1 ? "The source is healthy." : `All ${sources.length} sources are healthy.`;
  return h(
    "div",
    { class: "stack problems", "data-key": "problems" },
    !store.reachable && storeProblem(),
    failing.map(healthCard),
    behind.map(healthCard),
    embeddings?.unavailable && modelProblem(embeddings.unavailable),
    isWell && h("p", { class: "notice well" }, h("strong", {}, healthy)),
  );
}

/** @param {string} label @param {string} figure @param {Child} detail */
function tile(label, figure, detail) {
  return h("div", { class: "tile" }, h("dt", {}, label), h("dd", { class: "reading" }, figure), h("dd", {}, detail));
}

/** @param {Source[]} sources @param {Queues} queues */
function tiles(sources, { stale, quarantined }) {
  const answers = sum(sources.flatMap(({ name }) => timeline.of(name, Date.now())).map((sample) => sample.answers));
  const lookups = total(answers);
  const fresh = lookups ? percent(answers.fresh / lookups) : UNKNOWN;
  const letters = sources.reduce((all, source) => all + (source.dead_letters ?? NaN), 0);
  const unread = Number.isNaN(letters) ? UNKNOWN : letters.toLocaleString("en");
  return h(
    "dl",
    { class: "tiles" },
    tile("Stale memories", stale, h("a", { href: "#/review" }, "Review them")),
    tile("In quarantine", quarantined, h("a", { href: "#/quarantine" }, "Approve or retract")),
    tile("Dead letters", unread, h("a", { href: "#/dead-letters" }, "See the records")),
    tile("Fresh answers", fresh, `Of ${count(lookups, "recent lookup")}`),
  );
}

/** @param {Source} source @param {EntityType} type */
function typeRow(source, type) {
  const { name, frontier_lag_seconds: lag, last_doubt: doubt, epoch, answers } = type;
  const cells = [
    name,
    [h("code", {}, type.table), source.feed && !type.seen_in_feed && [" ", tag("no events yet", "warning")]],
    type.values === "feed" ? "The feed" : "Reads",
    lag === null ? UNKNOWN : duration(Number(lag)),
    exactDuration(Number(type.budget_seconds)),
    doubt ? [doubt.replaceAll("_", " "), epoch && [", ", ago(epoch)]] : "None",
    total(answers) ? `${percent(answers.fresh / total(answers))} of ${total(answers).toLocaleString("en")}` : UNKNOWN,
  ];
  return { key: name, cells };
}

/** What the checks of the set-up found, besides the error that the page leads with. @param {Source} source */
function findings({ setup, health }) {
  const others = (setup?.findings ?? []).filter(({ cause }) => cause !== health.cause);
  if (others.length === 0) return null;
  const items = others.map(({ cause, remedy }) => h("li", {}, h("p", {}, serverText(cause)), note(serverText(remedy))));
  const summary = h("summary", {}, `${count(others.length, "remark")} on its set-up`);
  return h("details", { class: "findings" }, summary, h("ul", { class: "stack" }, items));
}

const HEALTH_TAGS = /** @type {const} */ ({
  ok: ["healthy", "good"],
  behind: ["behind", "warning"],
  failing: ["failing", "bad"],
});

/** @param {Source} source */
function sourceCard(source) {
  const { name, feed, reader, audit, health } = source;
  const [label, tone] = HEALTH_TAGS[health.state];
  const tags = [
    tag(label, tone),
    tag(feed ? { kafka: "Kafka feed", push: "Pushed feed" }[feed] : "No feed"),
    reader && (reader.breaker_open ? tag("reads paused after failures", "warning") : tag("direct reads")),
    audit && tag(`${count(audit.checked, "audit")}, ${audit.misses} missed`, audit.misses ? "warning" : "plain"),
  ];
  const columns = ["Type", "Table", "Values from", "Lag", "Budget", "Last doubt", "Fresh since start"];
  const rows = source.types.map((type) => typeRow(source, type));
  return card(name, tags, charts(source), table(`Types of ${name}`, columns, rows), findings(source));
}

/** @returns {Promise<Queues>} */
async function countQueues() {
  if (!can("read")) return UNCOUNTED;
  const [stale, held] = await Promise.all([
    api.memories({ ...api.WATCH, freshness: "stale", limit: 1 }),
    api.memories({ ...api.WATCH, state: "quarantined", limit: MOST_COUNTED }),
  ]);
  const quarantined = `${held.results.length}${held.next_cursor ? "+" : ""}`;
  return { stale: stale.total?.toLocaleString("en") ?? UNKNOWN, quarantined };
}

function invitation() {
  const link = h("a", { href: "#/demo" }, "Edit the sample CRM or pause its feed");
  return h("p", { class: "invitation" }, "This is the demo. ", link, ", and watch the verdicts change.");
}

/** @param {Visit} visit @returns {Page} */
export function overviewPage({ signal }) {
  const queues = new Watch(countQueues, { every: 4000, signal });
  const advice = ["Run ", h("code", {}, "driftline init"), " to connect a database. Memories work without one."];
  /** @param {Status} status */
  const render = (status) => [
    problems(status),
    status.demo && invitation(),
    tiles(status.sources, (queues.isLive && queues.data) || UNCOUNTED),
    status.sources.map(sourceCard),
    status.sources.length === 0 && empty("No sources", advice),
  ];
  const summary = "Whether each source can be trusted now, and what is waiting for a person.";
  return { title: "Overview", content: [heading("Overview", summary), live(status, signal, render, queues)] };
}
