// @ts-nocheck
// The images that the worklist's filters name, in the order in which they are worked through.

import { api } from "./api.js";

/** Midnight here, `days` after the date. */
function midnight(date, days) {
  const time = new Date(`${date}T00:00`);
  time.setDate(time.getDate() + days);
  return time.toJSON();
}

/** Yields pages, from the place `from` on. Unless `show` says otherwise: flags, then spot checks. */
export async function* pages(filters, limit, signal, from = "") {
  const { show, state, category, since, until, ...dimensions } = filters;
  const judgeable = !["skipped", "failed", "queued"].includes(show);
  const parameters = {
    ...dimensions,
    limit,
    category: judgeable && category,
    state: judgeable && state !== "any" && (state || "open"),
    since: since && midnight(since, 0),
    until: until && midnight(until, 1),
  };
  const groups = show ? [show] : ["flagged", "sampled"];
  let [start, cursor] = from.split(".");
  for (const group of groups.slice(Math.max(groups.indexOf(start), 0))) {
    do {
      const page = await api("worklist", {
        parameters: { ...parameters, show: group, cursor },
        signal,
      });
      cursor = page.next_cursor;
      yield { ...page, group };
    } while (cursor);
  }
}

/** The place in the queue that follows an entry. */
export const after = (group, entry) => `${group}.${entry.position}`;

/** The place from which the image that `place` follows comes again, if it still fits. */
export const including = (place) => place.replace(/\d+$/, (position) => Number(position) + 1);

/** Asked of the service each time, so what a colleague has judged meanwhile is passed over. */
export async function next(filters, signal, from) {
  for await (const { items, group } of pages(filters, 1, signal, from)) {
    if (items.length) return { id: items[0].id, from: after(group, items[0]) };
  }
  return null;
}
