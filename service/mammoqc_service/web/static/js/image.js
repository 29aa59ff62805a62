// @ts-nocheck
// One image: its study beside it, what was found, and the verdict.

import { api } from "./api.js";
import { badge, thumbnail } from "./card.js";
import { el, notice, toast } from "./dom.js";
import { findings } from "./findings.js";
import { judging } from "./judging.js";
import { keyButton, onKeys } from "./keys.js";
import { including, next } from "./queue.js";
import { go, imageLink, link, refresh } from "./route.js";
import { may } from "./session.js";
import { viewer } from "./viewer.js";
import { backlog, viewName } from "./words.js";

const LOOK_AGAIN_MS = 2000;

const HANGING = ["R CC", "L CC", "R MLO", "L MLO"];
const hangingOrder = (image) => [...HANGING, viewName(image)].indexOf(viewName(image));

export async function imagePage({ id, parameters }, signal) {
  // `from` is the place in the worklist to go on from. A link from elsewhere has none.
  const { from, aside, ...filters } = parameters;
  const worklist = link("", filters);
  let found;
  try {
    found = await api(`worklist/${id}`, { signal });
  } catch (error) {
    return notFound(error, id, signal);
  }
  const { result, waiting } = found;
  const study = found.study.toSorted((a, b) => hangingOrder(a) - hangingOrder(b));
  const entry = study.find((other) => other.id === result.id);

  async function skip() {
    try {
      const image = await next(filters, signal, from);
      go(image ? imageLink(image.id, { ...filters, from: image.from }) : worklist);
    } catch (error) {
      if (!signal.aborted) toast("error", `The next image did not load. ${error.message}`);
    }
  }

  // After a look aside at another view, the worklist goes on with the image that was left.
  const resume = from && { ...filters, aside: 1, from: aside ? from : including(from) };
  const views = study.map((other) =>
    el(
      "a",
      { href: imageLink(other.id, resume), "aria-current": other === entry && "true" },
      thumbnail(other, signal),
      el("b", viewName(other)),
      badge(other),
    ),
  );
  const picture = await viewer(found, signal);
  const canJudge = result.status === "scored" && may("review");
  const back = () => history.back();
  onKeys(
    {
      escape: () => go(worklist),
      v: () => views[(study.indexOf(entry) + 1) % study.length].click(),
      ...(from && { arrowright: skip, arrowleft: back }),
    },
    signal,
  );
  if (result.status === "queued") setTimeout(() => signal.aborted || refresh(), LOOK_AGAIN_MS);
  return el(
    ".image-page",
    el("aside.study", { "aria-label": "The study’s views" }, views),
    picture,
    el(
      "aside.panel",
      el(
        "header",
        el("h1", viewName(result)),
        badge(entry),
        el("span.left", waiting[entry.pool] > 0 && `${backlog(waiting[entry.pool])} waiting`),
        from && keyButton(".quiet", "→", "Next", { onclick: skip }),
      ),
      el(".findings", findings(found, entry.pool)),
      canJudge && judging(found, from ? skip : refresh, signal),
    ),
  );
}

async function notFound(error, name, signal) {
  const button = (href, text) => el("a.button", { href }, text);
  if (error.status === 409) {
    const choices = error.ids.map((id, i) => button(imageLink(id), `Image ${i + 1}`));
    return notice("Several images have this UID", "Choose one of them.", choices);
  }
  if (error.status !== 404) throw error;
  const study = await api(`studies/${name}`, { signal }).catch(() => null);
  if (study) {
    const first = study.images.find((image) => image.flagged) ?? study.images[0];
    location.replace(imageLink(first.id));
  }
  const why = "It has not arrived, or it has expired or was erased.";
  return notice("There is no such image", why, button(link(""), "To the worklist"));
}
