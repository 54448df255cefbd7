export { LosslessNumber } from "lossless-json";
export type { Changes } from "./changes.js";
export { Driftline } from "./client.js";
export { dependency, relationDependency } from "./dependency.js";
export * from "./errors.js";
export { encode as stringify } from "./json.js";
export type { Settings } from "./session.js";
export type * from "./types.js";
