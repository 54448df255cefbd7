import type { Answer, NewDependency, RelationAnswer } from "./types.js";

type Options = Pick<NewDependency, "any_change">;

/** Pins `field` as the lookup gave it, so that a change between the lookup and the write is not missed. */
export function dependency(answer: Answer, field: string, options: Options = {}): NewDependency {
  const { entity } = answer;
  const seen = answer.fields[field];
  if (seen?.value === undefined) {
    const verdict = seen?.freshness ?? answer.freshness;
    throw new TypeError(`the lookup of ${entity} (${verdict}) gave no value of "${field}" to depend on`);
  }
  return { entity, field, observed: seen.value, watermark: seen.watermark, as_of: seen.as_of, ...options };
}

/** Pins the children that `relation` gave. With `fields`, only those of their fields count. */
export function relationDependency(
  answer: RelationAnswer,
  options: Options & Pick<NewDependency, "fields"> = {},
): NewDependency {
  const { entity, relation, where, version, watermark, as_of } = answer;
  if (version === undefined) {
    throw new TypeError(`the ${relation} of ${entity} (${answer.freshness}) are not known, so cannot be depended on`);
  }
  return { entity, relation, observed: version, watermark, as_of, ...(where && { where }), ...options };
}
