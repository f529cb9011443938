// Talking to the supervisor.
import { toast } from "./dom.js";

/** A reviver that keeps every digit of a whole number which is too large for JavaScript's. */
export const exactly = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && context
    ? JSON.rawJSON(context.source)
    : value;

export async function call(operation, parameters = {}, options = {}) {
  const response = await fetch(`api/${operation}`, {
    method: "POST",
    body: JSON.stringify(parameters),
    ...options,
  });
  const body = JSON.parse(await response.text(), exactly);
  if (!response.ok) throw Object.assign(new Error(body.message), { code: body.code });
  return body.result;
}

/** A call that the user asked for: a refusal is shown, and the page is brought up to date. */
export async function perform(operation, parameters) {
  try {
    return { result: await call(operation, parameters) };
  } catch (error) {
    toast(
      error.code === "busy" ? "A run is in progress. Try again when it has ended." : error.message,
    );
  } finally {
    dispatchEvent(new Event("performed"));
  }
}

/** Like `work`, but a call is ignored while an earlier one is under way, as in a double-click. */
export function oneAtATime(work) {
  let busy = false;
  return async (...given) => {
    if (busy || given[0]?.detail > 1) return;
    busy = true;
    try {
      return await work(...given);
    } finally {
      busy = false;
    }
  };
}

export const picture = (path) => `picture?path=${encodeURIComponent(path)}`;

/** Call `work` again and again while the tab is in view, until `signal` is aborted. */
export async function poll(work, milliseconds, signal) {
  while (!signal?.aborted) {
    if (!document.hidden) await work();
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
  }
}
