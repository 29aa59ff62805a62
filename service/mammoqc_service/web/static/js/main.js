// Shows the page that the address names. A page is an async function that gives an element.

import { api, statusOf } from "./api.js";
import { allowedPages, drawBar, updateLinks } from "./bar.js";
import { every, failure, latestOnly, notice, part, put } from "./dom.js";
import { showHelp } from "./help.js";
import { onKeys } from "./keys.js";
import { PAGES } from "./pages.js";
import { here, link, refresh } from "./route.js";
import { caller, may } from "./session.js";
import { signInPage } from "./sign-in.js";

const CHECK_TOKEN_MS = 20000;

const main = part("main");
const nextSignal = latestOnly();

async function show() {
  const signal = nextSignal();
  main.ariaBusy = "true";
  main.inert = true; // the last page stays in view until the next is whole, but takes no verdict
  const page = await build(signal).catch((error) => signal.aborted || explain(error));
  if (page === true || signal.aborted) return;
  updateLinks();
  put(main, page);
  main.ariaBusy = "false";
  main.inert = false;
  main.scrollTop = 0;
  dispatchEvent(new Event("pageshown"));
  /** @type {HTMLElement | null} */ (main.querySelector("[autofocus]"))?.focus();
}

/** @param {AbortSignal} signal */
async function build(signal) {
  if (!caller.name) await identify(signal);
  const place = here();
  const page = PAGES.get(place.page);
  if (!page) return notice("There is no such page", "Check the address.");
  document.title = `${page.title} · mammoqc`;
  if (may(page.scope)) return page.build(place, signal);
  const [first] = allowedPages();
  if (place.page === "" && first) location.replace(link(first[0]));
  const needed = [page.scope].flat().join("” or “");
  return notice("Your token does not allow this", `This page needs the scope “${needed}”.`);
}

/** @param {AbortSignal} signal */
async function identify(signal) {
  Object.assign(caller, await api("me", { signal }));
  drawBar();
  every(CHECK_TOKEN_MS, () => api("me")); // a revoked token also clears a page that nobody touches
}

/** @param {unknown} error */
const explain = (error) => (statusOf(error) === 401 ? signInPage() : failure(error, refresh));

addEventListener("hashchange", show);
addEventListener("filterschange", updateLinks);
onKeys({ "?": showHelp });
show();
