// A table whose rows are sorted by pressing a column's title.

import { el, put } from "./dom.js";
import { recall, remember } from "./session.js";

/**
 * `value` is what the column sorts by. Rows where it is null come last.
 * @template Row
 * @typedef {{title: string, cell: (row: Row) => Child, value: (row: Row) => SortKey}} Column
 */
/** @typedef {string | number | null} SortKey */

/**
 * The first column names the rows. The order is kept for the next table with this caption.
 * @template Row
 * @param {{caption: string, columns: Column<Row>[], rows: Row[]}} content
 */
export function sortableTable({ caption, columns, rows }) {
  const key = `order/${caption}`;
  const body = el("tbody");
  const heads = columns.map((column) => {
    const button = el("button", { type: "button", onclick: () => choose(column) }, column.title);
    return el("th", { scope: "col" }, button);
  });

  /** Numbers begin with the highest. @param {Column<Row>} column */
  function choose({ title, value }) {
    const last = recall(key);
    const words = rows.some((row) => typeof value(row) === "string");
    remember(key, { title, ascending: last?.title === title ? !last.ascending : words });
    draw();
  }

  function draw() {
    const { title, ascending } = recall(key) ?? {};
    const chosen = columns.find((column) => column.title === title);
    for (const [i, head] of heads.entries()) {
      head.ariaSort = columns[i] === chosen ? (ascending ? "ascending" : "descending") : null;
    }
    const sorted = chosen
      ? rows.toSorted((a, b) => compare(chosen.value(a), chosen.value(b), ascending ? 1 : -1))
      : rows;
    put(body, sorted.map(line));
  }

  /** @param {Row} row */
  function line(row) {
    const [name, ...cells] = columns.map(({ cell }) => cell(row));
    return el(
      "tr",
      el("th", { scope: "row" }, name),
      cells.map((cell) => el("td", cell)),
    );
  }

  draw();
  const table = el("table", el("caption.unseen", caption), el("thead", el("tr", heads)), body);
  return el(".scrolls", table);
}

/** @type {(a: SortKey, b: SortKey, sign: number) => number} */
function compare(a, b, sign) {
  if (a === null || b === null) return Number(a === null) - Number(b === null);
  if (typeof a === "number" && typeof b === "number") return sign * (a - b);
  return sign * String(a).localeCompare(String(b), "en", { numeric: true });
}
