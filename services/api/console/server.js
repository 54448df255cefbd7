// What /v1/status says now, and what it has said lately.

import * as api from "./api.js";
import { Timeline } from "./timeline.js";
import { Watch } from "./watch.js";

export const status = new Watch(() => api.status(), { every: 1000 });
export const timeline = new Timeline();

let clockOffset = 0;

status.addEventListener("change", () => {
  if (status.problem?.status === 401) timeline.clear();
  if (!status.data || status.problem) return;
  clockOffset = Date.parse(status.data.now) - Date.now();
  timeline.record(status.data, Date.now());
});

/** Ages go by the server's clock, since the browser's may be wrong. */
export function serverNow() {
  return Date.now() + clockOffset;
}

/** @param {"read" | "write" | "admin"} scope */
export function can(scope) {
  return status.data?.caller.scopes.some((held) => held === scope || held === "admin") ?? false;
}

export function sources() {
  return status.data?.sources ?? [];
}

export function unhealthySources() {
  return sources().filter((source) => source.health.state !== "ok");
}

export function entityTypes() {
  return sources().flatMap((source) => source.types);
}
