// @ts-nocheck
// Files go up a few at a time, and go on doing so while another page is shown.

import { api } from "./api.js";
import { badge } from "./card.js";
import { el, put } from "./dom.js";
import { go, imageLink, link } from "./route.js";
import { may } from "./session.js";
import { counted, number, viewName } from "./words.js";

const AT_ONCE = 3;
const parameters = { wait: 60 };
const waiting = [];
const tally = { flag: 0, pass: 0, unjudged: 0, refused: 0 };
let sending = 0;
const rows = el(".items");
const summary = el("p.summary", { role: "status" });

export function uploadPage() {
  const onchange = () => {
    add([...picker.files]);
    picker.value = "";
  };
  const picker = el("input.unseen", { type: "file", multiple: true, onchange });
  return el(
    ".page.upload",
    el(
      "label.drop",
      picker,
      el("h1", "Drop files or folders here"),
      el("p", "DICOM, PNG, JPEG or TIFF. They are scored and kept like any other image."),
      el("span.button", "Choose files"),
    ),
    summary,
    rows,
  );
}

/** Anywhere in the page: the browser would otherwise leave it, to show the file. */
export function acceptDrops() {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  const over = (on) => (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", on);
  };
  addEventListener("dragover", over(true));
  addEventListener("dragleave", over(false));
  addEventListener("drop", over(false));
  addEventListener("drop", async (event) => {
    if (!hasFiles(event)) return;
    go(link("upload"));
    if (!may("submit")) return;
    const dropped = [...event.dataTransfer.items].map(
      (item) => item.webkitGetAsEntry() ?? item.getAsFile(),
    );
    for (const item of dropped.filter(Boolean)) add(await filesOf(item));
  });
  addEventListener("beforeunload", (event) => sending && event.preventDefault());
}

async function filesOf(item) {
  if (item instanceof File) return [item];
  if (item.isFile) return [await new Promise((...settle) => item.file(...settle))];
  const [reader, files] = [item.createReader(), []];
  for (;;) {
    const children = await new Promise((...settle) => reader.readEntries(...settle));
    if (!children.length) return files;
    for (const child of children) {
      if (!child.name.startsWith(".")) files.push(...(await filesOf(child)));
    }
  }
}

function add(files) {
  for (const file of files) {
    const row = el("a.row");
    rows.append(row);
    enqueue(file, row);
  }
}

function enqueue(file, row) {
  describe(row, file, el("span.badge", "Waiting"));
  waiting.push([file, row]);
  if (sending < AT_ONCE) sendAll();
  summarise();
}

async function sendAll() {
  sending += 1;
  while (waiting.length) {
    tally[await send(...waiting.shift())] += 1;
    summarise();
  }
  sending -= 1;
  summarise();
}

async function send(file, row) {
  describe(row, file, el("span.badge", "Scoring…"));
  try {
    let result = await api("images", { method: "POST", body: file, parameters });
    while (result.status === "queued" && may("read")) {
      result = await api(`images/${result.id}`, { parameters });
    }
    const text = result.reason ?? result.hints[0]?.evidence;
    const scored = result.score !== null && `${viewName(result)}, score ${result.score.toFixed(1)}`;
    describe(row, file, badge({ ...result, pool: result.flagged && "flagged" }), text, scored);
    if (may("read")) row.href = imageLink(result.id);
    return result.outcome;
  } catch (error) {
    const onclick = () => {
      tally.refused -= 1;
      enqueue(file, row);
    };
    const retry = el("button.quiet", { onclick }, "Try again");
    describe(row, file, el("span.badge.failed", "Not sent"), error.message, retry);
    return "refused";
  }
}

function describe(row, { name }, state, text, end) {
  put(row, state, el("span.name", { title: name }, name), el("span.reason", text), el("span", end));
}

function summarise() {
  const left = waiting.length + sending;
  const words = { flag: "flagged", pass: "passed", unjudged: "not checked", refused: "not sent" };
  const parts = Object.entries(tally)
    .filter(([, n]) => n)
    .map(([outcome, n]) => `${number(n)} ${words[outcome]}`);
  put(summary, [...parts, ...(left ? [`${counted(left, "file")} to go`] : [])].join(" · "));
}

acceptDrops();
