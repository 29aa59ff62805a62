// The REST API. Addresses are relative, so that a proxy can serve the page under any path.

const TOKEN = "mammoqc-token";

export class ApiError extends Error {
  constructor(status, detail, ids = []) {
    super(detail);
    Object.assign(this, { status, ids });
  }
}

export const token = {
  get: () => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN),
  set: (secret, lasting) => (lasting ? localStorage : sessionStorage).setItem(TOKEN, secret),
  forget: () => [sessionStorage, localStorage].forEach((storage) => storage.removeItem(TOKEN)),
};

export const caller = { name: null, scopes: [] };
export const may = (scope) => caller.scopes.includes(scope);

/** The parameters that have a value, as they follow a path. */
export function query(parameters = {}) {
  const text = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  return text.size ? `?${text}` : "";
}

export async function request(path, { parameters, json, ...options } = {}) {
  const headers = token.get() ? { Authorization: `Bearer ${token.get()}` } : {};
  if (json) {
    headers["Content-Type"] = "application/json";
    options.body = JSON.stringify(json);
  }
  const url = `v1/${path}${query(parameters)}`;
  const response = await fetch(url, { headers, ...options }).catch(() => {
    options.signal?.throwIfAborted();
    throw new ApiError(0, "The service cannot be reached.");
  });
  if (response.ok) return response;
  const { detail, ids } = await response.json().catch(() => ({}));
  throw new ApiError(response.status, detail ?? `The service answered ${response.status}.`, ids);
}

export const api = async (path, options) => (await request(path, options)).json();

/** Load a picture into `img`. It is fetched here, as an `img` would send no token. */
export async function loadPicture(img, id, kind, signal) {
  const response = await request(`images/${id}/${kind}`, { signal });
  img.src = URL.createObjectURL(await response.blob());
  await img.decode().finally(() => URL.revokeObjectURL(img.src));
}

export async function download(path) {
  const href = URL.createObjectURL(await (await request(path)).blob());
  Object.assign(document.createElement("a"), { href, download: path }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
