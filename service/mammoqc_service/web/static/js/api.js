// The REST API. Addresses are relative, so that a proxy can serve the page under any path.

import { caller, endSession, token } from "./session.js";

/**
 * `seconds` is how long to wait for the whole answer, or null for no limit.
 * @typedef {{parameters?: Query, json?: object, seconds?: number | null, headers?: Params}} Extras
 * @typedef {Omit<RequestInit, "headers"> & Extras} Options
 */

export class ApiError extends Error {
  /**
   * @param {number} status 0 if no answer came
   * @param {string} detail
   * @param {string[]} ids
   */
  constructor(status, detail, ids = []) {
    super(detail);
    this.status = status;
    this.ids = ids;
  }
}

/** @param {unknown} error */
export const statusOf = (error) => (error instanceof ApiError ? error.status : null);

/**
 * The parameters that have a value, as they follow a path.
 * @param {Query} parameters
 */
export function query(parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value);
  return given.length ? `?${new URLSearchParams(given.map(([k, v]) => [k, String(v)]))}` : "";
}

/**
 * @param {string} path
 * @param {Options} options
 */
export async function request(path, { parameters, json, seconds = 60, ...options } = {}) {
  const headers = { ...options.headers, ...identity() };
  if (json) {
    headers["Content-Type"] = "application/json";
    options.body = JSON.stringify(json);
  }
  const limit = seconds ? AbortSignal.timeout(1000 * seconds) : null;
  const signal = AbortSignal.any([limit, options.signal].filter((one) => !!one));
  const answer = await fetch(`v1/${path}${query(parameters)}`, { ...options, headers, signal })
    .then(async (response) => ({ response, body: await response.blob() }))
    .catch(() => {
      options.signal?.throwIfAborted();
      const fault = limit?.aborted ? "did not answer in time" : "cannot be reached";
      throw new ApiError(0, `The service ${fault}.`);
    });
  if (answer.response.ok || answer.response.status === 304) return answer;
  throw await refusal(answer.response.status, answer.body);
}

/** The name lets the service notice if a proxy has signed in somebody else meanwhile. */
function identity() {
  return /** @type {Params} */ ({
    ...(token.get() && { Authorization: `Bearer ${token.get()}` }),
    ...(caller.name && { "Mammoqc-Caller": encodeURIComponent(caller.name) }),
  });
}

/** @type {(status: number, body: Blob) => Promise<ApiError>} */
async function refusal(status, body) {
  if (caller.name && status === 401) {
    token.forget();
    endSession("The service no longer accepts your token.");
  }
  if (status === 412) endSession();
  const { detail, ids } = await parsed(body).catch(() => ({}));
  return new ApiError(status, detail ?? `The service answered ${status}.`, ids);
}

/** @param {Blob} body */
export const parsed = async (body) => JSON.parse((await body.text()) || "null");

/**
 * @param {string} path
 * @param {Options} [options]
 */
export const api = async (path, options) => parsed((await request(path, options)).body);

/**
 * Load a picture into `img`. It is fetched here, as an `img` would send no token.
 * @type {(img: HTMLImageElement, id: string, kind: string, signal: AbortSignal) => Promise<void>}
 */
export async function loadPicture(img, id, kind, signal) {
  const { body } = await request(`images/${id}/${kind}`, { signal });
  img.src = URL.createObjectURL(body);
  await img.decode().finally(() => URL.revokeObjectURL(img.src));
}

/**
 * @param {string} path
 * @param {Query} [parameters]
 */
export async function download(path, parameters) {
  const href = URL.createObjectURL((await request(path, { parameters, seconds: null })).body);
  Object.assign(document.createElement("a"), { href, download: path.split("/").at(-1) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
