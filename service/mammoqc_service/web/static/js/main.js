// Shows the page that the address names. A page is an async function that gives an element.

import { api, caller, may, token } from "./api.js";
import { el, failure, latestOnly, notice, put } from "./dom.js";
import { imagePage } from "./image.js";
import { undo } from "./judging.js";
import { onKeys, showHelp } from "./keys.js";
import { overviewPage } from "./overview.js";
import { go, here, imageLink, link, refresh } from "./route.js";
import { signInPage } from "./sign-in.js";
import { acceptDrops, uploadPage } from "./upload.js";
import { person } from "./words.js";
import { worklistPage } from "./worklist.js";

const PAGES = new Map([
  ["", { title: "Worklist", scope: "read", build: worklistPage }],
  ["overview", { title: "Overview", scope: "read", build: overviewPage }],
  ["upload", { title: "Upload", scope: "submit", build: uploadPage }],
  ["images", { title: "Image", scope: "read", build: imagePage, under: "" }],
]);

const main = document.querySelector("main");
const nextSignal = latestOnly();

async function show() {
  const signal = nextSignal();
  main.ariaBusy = "true";
  main.inert = true; // the last page stays in view until the next is whole, but takes no verdict
  const page = await build(signal).catch((error) => explain(error));
  if (signal.aborted) return;
  drawBar();
  put(main, page);
  main.ariaBusy = "false";
  main.inert = false;
  main.scrollTop = 0;
  main.querySelector("[autofocus]")?.focus();
  main.querySelector(".study [aria-current]")?.scrollIntoView({ block: "nearest" });
}

async function build(signal) {
  if (!caller.name) Object.assign(caller, await api("me", { signal }));
  const place = here();
  const page = PAGES.get(place.page);
  if (!page) return notice("There is no such page", "Check the address.");
  document.title = `${page.title} · mammoqc`;
  if (may(page.scope)) return page.build(place, signal);
  if (place.page === "" && may("submit")) location.replace(link("upload"));
  return notice("Your token does not allow this", `This page needs the scope “${page.scope}”.`);
}

function explain(error) {
  if (error.status !== 401) return failure(error, refresh);
  const refused = token.get() !== null;
  token.forget();
  Object.assign(caller, { name: null, scopes: [] });
  return signInPage(refused);
}

function drawBar() {
  const current = PAGES.get(here().page)?.under ?? here().page;
  const links = [...PAGES]
    .filter(([, page]) => may(page.scope) && !("under" in page))
    .map(([path, { title }]) =>
      el("a", { href: link(path), "aria-current": path === current && "page" }, title),
    );
  put(document.querySelector("nav"), links);
  put(
    document.getElementById("account"),
    may("read") && finder(),
    may("read") && el("button.quiet", { onclick: showHelp }, "Keys"),
    caller.name && el("span.who", person(caller.name)),
    token.get() && el("button.quiet", { onclick: signOut }, "Sign out"),
  );
}

function finder() {
  const name = "Open by id or UID";
  const onkeydown = ({ key, target }) =>
    key === "Enter" && target.value.trim() && go(imageLink(target.value.trim()));
  return el("input", { type: "search", placeholder: name, "aria-label": name, onkeydown });
}

function signOut() {
  token.forget();
  location.reload(); // nothing of the last person's stays in memory
}

addEventListener("hashchange", show);
onKeys({ "?": showHelp, z: undo });
acceptDrops();
show();
