// Where in the page one is. It is all in the address, so that any view can be linked to.

import { query } from "./api.js";

export const link = (path, parameters) => `#/${path}${query(parameters)}`;

export const imageLink = (id, parameters) => link(`images/${encodeURIComponent(id)}`, parameters);

export function here() {
  const [, page, id, search] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/.exec(location.hash);
  return { page, id, parameters: Object.fromEntries(new URLSearchParams(search)) };
}

export function go(href) {
  if (location.hash === href) refresh();
  else location.hash = href;
}

export const refresh = () => dispatchEvent(new HashChangeEvent("hashchange"));
