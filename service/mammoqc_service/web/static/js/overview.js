// Flags, verdicts and misses over time, in all and by group.

import { api } from "./api.js";
import { bars, ceiling, chart } from "./chart.js";
import { el, failure, latestOnly, notice, put } from "./dom.js";
import { dateField, dimensionSelects, follow, select, tabs } from "./filters.js";
import { link, refresh } from "./route.js";
import { sortableTable } from "./table.js";
import { capitalised, categoryName, counted, day, number, percent } from "./words.js";

const DAY_MS = 86400000;
const SPANS = [
  ["30", "Last 30 days"],
  ["", "Last 90 days"],
  ["365", "Last 12 months"],
  ["all", "All time"],
  ["dates", "Between dates"],
];
const SOURCES = [
  ["", "Live images"],
  ["true", "Backfills"],
];
/** @type {Record<number, string>} */
const PERIODS = { 1: "day", 7: "week", 28: "four weeks", 91: "quarter", 364: "year" };

/** @type {Page["build"]} */
export async function overviewPage({ parameters }, signal) {
  const form = filterForm(parameters, await api("dimensions", { signal }));
  const body = el(".overview");
  const nextSignal = latestOnly(signal);
  await follow(form, "overview", async ({ days, ...values }) => {
    const loading = nextSignal();
    const span = Number(days || 90);
    const since = span ? new Date(Date.now() - (span - 1) * DAY_MS).toJSON() : values.since;
    const filters = { ...values, since: since.slice(0, 10) };
    try {
      const data = await api("overview", { parameters: filters, signal: loading });
      put(body, data.total.scored ? report(data, filters) : nothing());
    } catch (error) {
      if (!loading.aborted) put(body, failure(error, refresh));
    }
  });
  return el(".page", el("h1.unseen", "Overview"), form, body);
}

/** @type {(parameters: Params, dimensions: Api.Dimension[]) => HTMLFormElement} */
function filterForm({ by, days, since, until, backfill, ...parameters }, dimensions) {
  const grouped = dimensions.filter((one) => one.counted);
  const groups = [...grouped.map(({ name }) => name), "category"];
  const choices = groups.map((name) => [name, `By ${name}`]);
  /** A span and dates exclude each other. @param {Event} event */
  function onchange({ target }) {
    if (target === form.days) form.since.value = form.until.value = "";
    if (target === form.since || target === form.until) form.days.value = "dates";
  }
  const form = el(
    "form.controls",
    { onchange },
    el(".top", tabs("by", "Group", choices, by)),
    el(
      ".fields",
      dimensionSelects(grouped, parameters),
      select("backfill", "Source", SOURCES, backfill),
      select("days", "Received", SPANS, since || until ? "dates" : (days ?? "")),
      dateField("since", "From (UTC)", since),
      dateField("until", "To (UTC)", until),
    ),
  );
  return form;
}

const nothing = () => notice("No scored images", "None that fits these filters has arrived.");

/** @type {(data: Api.Overview, filters: Params) => Child} */
function report(data, filters) {
  const { total, periods, period_days } = data;
  const [flags, confirmed] = [flagRates(total, periods), confirmedRates(total, periods)];
  const each = PERIODS[period_days];
  return [
    tiles(total),
    el(
      ".charts",
      el(".flags", chart(`Flag rate, by ${each} of arrival`, flags, ceiling(flags))),
      el(".confirmed", chart(`Confirmed rate, by ${each} of arrival`, confirmed, 1)),
    ),
    table(data, filters),
  ];
}

/** @typedef {import("./chart.js").Rate} Rate */

/** @type {(periods: string[], noun: string, partAndWhole: (i: number) => number[]) => Rate[]} */
const rates = (periods, noun, partAndWhole) =>
  periods.map((start, i) => {
    const [part, whole] = partAndWhole(i);
    const text = whole ? `${number(part)} of ${counted(whole, noun)}` : `no ${noun}s`;
    return { label: day(start), value: whole ? part / whole : null, text };
  });

/** @type {(figures: Api.Figures, periods: string[]) => Rate[]} */
const flagRates = ({ series: { flagged, scored } }, periods) =>
  rates(periods, "image", (i) => [flagged[i], scored[i]]);

/** @type {typeof flagRates} */
const confirmedRates = ({ series: { confirmed, dismissed } }, periods) =>
  rates(periods, "decided flag", (i) => [confirmed[i], confirmed[i] + dismissed[i]]);

