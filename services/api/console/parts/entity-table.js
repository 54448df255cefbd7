// Entities of one type in a table, each with its main fields and its verdict.

/** @import { Lookup } from "../types.js" */
import { lookupBudget, mainFields } from "../catalog.js";
import { h } from "../dom.js";
import { table } from "./layout.js";
import { budgeted, entityLink, value } from "./values.js";

/** @param {string} label @param {Lookup[]} answers */
export function entityTable(label, answers) {
  const fields = mainFields(answers);
  const rows = answers.map((answer) => {
    const values = fields.map((name) => h("span", { class: "clamped" }, value(answer.fields[name]?.value)));
    return {
      key: answer.entity,
      cells: [entityLink(answer.entity), ...values, budgeted(answer, lookupBudget(answer))],
    };
  });
  return table(label, ["Entity", ...fields, "Verdict"], rows);
}
