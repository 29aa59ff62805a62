// @ts-nocheck
// biome-ignore-all lint: being rewritten
import { api, download } from "./api.js";
import { card, row } from "./card.js";
import { el, failure, latestOnly, notice, put, toast } from "./dom.js";
import { dimensionSelects, follow, select, tabs } from "./filters.js";
import { keyButton, onKeys } from "./keys.js";
import { after, pages } from "./queue.js";
import { go, imageLink, link } from "./route.js";
import { may } from "./session.js";
import { backlog, CATEGORIES } from "./words.js";

const PAGE = 48;
const LOOK_AGAIN_MS = 20000;
const STATES = Object.entries({
  "": "Not yet judged",
  outlier: "Confirmed or missed",
  inlier: "Dismissed or ordinary",
  uncertain: "Unsure",
  judged: "Any verdict",
  any: "Judged or not",
});
const HEADINGS = {
  flagged: ["Flags"],
  sampled: ["Spot checks", "Drawn at random from the images that passed, to estimate the misses."],
  passed: ["Passed"],
  skipped: ["Skipped", "Not screening views that the model judges. Nothing checked them."],
  failed: ["Failed", "These could not be read or scored. Nothing checked them."],
  queued: ["Queued"],
};

export async function worklistPage({ parameters }, signal) {
  const counts = { flagged: el("span.count"), sampled: el("span.count") };
  const list = el(".list");
  const first = () => list.querySelector("a.card, a.row")?.click();
  const start = keyButton(".primary", "S", "Start", { type: "button", onclick: first });
  const form = await filterForm(parameters, counts, start, signal);
  const nextSignal = latestOnly(signal);

  async function load(filters) {
    const loading = nextSignal();
    const again = () => loading.aborted || load(filters);
    const sections = {};
    let fresh = true;
    list.ariaBusy = "true";
    start.disabled = true;
    try {
      for await (const { items, group, waiting, next_cursor } of pages(filters, PAGE, loading)) {
        for (const [pool, n] of Object.entries(waiting)) {
          put(counts[pool], n > 0 && backlog(n));
        }
        if (!items.length) continue;
        if (fresh) put(list);
        fresh = start.disabled = false;
        const section = (sections[group] ??= addSection(list, group));
        for (const entry of items) {
          const href = imageLink(entry.id, { ...filters, from: after(group, entry) });
          section.append((entry.status === "scored" ? card : row)(entry, href, loading));
        }
        list.ariaBusy = "false";
        shown();
        if (next_cursor) await seen(section.lastChild, loading);
      }
      if (fresh) {
        put(list, empty(filters));
        setTimeout(again, LOOK_AGAIN_MS);
      }
    } catch (error) {
      if (loading.aborted) return;
      if (fresh) put(list);
      list.append(failure(error, () => go(link("", filters))));
    }
    list.ariaBusy = "false";
    shown();
  }

  let shown;
  await new Promise((resolve) => {
    shown = resolve;
    follow(form, "", load);
  });
  onKeys({ s: first }, signal);
  return el(".page", form, list);
}

async function filterForm(parameters, counts, start, signal) {
  const shows = [
    ["", "Flags", counts.flagged],
    ["sampled", "Spot checks", counts.sampled],
    ...["passed", "skipped", "failed", "queued"].map((show) => [show, HEADINGS[show][0]]),
  ];
  const date = (name, title) =>
    el("label.field", title, el("input", { type: "date", name, value: parameters[name] }));
  const categories = [["", "All categories"], ...Object.entries(CATEGORIES)];
  const save = () => download("labels.csv").catch((error) => toast("error", error.message));
  return el(
    "form.controls",
    el(
      ".top",
      tabs("show", "Show", shows, parameters.show),
      el(".actions", el("button", { type: "button", onclick: save }, "Export labels"), start),
    ),
    el(
      ".fields",
      dimensionSelects(await api("dimensions", { signal }), parameters),
      select("category", "Category", categories, parameters.category),
      select("state", "Review", STATES, parameters.state),
      date("since", "Received from"),
      date("until", "To"),
    ),
  );
}

function addSection(list, group) {
  const [title, text] = HEADINGS[group];
  const items = el(".items");
  list.append(el("section", el("header", el("h2", title), el("p", text)), items));
  return items;
}

/** Resolves once the element has been scrolled into view. */
function seen(node, signal) {
  return new Promise((resolve) => {
    const watcher = new IntersectionObserver((changes) => {
      if (!changes.at(-1).isIntersecting) return;
      watcher.disconnect();
      resolve();
    });
    watcher.observe(node);
    signal.addEventListener("abort", () => watcher.disconnect());
  });
}

function empty({ show, ...filters }) {
  const button = (href, text) => el("a.button", { href }, text);
  if (Object.values(filters).some(Boolean)) {
    const clear = button(link("", { show }), "Clear the filters");
    return notice("No image matches", "Nothing here fits all of these filters.", clear);
  }
  if (show && show !== "sampled") {
    return notice(`No ${show} images`, "Any that come will be listed here.");
  }
  return notice(
    "Nothing waits for a verdict",
    "New flags and spot checks appear here as images arrive.",
    button(link("", { show, state: "judged" }), "See those judged"),
    may("submit") && button(link("upload"), "Upload images"),
  );
}
