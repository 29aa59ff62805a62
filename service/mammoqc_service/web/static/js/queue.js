// The images that the worklist's filters name, in the order in which they are worked through.
// A cursor is a place in that order: a group and a position in it, such as "flagged.123".

import { api, parsed, query, request } from "./api.js";
import { claimNext } from "./claims.js";
import { may } from "./session.js";

const UNSCORED = ["skipped", "failed", "queued"];

/**
 * The midnight `days` after the start of a date, here or in UTC.
 * @type {(date: string, days: number, utc: boolean) => string}
 */
function midnight(date, days, utc) {
  const time = new Date(`${date}T00:00${utc ? "Z" : ""}`);
  if (utc) time.setUTCDate(time.getUTCDate() + days);
  else time.setDate(time.getDate() + days);
  return time.toJSON();
}

/**
 * The filters of an address, as the service takes them.
 * @type {(filters: Params) => Query}
 */
export function serviceFilters({ show, expected: _, state, since, until, utc, ...others }) {
  const scored = !UNSCORED.includes(show);
  return {
    ...others,
    category: scored && others.category,
    state: scored && state !== "any" && (state || "open"),
    since: since && midnight(since, 0, !!utc),
    until: until && midnight(until, 1, !!utc),
  };
}

/** @type {(filters: Params) => string[]} */
const groupsOf = ({ show, expected }) =>
  show ? [show] : ["flagged", ...(expected ? ["expected"] : []), "sampled"];

/**
 * Make one request, from a cursor on. `rest` is where the next begins, or null at the end.
 * @template {{next_cursor: string | null}} Answer
 * @param {Params} filters
 * @param {string} cursor
 * @param {(parameters: Query) => Promise<Answer>} ask
 */
async function step(filters, cursor, ask) {
  const [named, position] = cursor.split(".");
  const groups = groupsOf(filters);
  const [group, following = null] = groups.slice(Math.max(groups.indexOf(named), 0));
  const answer = await ask({ ...serviceFilters(filters), show: group, cursor: position });
  return {
    ...answer,
    group,
    rest: answer.next_cursor ? `${group}.${answer.next_cursor}` : following,
  };
}

/**
 * Gives a function that reads one page. A page that has not changed is not sent or audited again.
 * @param {Params} filters
 * @param {number} limit
 * @param {AbortSignal} signal
 */
export function pageReader(filters, limit, signal) {
  /** @type {Map<string, {tag: string, page: Api.Worklist}>} */
  const known = new Map();
  /** @type {(parameters: Query) => Promise<Api.Worklist>} */
  async function ask(parameters) {
    const last = known.get(query(parameters));
    const headers = last && { "If-None-Match": last.tag };
    const options = { parameters: { ...parameters, limit }, headers, signal };
    const { response, body } = await request("worklist", options);
    if (last && response.status === 304) return last.page;
    const page = await parsed(body);
    known.set(query(parameters), { tag: response.headers.get("ETag") ?? "", page });
    return page;
  }
  return (/** @type {string} */ cursor) => step(filters, cursor, ask);
}

/**
 * The next image, which is then this reviewer's. `from` is the cursor that follows it.
 * @type {(filters: Params, cursor?: string) => Promise<{id: string, from: string} | null>}
 */
export async function next(filters, cursor = "") {
  const ask = may("review") ? claimNext : lookAtNext;
  const { id, group, next_cursor, rest } = await step(filters, cursor, ask);
  if (id) return { id, from: `${group}.${next_cursor}` };
  return rest === null ? null : next(filters, rest);
}

/** @type {(parameters: Query) => Promise<Api.NextImage>} */
async function lookAtNext(parameters) {
  const { items, next_cursor } = await api("worklist", { parameters: { ...parameters, limit: 1 } });
  return { id: items[0]?.id, next_cursor: items[0] ? `${items[0].position}` : next_cursor };
}

/** The cursor that follows an entry. @type {(group: string, entry: Api.Entry) => string} */
export const after = (group, entry) => `${group}.${entry.position}`;

/** The cursor from which the image before `cursor` comes again. @param {string} cursor */
export const including = (cursor) => cursor.replace(/\d+$/, (position) => `${+position + 1}`);

/**
 * Whether the cursor `one` is at `other` or further down the list.
 * @type {(filters: Params, one: string, other: string) => boolean}
 */
export function hasReached(filters, one, other) {
  const [[group, position], [otherGroup, otherPosition]] = [one.split("."), other.split(".")];
  const groups = groupsOf(filters);
  const groupsAhead = groups.indexOf(group) - groups.indexOf(otherGroup);
  return groupsAhead ? groupsAhead > 0 : +position <= +otherPosition;
}
