// The bar above every page.

import { el, part, put } from "./dom.js";
import { showHelp } from "./help.js";
import { PAGES } from "./pages.js";
import { go, here, imageLink, lastLink } from "./route.js";
import { caller, may, signOut, token } from "./session.js";
import { person } from "./words.js";

const navigation = part("nav");

export const allowedPages = () =>
  [...PAGES].filter(([, page]) => may(page.scope) && page.under === undefined);

/** Drawn once, so that a change of page takes the focus from nothing in it. */
export function drawBar() {
  put(
    navigation,
    allowedPages().map(([, { title }]) => el("a", title)),
  );
  put(
    part("#account"),
    may("read") && finder(),
    may("read") && el("button.quiet.help", { onclick: showHelp }, "Keys"),
    el("span.who", person(caller.name)),
    !!token.get() && el("button.quiet", { onclick: signOut }, "Sign out"),
  );
  updateLinks();
}

export function updateLinks() {
  const current = PAGES.get(here().page)?.under ?? here().page;
  for (const [i, [path]] of allowedPages().entries()) {
    const ariaCurrent = path === current ? "page" : null;
    Object.assign(navigation.children[i], { href: lastLink(path), ariaCurrent });
  }
}

function finder() {
  const name = may("review") ? "Accession, id or UID" : "Image id or UID";
  const input = el("input", {
    type: "search",
    maxlength: 256,
    placeholder: name,
    "aria-label": name,
  });
  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    if (!input.value.trim()) return;
    go(imageLink(input.value.trim()));
    input.value = "";
    input.blur();
  }
  return el("form", { role: "search", autocomplete: "off", onsubmit }, input);
}
