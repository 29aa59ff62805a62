// Telling the service which image is open here, so that it hands colleagues other studies.

import { api } from "./api.js";
import { el, every, put } from "./dom.js";
import { here } from "./route.js";
import { caller, recall, remember } from "./session.js";
import { person } from "./words.js";

const RENEW_MS = 20000;

/** @type {Promise<unknown>} */
let last = Promise.resolve();

/**
 * One at a time, so that a late renewal cannot take the place of the next image's claim.
 * @type {(method: string, path: string, options?: import("./api.js").Options) => Promise<any>}
 */
function send(method, path, options) {
  const tab = recall("tab") ?? crypto.getRandomValues(new Uint32Array(2)).join("-");
  remember("tab", tab);
  const sent = last.then(() => api(`claims/${tab}${path}`, { method, seconds: 15, ...options }));
  last = Promise.allSettled([sent]);
  return sent;
}

/** @type {(parameters: Query) => Promise<Api.NextImage>} */
export const claimNext = (parameters) => send("POST", "/next", { parameters });

/**
 * Hold an image while its page is shown. The element says so if a colleague was there first.
 * @type {(id: string, signal: AbortSignal) => HTMLElement}
 */
export function hold(id, signal) {
  const warning = el("p.colleague", { role: "status" });
  async function renew() {
    const { held_by } = await send("PUT", "", { json: { id }, signal });
    const who = held_by === caller.name ? "Another window" : held_by && person(held_by);
    put(warning, who && `${who} has this study open too.`);
  }
  // Failures do no harm: a claim lapses, and the service refuses a verdict that is out of date.
  renew().catch(() => {});
  every(RENEW_MS, renew, signal);
  signal.addEventListener("abort", () => {
    if (here().page !== "images") send("DELETE", "").catch(() => {});
  });
  return warning;
}
