// The images or studies behind a figure.

import { api } from "../api.js";
import { el, messageOf, put } from "../dom.js";
import { lastLink } from "../route.js";
import { capitalised, day, number, viewName } from "../words.js";
import { fullTitle, gradeBadge, studyLink } from "./parts.js";
import { picture } from "./picture.js";

const PAGE = 48;
const MOST_REQUESTS = 50; // for one page: the service bounds the work of each

/** @type {import("./index.js").Part} */
export async function listPage(parameters, choices, signal) {
  const measure = choices.measures.find((one) => one.key === parameters.measure);
  const studies = measure?.subject === "study";
  const cards = el(".counted");
  const status = el("p.none", { role: "status" });
  const more = el("button", { onclick: () => load().catch(fail) }, "Show more");
  /** @type {string | null} */
  let cursor = null;

  async function load() {
    more.disabled = true;
    const wanted = cards.childElementCount + PAGE;
    for (let asked = 0; asked < MOST_REQUESTS && cards.childElementCount < wanted; asked++) {
      const limit = wanted - cards.childElementCount;
      const options = { parameters: { ...parameters, cursor, limit }, signal };
      /** @type {{items: Quality.Counted[], next_cursor: string | null}} */
      const page = await api(studies ? "studies" : "quality/images", options);
      cards.append(...page.items.map((item) => card(item, signal)));
      cursor = page.next_cursor;
      if (!cursor) break;
    }
    put(status, `${number(cards.childElementCount)} ${cursor ? "so far" : "in all"}.`);
    [more.disabled, more.hidden] = [false, !cursor];
  }

  /** @param {unknown} error */
  function fail(error) {
    put(status, messageOf(error));
    more.disabled = false;
  }

  await load();
  const { since, until, operator, site, device, view } = parameters;
  const days = [since && `from ${day(since)}`, until && `until ${day(until)}`];
  const about = [operator, site, device, view, days.filter(Boolean).join(" ")].filter(Boolean);
  return [
    el(
      "header",
      el("h1", measure ? fullTitle(measure) : "Images"),
      el("a.button", { href: lastLink("quality") }, "To the figures"),
      el("p", about.join(" · ")),
    ),
    cards,
    el(".actions", status, more),
  ];
}

/** @type {(item: Quality.Counted, signal: AbortSignal) => HTMLElement} */
function card(item, signal) {
  const what = item.action
    ? [el("b", "Study"), el("span.badge", capitalised(item.action))]
    : [el("b", viewName(item)), gradeBadge(item.grade)];
  return el(
    "a",
    { href: studyLink(item.id) },
    picture(item.id, item.has_preview, signal),
    el(".line", what),
    [day(item.day), item.operator, item.site, item.device].map((fact) => fact && el("small", fact)),
  );
}
