// What a reviewer can do to a memory.

/** @import { Question } from "../parts/dialog.js" */
/** @import { Memory } from "../types.js" */
import { askWhenReady } from "../parts/dialog.js";
import { button, note } from "../parts/layout.js";
import { can, status } from "../server.js";
import { approval, confirmation, retraction } from "./acts.js";
import { correction } from "./correct.js";

/** The key that presses each button of the row in focus. */
export const SHORTCUTS = { Approve: "a", Correct: "e", Confirm: "c", Retract: "x" };

/** @param {Memory} memory */
export function mayChange(memory) {
  const user = status.data?.caller.user_id;
  return can("write") && (!user || user === memory.user_id);
}

/** @param {keyof typeof SHORTCUTS} label @param {() => Promise<Question>} prepare @param {Parameters<typeof button>[2]} [tone] */
function actButton(label, prepare, tone) {
  const control = button(label, () => askWhenReady(prepare), tone);
  control.dataset.shortcut = SHORTCUTS[label];
  return control;
}

/**
 * The buttons that the memory's state and the key's scopes allow.
 * @param {Memory} memory @param {(id: string) => void} [afterCorrection] It is given the new revision.
 */
export function reviewButtons(memory, afterCorrection) {
  const { state } = memory;
  if (state === "superseded" || state === "retracted") return null;
  if (!can("write")) return note("This key cannot change memories.");
  if (!mayChange(memory)) return note("This key can change only its own user's memories.");

  const confirm = actButton("Confirm", () => confirmation(memory));
  const retract = actButton("Retract", async () => retraction(memory), "danger");
  if (state === "expired") return confirm;
  if (state === "active")
    return [actButton("Correct", () => correction(memory, afterCorrection), "primary"), confirm, retract];
  if (!can("admin")) return [note("Approving needs an admin key."), retract];
  return [actButton("Approve", () => approval(memory), "primary"), retract];
}
