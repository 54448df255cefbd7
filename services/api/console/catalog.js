// What the configuration says of entities: their budgets, their parents, and the fields that tell them apart.

/** @import { Lookup, Memory, Target } from "./types.js" */
import { splitEntity } from "./api.js";
import { entityTypes } from "./server.js";

const MAIN_FIELDS = 4;
/** Names that usually say what a row is, the most telling first. */
const TELLING = [/^(name|title|subject)$/i, /name$/i, /^(status|state|stage)$/i, /email/i, /^(plan|total|amount)$/i];

/** @param {string} entity */
export function typeOf(entity) {
  const { type } = splitEntity(entity);
  return entityTypes().find(({ name }) => name === type);
}

/** @param {string} entity @param {string} relation */
function childTypeOf(entity, relation) {
  const { type } = splitEntity(entity);
  return entityTypes().find((child) => child.belongs_to.some((to) => to.type === type && to.relation === relation));
}

/** In seconds. With neither a field nor a relation, it is that of the entity's existence. @param {Target} target */
export function budgetOf({ entity, field = "", relation }) {
  if (!entity) return undefined;
  const type = relation ? childTypeOf(entity, relation) : typeOf(entity);
  if (!type) return undefined;
  // A path into a JSON column has the budget of the nearest configured field above it.
  const configured = Object.entries(type.field_budget_seconds).filter(([name]) => `${field}/`.startsWith(`${name}/`));
  configured.sort(([a], [b]) => b.length - a.length);
  return Number(configured[0]?.[1] ?? type.budget_seconds);
}

/** @param {Target[]} targets */
function shortestBudget(targets) {
  const budgets = targets.flatMap((target) => budgetOf(target) ?? []);
  return budgets.length > 0 ? Math.min(...budgets) : undefined;
}

/** The shortest among its fields. @param {Lookup} answer */
export function lookupBudget({ entity, fields }) {
  return shortestBudget(Object.keys(fields).map((field) => ({ entity, field }))) ?? budgetOf({ entity });
}

/** The shortest among its dependencies. @param {Memory} memory */
export function memoryBudget(memory) {
  return shortestBudget(memory.depends_on);
}

/** @param {unknown[]} parts */
function idOf(parts) {
  if (parts.length === 1) return String(parts[0]);
  return parts.map((part) => String(part).replace(/[\\,]/g, "\\$&")).join(",");
}

/** @param {Lookup} answer @returns {string[]} */
export function parentsOf({ entity, fields }) {
  const parents = (typeOf(entity)?.belongs_to ?? []).flatMap(({ type, by }) => {
    const key = by.map((column) => fields[column]?.value);
    return key.some((part) => part === undefined || part === null) ? [] : `${type}:${idOf(key)}`;
  });
  return [...new Set(parents)];
}

/** @param {string} field */
function rank(field) {
  const place = TELLING.findIndex((pattern) => pattern.test(field));
  return place < 0 ? TELLING.length : place;
}

/** The few fields to show of entities of one type, in a list. @param {Lookup[]} answers */
export function mainFields(answers) {
  const type = answers[0] && typeOf(answers[0].entity);
  const keys = [...(type?.key ?? []), ...(type?.belongs_to ?? []).flatMap(({ by }) => by)];
  const names = new Set(answers.flatMap((answer) => Object.keys(answer.fields)));
  const fields = [...names].filter((name) => !keys.includes(name));
  return fields.sort((a, b) => rank(a) - rank(b)).slice(0, MAIN_FIELDS);
}
