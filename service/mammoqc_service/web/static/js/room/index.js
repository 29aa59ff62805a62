// The room page: the study that one device is taking now, to be read from across the room.

import { api } from "../api.js";
import { el, messageOf, notice, put, toast } from "../dom.js";
import { link } from "../route.js";
import { follow } from "./follow.js";
import { hanging } from "./hanging.js";
import { EMPTY, headlineOf, lost } from "./headline.js";
import { Previews } from "./previews.js";
import { Questions } from "./questions.js";

const LATE_MS = 15000;
const LONG_TITLE = 28; // letters

/** @type {Page["build"]} */
export async function roomPage({ parameters: { device, site } }, signal) {
  if (!device) return chooser(await api("rooms", { signal }));
  const headline = el(".room-headline", { role: "status" });
  const views = el(".room-views");
  const facts = el(".room-facts");
  const previews = new Previews(signal);
  const questions = new Questions();
  const clear = el("button", { onclick: clearRoom }, "Clear");
  const name = el(
    "a.room-name",
    { href: link("room") },
    [device, site].filter(Boolean).join(" · "),
  );
  const footer = el("footer", name, facts, el(".actions", clear, fullScreenButton()));
  const page = el(".room", headline, views, footer, questions.dialog);

  /** @type {Room.Study | null} */
  let study = null;
  /** Why the page is not up to date. @type {string | null} */
  let fault = null;
  let answered = false;
  let late = false;
  let [clearing, waiting] = [0, 0];

  /** @param {Room.Study | null} next */
  function show(next) {
    const newlyWaiting = waitingImages(next) !== waitingImages(study);
    study = next;
    clearTimeout(clearing); // so that the page also clears itself without the service
    if (study)
      clearing = setTimeout(() => show(null), 1000 * Math.min(study.clears_in_seconds, 1e6));
    if (newlyWaiting) {
      clearTimeout(waiting);
      late = false;
      if (waitingImages(study)) waiting = setTimeout(sayLate, LATE_MS);
    }
    previews.keepOnly(study);
    questions.follow(study);
    put(views, study && hanging(study, previews, questions));
    put(facts, study && factsOf(study));
    drawHeadline();
  }

  function sayLate() {
    late = true;
    drawHeadline();
  }

  function drawHeadline() {
    const { tone, title, lines } = fault ? lost(fault) : study ? headlineOf(study, late) : EMPTY;
    page.dataset.tone = tone;
    views.inert = !!fault;
    clear.hidden = !study || !!fault;
    const shown = lines.map((line) => el("p", line));
    put(
      headline,
      (answered || fault) && [el(title.length > LONG_TITLE ? "h1.long" : "h1", title), shown],
    );
  }

  function clearRoom() {
    const path = `room/studies/${encodeURIComponent(study?.study_instance_uid ?? "")}`;
    api(path, { method: "DELETE", seconds: 10 }).catch((error) => toast("error", messageOf(error)));
  }

  follow({ device, site }, signal, {
    onScreen(screen) {
      [fault, answered] = [null, true];
      show(screen.study);
    },
    onLost(error) {
      if (fault) return;
      fault = messageOf(error);
      questions.dialog.close();
      drawHeadline();
    },
  });
  drawHeadline();
  keepAwake(signal);
  return page;
}

/** @param {Room.Study | null} study */
const waitingImages = (study) =>
  String(study?.views.filter((view) => view.state === "waiting").map((view) => view.image) ?? "");

/** The time tells whose images these are, as the page shows no name. @param {Room.Study} study */
function factsOf({ taken_at, grade }) {
  const taken = taken_at ? new Date(taken_at.slice(0, 19)) : null; // the device's clock, as it is
  const today = taken?.toDateString() === new Date().toDateString();
  const timed = !taken_at?.includes("T00:00:00");
  const day = !today && taken?.toLocaleDateString("en-GB", { dateStyle: "medium" });
  const time = timed && taken?.toLocaleTimeString("en-GB", { timeStyle: "short" });
  const when = [day, time].filter(Boolean).join(", ");
  return [when && el("span", `Last image ${when}`), grade && el("span", `Study: ${grade}`)];
}

function fullScreenButton() {
  const onclick = () =>
    document.fullscreenElement
      ? document.exitFullscreen()
      : document.documentElement.requestFullscreen();
  return document.fullscreenEnabled && el("button.room-full", { onclick }, "Full screen");
}

/** Browsers allow this only over HTTPS. @param {AbortSignal} signal */
function keepAwake(signal) {
  async function hold() {
    const lock = await navigator.wakeLock?.request().catch(() => null);
    signal.addEventListener("abort", () => lock?.release());
  }
  addEventListener("visibilitychange", hold, { signal }); // a hidden tab loses the lock
  hold();
}

/** @param {Room.Place[]} rooms */
function chooser(rooms) {
  if (!rooms.length)
    return notice("No device has sent an image yet", "Each device gets its page with its first.");
  const mobile = rooms.filter((room, i) => rooms.findIndex((r) => r.device === room.device) < i);
  const anywhere = [...new Set(mobile.map((room) => room.device))];
  const places = [...rooms, ...anywhere.map((device) => ({ device, site: null }))];
  return el(
    ".page.room-chooser",
    el("h1", "Which room is this screen in?"),
    places.map(({ device, site }) =>
      el("a", { href: link("room", { device, site }) }, el("b", device), site ?? "At any site"),
    ),
  );
}
