// One image: its study beside it, what was found, and the verdict.

import { api, statusOf } from "./api.js";
import { badge, thumbnail } from "./card.js";
import { hold } from "./claims.js";
import { el, every, messageOf, put, toast } from "./dom.js";
import { findings } from "./findings.js";
import { judging } from "./judging.js";
import { keyButton, onKeys, unlessTyping } from "./keys.js";
import { markPlace } from "./list.js";
import { including, next, serviceFilters } from "./queue.js";
import { go, imageLink, lastLink, link, refresh } from "./route.js";
import { search } from "./search.js";
import { may, recall, remember } from "./session.js";
import { undo } from "./verdicts.js";
import { viewer } from "./viewer.js";
import { backlog, viewName } from "./words.js";

const LOOK_AGAIN_MS = 2000;
const LONGEST_TRAIL = 200;

const HANGING = ["R CC", "L CC", "R MLO", "L MLO"];
/** @param {Api.Image} image */
const hangingOrder = (image) => [...HANGING, viewName(image)].indexOf(viewName(image));

/** @type {Page["build"]} */
export async function imagePage({ id, parameters }, signal) {
  // `from` is the cursor that the worklist goes on from. A link from elsewhere has none.
  const { from, aside, ...filters } = parameters;
  /** @type {Api.ImageDetail} */
  let detail;
  try {
    detail = await api(`worklist/${id}`, { parameters: serviceFilters(filters), signal });
  } catch (error) {
    if (statusOf(error) === 404 || statusOf(error) === 409) return search(id, error, signal);
    throw error;
  }
  const { result, waiting } = detail;
  const study = detail.study.toSorted((a, b) => hangingOrder(a) - hangingOrder(b));
  const index = study.findIndex((other) => other.id === result.id);
  const { pool } = study[index];
  const worklist = from ? link("", filters) : lastLink("");
  const { forward, back } = moves(filters, from, signal);

  // After a look aside at another view, the worklist goes on with the image that was left.
  const resume = from ? { ...filters, aside: 1, from: aside ? from : including(from) } : {};
  const views = study.map((other, i) =>
    el(
      "a",
      { href: imageLink(other.id, resume), "aria-current": i === index && "true" },
      thumbnail(other, signal),
      el("b", viewName(other)),
      badge(other),
    ),
  );
  const canJudge = result.status === "scored" && may("review");
  const colleague = canJudge && hold(result.id, signal);
  const picture = await viewer(detail, signal);
  const found = el(".findings", { tabindex: 0, role: "region", "aria-label": "Findings" });
  /** @param {Api.Note[]} notes */
  function onNotes(notes) {
    detail.review.notes = notes;
    put(found, findings(detail, pool));
  }
  onNotes(detail.review.notes);

  onKeys(
    {
      escape: () => go(worklist),
      v: () => views[(index + 1) % study.length].click(),
      ...(may("review") && { z: () => unlessTyping(undo) }),
      ...(from && { arrowright: forward, arrowleft: back }),
    },
    signal,
  );
  if (from) markPlace(filters, from);
  if (result.status === "queued") refreshOnceScored(result.id, signal);
  return el(
    ".image-page",
    el("aside.study", { "aria-label": "The study’s views" }, views),
    picture,
    el(
      ".panel",
      el(
        "header",
        el("h1", viewName(result)),
        badge(study[index]),
        el("span.left", waiting[pool] > 0 && `${backlog(waiting[pool])} waiting`),
        !!from && keyButton(".quiet", "←", null, { onclick: back, "aria-label": "Previous" }),
        !!from && keyButton(".quiet", "→", "Next", { onclick: forward }),
        colleague,
      ),
      found,
      canJudge && judging(detail, { moveOn: async () => !!from && forward(), onNotes }, signal),
    ),
  );
}

/**
 * Going on through the worklist, and back along the images that were left that way.
 * @param {Params} filters
 * @param {string} from
 * @param {AbortSignal} signal
 */
function moves(filters, from, signal) {
  const href = location.hash;
  /** @type {() => [reached: string, left: string][]} */
  const trail = () => recall("trail") ?? [];
  return {
    async forward() {
      try {
        const image = await next(filters, from);
        if (signal.aborted) return true;
        const reached = image
          ? imageLink(image.id, { ...filters, from: image.from })
          : link("", filters);
        remember("trail", [...trail(), [reached, href]].slice(-LONGEST_TRAIL));
        go(reached);
        return true;
      } catch (error) {
        if (!signal.aborted) toast("error", `The next image did not load. ${messageOf(error)}`);
        return false;
      }
    },
    back() {
      const left = trail().findLast(([reached]) => reached === href)?.[1];
      if (left) go(left);
      else toast("done", "You began with this image. Esc goes to the worklist.");
    },
  };
}

/** @type {(id: string, signal: AbortSignal) => void} */
function refreshOnceScored(id, signal) {
  async function look() {
    const { status } = await api(`images/${id}`, { parameters: { wait: 30 }, signal });
    if (status !== "queued") refresh();
  }
  every(LOOK_AGAIN_MS, look, signal);
}
