// Where in the page one is. It is all in the address, so that any view can be linked to.

import { query } from "./api.js";
import { recall, remember } from "./session.js";

/** @type {(path: string, parameters?: Query) => string} */
export const link = (path, parameters) => `#/${path}${query(parameters)}`;

/** @type {(id: string, parameters?: Query) => string} */
export const imageLink = (id, parameters) => link(`images/${encodeURIComponent(id)}`, parameters);

/** @returns {Place} */
export function here() {
  const [, page, id, search] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { page, id, parameters: Object.fromEntries(new URLSearchParams(search)) };
}

/** @param {string} href */
export function go(href) {
  if (location.hash === href) refresh();
  else location.hash = href;
}

export const refresh = () => dispatchEvent(new HashChangeEvent("hashchange"));

/**
 * Have a page's link in the navigation lead back to these filters.
 * @type {(path: string, filters: Query) => void}
 */
export function keepFilters(path, filters) {
  remember(`filters/${path}`, filters);
  dispatchEvent(new Event("filterschange"));
}

/** @param {string} path */
export const lastLink = (path) => link(path, recall(`filters/${path}`) ?? {});
