// The demo's controls: the sample CRM's rows, each value beside the verdict that an agent would get for it.

/** @import { Demo, DemoRow, Lookup, Page, Visit } from "../types.js" */
import * as api from "../api.js";
import { h } from "../dom.js";
import { invalid, Problem } from "../http.js";
import { isNumber, parse } from "../json.js";
import { charts } from "../parts/charts.js";
import { ask, attempt } from "../parts/dialog.js";
import { icon } from "../parts/icons.js";
import { button, card, heading, input, labelled, note, table } from "../parts/layout.js";
import { live } from "../parts/live.js";
import { memoryList } from "../parts/memory-list.js";
import { entityLink, tag, value, verdict } from "../parts/values.js";
import { sources } from "../server.js";
import { reloadAll, Watch } from "../watch.js";
import { capitalize, count } from "../words.js";

/** The sample agent's, so that a paused feed shows within seconds. */
const BUDGET = "3s";
/** The fields that say what a row is come first. */
const TITLES = ["name", "subject"];

/** @param {string} entity @param {string} field @param {unknown} current */
function edit(entity, field, current) {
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
    ],
    verb: "Save",
    submit: async () => {
      await api.editCrm(entity, field, entered());
      return `Saved the ${field} of ${entity} in the CRM.`;
    },
  });
  control.select();
}

/** @param {DemoRow} row @param {string} field @param {Lookup | undefined} answer */
function cell({ entity, values }, field, answer) {
  const [current, held] = [values[field], answer?.fields[field]];
  const differs = held?.value !== undefined && JSON.stringify(held.value) !== JSON.stringify(current);
  const name = h("span", { class: "unseen" }, ` (edit ${field} of ${entity})`);
  const control = { type: "button", class: "editable", onclick: () => edit(entity, field, current) };
  const judged = held ?? answer;
  return [
    h("button", control, value(current), name, icon("pencil")),
    h("p", { class: "held" }, judged && verdict(judged), differs && h("span", {}, "holds ", value(held.value))),
  ];
}

/** @param {DemoRow[]} rows @param {Map<string, Lookup>} answers */
function crmTables(rows, answers) {
  return [...Map.groupBy(rows, ({ entity }) => api.splitEntity(entity).type)].map(([type, group]) => {
    const fields = Object.keys(group[0]?.values ?? {}).filter((field) => field !== "id" && !field.endsWith("_id"));
    fields.sort((a, b) => Number(TITLES.includes(b)) - Number(TITLES.includes(a)));
    const body = group.map((row) => ({
      key: row.entity,
      cells: [entityLink(row.entity), ...fields.map((field) => cell(row, field, answers.get(row.entity)))],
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
  return [paused ? tag(`Paused, ${count(waiting, "event")} waiting`, "warning") : tag("running"), control];
}

/** @param {api.Terms} terms */
async function load(terms) {
  const demo = await api.demo();
  const budgeted = { max_age: BUDGET, ...terms };
  const lookups = await api.lookUpAll(
    demo.rows.map(({ entity }) => ({ entity })),
    budgeted,
  );
  const { results: memories } = await api.memories({ ...budgeted, limit: 25 });
  const answers = new Map(lookups.flatMap((answer) => (answer instanceof Problem ? [] : [[answer.entity, answer]])));
  return { demo, answers, memories };
}

/** @param {Visit} visit @returns {Page} */
export function demoPage({ signal }) {
  const watch = new Watch(load, { every: 1000, signal });
  const body = live(watch, signal, ({ demo, answers, memories }) => [
    card("The feed", feedControls(demo), sources().map(charts)),
    h(
      "div",
      { class: "columns demo" },
      card(
        "The CRM",
        button("Let Driftline read it", () => watch.reload(api.RECHECK)),
        crmTables(demo.rows, answers),
      ),
      card("The agent's memories", null, memories.length > 0 ? memoryList(memories) : note("There are none.")),
    ),
  ]);
  const summary =
    "Edit a value, and the memories that mention it go stale. Pause the feed, and within seconds nothing is called fresh.";
  return { title: "Sample CRM", content: [heading("Sample CRM", summary), body] };
}
