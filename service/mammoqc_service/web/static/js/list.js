// The worklist's images. The list grows as it is scrolled, follows changes, and keeps its place.

import { card, row } from "./card.js";
import { el, every, latestOnly, messageOf, part, put, whenSeen, whenShown } from "./dom.js";
import { after, hasReached, pageReader } from "./queue.js";
import { imageLink, link } from "./route.js";
import { recall, remember } from "./session.js";

const PAGE = 48;
const LOOK_AGAIN_MS = 10000;

/** @type {Record<string, string[]>} */
export const HEADINGS = {
  flagged: ["Flags"],
  expected: ["Expected findings", "Flagged only for what the header declares, such as an implant."],
  sampled: ["Spot checks", "Drawn at random from the images that passed, to estimate the misses."],
  passed: ["Passed"],
  skipped: ["Skipped", "Not screening views that the model judges. Nothing checked them."],
  failed: ["Failed", "These could not be read or scored. Nothing checked them."],
  queued: ["Queued"],
};

/**
 * @typedef {{group: string, entry: Api.Entry, cursor: string}} Item
 * @typedef {{list: string, cursor: string, top: number}} Mark An image, and its height on the screen.
 */

const main = part("main");

/** @type {(filters: Params) => Mark | null} */
function markOf(filters) {
  const mark = recall("place");
  return mark?.list === link("", filters) ? mark : null;
}

/**
 * Have the list open at this cursor.
 * @type {(filters: Params, cursor: string, top?: number) => void}
 */
export function markPlace(filters, cursor, top = markOf(filters)?.top ?? 200) {
  remember("place", { list: link("", filters), cursor, top });
}

/**
 * Resolves once `node` shows the list as far as its place, and fails if that cannot be read.
 * @param {HTMLElement} node
 * @param {Params} filters
 * @param {{empty: () => Child, onRead: (waiting: Record<string, number>, length: number) => void}} page
 * @param {AbortSignal} signal
 */
export async function showList(node, filters, { empty, onRead }, signal) {
  const readPage = pageReader(filters, PAGE, signal);
  const outage = el("p.problem", { role: "status" });
  /** @type {Item[]} */
  let items = [];
  /** Where the list goes on, or null at its end. @type {string | null} */
  let rest = "";
  /** By what they show, so that no picture is fetched twice. @type {Map<string, HTMLElement>} */
  let links = new Map();
  let reading = false;
  const nextSignal = latestOnly(signal);

  /**
   * Add to `found` from a cursor on, until it has `length` images and includes the cursor `reach`.
   * @type {(found: Item[], cursor: string | null, length: number, reach?: string) => Promise<void>}
   */
  async function read(found, cursor, length, reach) {
    const reached = () => !reach || hasReached(filters, found[found.length - 1].cursor, reach);
    let waiting = {};
    while (cursor !== null && (found.length < length || !reached())) {
      const { group, ...page } = await readPage(cursor);
      found.push(...page.items.map((entry) => ({ group, entry, cursor: after(group, entry) })));
      [cursor, waiting] = [page.rest, page.waiting];
    }
    signal.throwIfAborted();
    [items, rest] = [found, cursor];
    onRead(waiting, items.length);
  }

  /** @param {() => Promise<void>} change */
  async function update(change) {
    if (reading) return;
    reading = true;
    try {
      await change();
      const [place, focused] = [firstInView(), document.activeElement];
      if (draw() && place) scrollTo(place);
      if (focused instanceof HTMLElement && node.contains(focused)) {
        focused.focus({ preventScroll: true });
      }
      put(outage);
    } catch (error) {
      put(outage, `This list may be out of date. ${messageOf(error)}`);
    }
    reading = false;
  }

  /** Returns whether anything has changed. */
  function draw() {
    const before = links;
    links = new Map(
      items.map(({ entry, cursor }) => {
        const [key, href] = [
          JSON.stringify(entry),
          imageLink(entry.id, { ...filters, from: cursor }),
        ];
        return [
          key,
          before.get(key) ?? (entry.status === "scored" ? card : row)(entry, href, signal),
        ];
      }),
    );
    const nodes = [...links.values()];
    if (rest !== null) {
      const grow = () => update(() => read([...items], rest, items.length + 1));
      whenSeen(nodes[nodes.length - 1], grow, nextSignal());
    }
    if (node.contains(outage) && `${[...before.keys()]}` === `${[...links.keys()]}`) return false;
    const groups = Map.groupBy(nodes, (_, i) => items[i].group);
    put(node, outage, items.length ? [...groups].map(section) : empty());
    return true;
  }

  /** Null at the top of the page, where new images should come into view. */
  function firstInView() {
    const top = main.getBoundingClientRect().top;
    const first = [...links.values()].find((one) => one.getBoundingClientRect().top >= top);
    return main.scrollTop && first ? placeOf(first) : null;
  }

  /** Puts the image at a place, or the next that is left, where that one was. */
  function scrollTo(/** @type {Omit<Mark, "list">} */ { cursor, top }) {
    const index = items.findIndex((item) => hasReached(filters, item.cursor, cursor));
    const target = [...links.values()].at(index);
    if (target) main.scrollTop += target.getBoundingClientRect().top - top;
    return target;
  }

  /** @param {Omit<Mark, "list"> | null} place */
  const keep = (place) =>
    place ? markPlace(filters, place.cursor, place.top) : remember("place", null);

  const mark = markOf(filters);
  await read([], "", PAGE, mark?.cursor);
  draw();
  if (mark) whenShown(() => scrollTo(mark)?.focus({ preventScroll: true }), signal);
  every(LOOK_AGAIN_MS, () => update(() => read([], "", Math.max(items.length, PAGE))), signal);
  main.addEventListener("scroll", () => node.isConnected && keep(firstInView()), { signal });
  /** @param {Event} event */
  function onclick({ target }) {
    const chosen = [...links.values()].find((one) => one.contains(/** @type {Node} */ (target)));
    if (chosen) keep(placeOf(chosen));
  }
  node.addEventListener("click", onclick, { signal });
}

/** @param {HTMLElement} image Its link holds its cursor. */
const placeOf = (image) => ({
  cursor: new URLSearchParams(image.getAttribute("href")?.split("?")[1]).get("from") ?? "",
  top: image.getBoundingClientRect().top,
});

/** @type {(group: [string, HTMLElement[]]) => HTMLElement} */
function section([group, nodes]) {
  const [title, text] = HEADINGS[group];
  return el("section", el("header", el("h2", title), el("p", text)), el(".items", nodes));
}
