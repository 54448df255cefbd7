import type { components, operations } from "./schema.js";

/** Every schema of the OpenAPI document, by name. */
export type Schemas = components["schemas"];

export type Answer = Schemas["Answer"];
export type Memory = Schemas["Memory"];
export type MemoryNotice = Schemas["MemoryNotice"];
export type Mention = Schemas["Mention"];
export type NewDependency = Schemas["NewDependency"];
export type Notice = Schemas["Notice"];
export type Problem = Schemas["Problem"];
export type RelationAnswer = Schemas["RelationAnswer"];
export type Saved = Schemas["Saved"];

export type ChangeEvent =
  /** Something may have changed in the source, or a memory was superseded or retracted. */
  | { event: "stale"; data: Notice }
  /** Something that a memory rests on has changed. Read the memory for its verdict. */
  | { event: "memory"; data: MemoryNotice }
  /** The log no longer reaches the stream's place, so anything may have changed. The stream goes on from now. */
  | { event: "reset" };

type Query<Name extends keyof operations> = NonNullable<operations[Name]["parameters"]["query"]>;

export type ReadOptions = Query<"get_memory">;
export type LookupOptions = Omit<Query<"lookup">, "fields"> & { fields?: string[] };
export type RelationOptions = Omit<Query<"children">, "fields" | "where"> & {
  fields?: string[];
  where?: Record<string, unknown>;
};
export type BatchOptions = LookupOptions & { consistent?: boolean };
export type TokenOptions = Omit<Schemas["TokenRequest"], "entity">;
export type ListOptions = Omit<Query<"list_memories">, "metadata"> & { metadata?: Record<string, unknown> };
export type FindOptions = Omit<Schemas["FindRequest"], "type" | "where">;
export type SearchOptions = Omit<Schemas["SearchRequest"], "query">;
export type ContextOptions = Omit<Schemas["ContextRequest"], "entities">;
export type ChangesOptions = Query<"changes">;
export type ExtractOptions = Omit<Schemas["ExtractRequest"], "messages">;
export type LintOptions = Query<"lint">;
export type ConfirmOptions = Omit<Schemas["Testimony"], "observed"> & {
  observed?: (Schemas["Sighting"] | Schemas["Change"])[] | null;
};
export type AddOptions = Omit<Schemas["NewMemory"], "text"> & { idempotency_key?: string };