/** @type {(title: string, value: string, text: string) => HTMLElement} */
const tile = (title, value, text) => el(".tile", el("h3", title), el("b", value), el("p", text));

/** @param {Api.Figures} total */
function tiles(total) {
  const { scored, flagged, confirmed, dismissed, unsure, open, expected } = total;
  const decided = `${number(confirmed)} of ${counted(confirmed + dismissed, "decided flag")}`;
  const beside = expected ? `, beside ${number(expected)} expected` : "";
  return el(
    ".tiles",
    tile(
      "Flag rate",
      percent(total.flag_rate),
      `${number(flagged)} of ${counted(scored, "image")}`,
    ),
    tile("Confirmed rate", percent(total.confirmed_rate, 0), decided),
    tile("Unsure", number(unsure), `of ${counted(flagged, "flag")}`),
    tile("Not yet judged", number(open), `of ${counted(flagged, "flag")}${beside}`),
    tile("Missed outliers", ...misses(total)),
  );
}

/**
 * Until there are many spot checks the range is wide, so the range is what is shown.
 * @type {(total: Api.Figures) => [value: string, text: string]}
 */
function misses({ scored, flagged, checked, missed, recorded_misses, miss_rate }) {
  const known = recorded_misses ? `${number(recorded_misses)} or more` : "–";
  if (!miss_rate) return [known, "Judge spot checks to estimate them."];
  const passed = scored - flagged;
  const [low, high] = [miss_rate.low, miss_rate.high].map((share) => number(share * passed));
  const found = `${number(missed)} in ${counted(checked, "spot check")}`;
  const others = recorded_misses > missed ? ` and ${number(recorded_misses)} on record` : "";
  const text = `among ${number(passed)} passed (95% interval), from ${found}${others}`;
  return [low === high ? known.replace("–", low) : `${low} to ${high}`, text];
}

/** @type {(data: Api.Overview, filters: Params) => HTMLElement} */
function table({ groups, periods }, { by, ...filters }) {
  const byCategory = by === "category";
  const top = ceiling(groups.flatMap((group) => flagRates(group, periods)));
  /** @type {(part: number, whole: number) => string} */
  const ratio = (part, whole) => (whole ? `${number(part)} of ${number(whole)}` : "–");
  /** @param {Api.Figures} group */
  const name = (group) =>
    byCategory ? categoryName(group.name) : [group.name, group.site].filter(Boolean).join(" · ");
  /** It lists just the flags that the row counts. @param {Api.Figures} group */
  const worklist = (group) =>
    link("", {
      ...filters,
      site: group.site ?? filters.site,
      [byCategory ? "first_hint" : by]: group.name,
      backfill: filters.backfill || "false",
      utc: !!(filters.since || filters.until),
      expected: true,
      state: "any",
    });

  /** @type {import("./table.js").Column<Api.Figures>[]} */
  const columns = [
    {
      title: byCategory ? "First hint" : capitalised(by),
      cell: (group) => el("a", { href: worklist(group) }, name(group)),
      value: name,
    },
    {
      title: "Flagged",
      cell: (one) => ratio(one.flagged, one.scored),
      value: (one) => one.flagged,
    },
    {
      title: "Flag rate",
      cell: (one) =>
        el(
          ".trend.flags",
          bars(flagRates(one, periods), top, "Flag rate over time"),
          percent(one.flag_rate),
        ),
      value: (one) => one.flag_rate,
    },
    {
      title: "Confirmed",
      cell: (one) => ratio(one.confirmed, one.confirmed + one.dismissed),
      value: (one) => one.confirmed,
    },
    {
      title: "Confirmed rate",
      cell: (one) =>
        el(
          ".trend.confirmed",
          bars(confirmedRates(one, periods), 1, "Confirmed rate over time"),
          percent(one.confirmed_rate, 0),
        ),
      value: (one) => one.confirmed_rate,
    },
    { title: "Unsure", cell: (one) => number(one.unsure), value: (one) => one.unsure },
    { title: "Not judged", cell: (one) => number(one.open), value: (one) => one.open },
  ];
  if (!byCategory) {
    columns.push({
      title: "Missed in spot checks",
      cell: (one) => ratio(one.missed, one.checked),
      value: (one) => (one.checked ? one.missed / one.checked : null),
    });
  }
  return sortableTable({ caption: `Flags by ${by}`, columns, rows: groups });
}
