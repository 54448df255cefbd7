// The demo's controls: the sample CRM's rows, each value beside the verdict that an agent would get for it.

/** @import { Demo, DemoRow, Lookup, Memory, Page, Visit } from "../types.js" */
import * as api from "../api.js";
import { h } from "../dom.js";
import { invalid, Problem } from "../http.js";
import { isNumber, isSame, parse } from "../json.js";
import { charts } from "../parts/charts.js";
import { ask, attempt } from "../parts/dialog.js";
import { icon } from "../parts/icons.js";
import { button, card, heading, input, labelled, note, table } from "../parts/layout.js";
import { live } from "../parts/live.js";
import { memoryList } from "../parts/memory-list.js";
import { entityLink, tag, value, verdict } from "../parts/values.js";
import { isStale } from "../review/evidence.js";
import { sources } from "../server.js";
import { reloadAll, Watch } from "../watch.js";
import { capitalize, count } from "../words.js";

/** The sample agent's, so that a paused feed shows within seconds. */
const BUDGET_SECONDS = 3;
/** The fields that say what a row is come first. */
const TITLES = ["name", "subject"];

/** @param {string} entity @param {string} field @param {unknown} current @param {boolean} isChanging */
function edit(entity, field, current, isChanging) {
  const control = input("value", { value: String(current), required: true, autofocus: true });
  const entered = () => {
    if (!isNumber(current)) return control.value;
    if (!/^-?(0|[1-9]\d*)$/.test(control.value.trim())) throw invalid(`The value of ${field} must be a whole number.`);
    return parse(control.value);
  };
  ask({
    title: `Edit ${entity}`,
    body: [
      labelled(field, control),
      note("This writes to the CRM. Driftline hears of it only through the feed, or a read."),
      isChanging && note("The demo changes this value every few seconds. It stops once you have edited it."),
    ],
    verb: "Save",
    submit: async () => {
      await api.editCrm(entity, field, entered());
      return { summary: `Saved the ${field} of ${entity} in the CRM.` };
    },
  });
  control.select();
}

/** @param {DemoRow} row @param {string} field @param {Lookup | undefined} answer @param {Demo} demo */
function cell({ entity, values }, field, answer, { changing }) {
  const isChanging = changing.some((target) => target.entity === entity && target.field === field);
  const [current, held] = [values[field], answer?.fields[field]];
  const differs = held?.value !== undefined && !isSame(held.value, current);
  const name = h("span", { class: "unseen" }, ` (edit ${field} of ${entity})`);
  const control = { type: "button", class: "editable", onclick: () => edit(entity, field, current, isChanging) };
  const judged = held ?? answer;
  return [
    h("button", control, value(current), name, icon("pencil")),
    isChanging && h("span", { class: "changing", title: "The demo changes this by itself" }, icon("cycle")),
    h("p", { class: "held" }, judged && verdict(judged), differs && h("span", {}, "holds ", value(held.value))),
  ];
}

/** @param {Demo} demo @param {Map<string, Lookup>} answers */
function crmTables(demo, answers) {
  return [...Map.groupBy(demo.rows, ({ entity }) => api.splitEntity(entity).type)].map(([type, group]) => {
    const fields = Object.keys(group[0]?.values ?? {}).filter((field) => field !== "id" && !field.endsWith("_id"));
    fields.sort((a, b) => Number(TITLES.includes(b)) - Number(TITLES.includes(a)));
    const body = group.map((row) => ({
      key: row.entity,
      cells: [entityLink(row.entity), ...fields.map((field) => cell(row, field, answers.get(row.entity), demo))],
    }));
    return table(`${capitalize(type)}s`, [type, ...fields].map(capitalize), body);
  });
}

/** @param {Demo} demo */
function feedControls({ paused, waiting }) {
  const toggle = () => attempt(() => api.pauseFeed(!paused).then(reloadAll));
  const control = button(paused ? "Resume the feed" : "Pause the feed", toggle, "primary");
  // One key for both labels, so that the button keeps the focus when it is pressed.
  control.dataset.key = "toggle";
  return [paused ? tag(`Paused, ${count(waiting, "event")} waiting`, "warning") : tag("feed running"), control];
}

/** @param {api.Terms} terms */
async function load(terms) {
  const demo = await api.demo();
  const budgeted = { max_age: `${BUDGET_SECONDS}s`, ...terms };
  const lookups = await api.lookUpAll(
    demo.rows.map(({ entity }) => ({ entity })),
    budgeted,
  );
  const { results: memories } = await api.memories({ ...budgeted, limit: 25 });
  const answers = new Map(lookups.flatMap((answer) => (answer instanceof Problem ? [] : [[answer.entity, answer]])));
  return { demo, answers, memories };
}

/** The stale come first, so that the effect of an edit is in view. @param {Memory[]} memories */
function memoriesCard(memories) {
  const sorted = memories.toSorted((a, b) => Number(isStale(b)) - Number(isStale(a)));
  const list = memoryList(sorted, { brief: true, budget: BUDGET_SECONDS });
  const queue = memories.some(isStale) && h("a", { href: "#/review" }, "Review the stale ones");
  return card("The agent's memories", queue, memories.length > 0 ? list : note("There are none."));
}

/** @param {Visit} visit @returns {Page} */
export function demoPage({ signal }) {
  const watch = new Watch(load, { every: 1000, signal });
  const budgets = `Verdicts here have a ${BUDGET_SECONDS} s budget. Other pages use each type's own, which is longer.`;
  const body = live(watch, signal, ({ demo, answers, memories }) => {
    const read = button("Let Driftline read it", () => watch.reload(api.RECHECK));
    const legend = demo.changing.length > 0 && note(icon("cycle"), " Changes by itself, until you edit it.");
    const crm = card("The CRM", read, crmTables(demo, answers), legend);
    return [
      h("div", { class: "card feed" }, h("p", {}, budgets), h("div", { class: "actions" }, feedControls(demo))),
      h("div", { class: "columns demo" }, crm, memoriesCard(memories)),
      card("The feed", null, sources().map(charts)),
    ];
  });
  const summary =
    "Edit a value, and the memories that mention it go stale. Pause the feed, and within seconds nothing is called fresh.";
  return { title: "Sample CRM", content: [heading("Sample CRM", summary), body] };
}
