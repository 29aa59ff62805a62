// The worklist's page: its filters, and the list that they name.

import { api, download } from "./api.js";
import { el, failure, latestOnly, messageOf, notice, put, toast } from "./dom.js";
import { dateField, dimensionSelects, follow, select, tabs } from "./filters.js";
import { keyButton, onKeys, unlessTyping } from "./keys.js";
import { HEADINGS, showList } from "./list.js";
import { next } from "./queue.js";
import { go, imageLink, link, refresh } from "./route.js";
import { may } from "./session.js";
import { undo } from "./verdicts.js";
import { backlog, CATEGORIES, categoryName } from "./words.js";

const STATES = Object.entries({
  "": "Not yet judged",
  outlier: "Confirmed or missed",
  inlier: "Dismissed or ordinary",
  uncertain: "Unsure",
  judged: "Any verdict",
  any: "Judged or not",
});
const EXPECTED = Object.entries({ "": "Left out", true: "Included" });

/** @type {Page["build"]} */
export async function worklistPage({ parameters }, signal) {
  const counts = { flagged: el("span.count"), sampled: el("span.count") };
  const list = el(".list");
  const start = keyButton(".primary", "S", "Start", { type: "button", onclick: begin });
  const form = filterForm(parameters, await api("dimensions", { signal }), counts, start);
  const nextSignal = latestOnly(signal);
  let filters = parameters;

  async function begin() {
    try {
      const image = await next(filters);
      if (signal.aborted) return;
      if (image) go(imageLink(image.id, { ...filters, from: image.from }));
      else toast("done", "Nothing is left here that a colleague has not judged or opened.");
    } catch (error) {
      toast("error", messageOf(error));
    }
  }

  /** @type {(waiting: Record<string, number>, length: number) => void} */
  function onRead(waiting, length) {
    for (const [pool, count] of Object.entries(counts)) {
      put(count, waiting[pool] > 0 && backlog(waiting[pool]));
    }
    start.toggleAttribute("disabled", !length);
  }

  await follow(form, "", async (values) => {
    const loading = nextSignal();
    filters = values;
    list.ariaBusy = "true";
    try {
      await showList(list, values, { empty: () => empty(values), onRead }, loading);
    } catch (error) {
      if (loading.aborted) return;
      put(list, failure(error, refresh));
    }
    list.ariaBusy = "false";
  });
  onKeys({ s: begin, ...(may("review") && { z: () => unlessTyping(undo) }) }, signal);
  return el(".page", el("h1.unseen", "Worklist"), form, list);
}

/**
 * @param {Params} parameters
 * @param {Api.Dimension[]} dimensions
 * @param {Record<string, HTMLElement>} counts
 * @param {HTMLElement} start
 */
function filterForm(parameters, dimensions, counts, start) {
  const shows = [
    ["", "Flags", counts.flagged],
    ["sampled", "Spot checks", counts.sampled],
    ...["passed", "skipped", "failed", "queued"].map((show) => [show, HEADINGS[show][0]]),
  ];
  const categories = [["", "All categories"], ...Object.entries(CATEGORIES)];
  const save = () =>
    download("labels.csv", { for: "excel" }).catch((error) => toast("error", error.message));
  return el(
    "form.controls",
    el(
      ".top",
      tabs("show", "Show", shows, parameters.show),
      el(".actions", el("button", { type: "button", onclick: save }, "Export labels"), start),
    ),
    el(
      ".fields",
      dimensionSelects(dimensions, parameters),
      select("category", "Category", categories, parameters.category),
      select("state", "Review", STATES, parameters.state),
      select("expected", "Expected findings", EXPECTED, parameters.expected),
      dateField("since", "Received from", parameters.since),
      dateField("until", "To", parameters.until),
    ),
    el(".actions", overviewFilters(parameters)),
  );
}

/**
 * What a link from the overview adds, so that the list holds just what was counted.
 * @param {Params} parameters
 */
function overviewFilters(parameters) {
  const texts = {
    first_hint: `First hint: ${categoryName(parameters.first_hint)}`,
    backfill: parameters.backfill === "true" ? "Only backfills" : "Only live images",
    utc: "Days in UTC",
  };
  return Object.entries(texts).map(([name, text]) => {
    const box = el("input", { type: "checkbox", name, value: parameters[name], checked: true });
    return !!parameters[name] && el("label.check", box, text);
  });
}

/** @param {Params} values */
function empty({ show, expected, ...filters }) {
  /** @type {(href: string, text: string) => HTMLElement} */
  const button = (href, text) => el("a.button", { href }, text);
  if (Object.values(filters).some(Boolean)) {
    const clear = button(link("", { show, expected }), "Clear the filters");
    return notice("No image matches", "Nothing here fits all of these filters.", clear);
  }
  if (show && show !== "sampled") {
    return notice(`No ${show} images`, "Any that come will be listed here.");
  }
  return notice(
    "Nothing waits for a verdict",
    "New flags and spot checks appear here as images arrive.",
    button(link("", { show, expected, state: "judged" }), "See those judged"),
    may("submit") && button(link("upload"), "Upload images"),
  );
}
