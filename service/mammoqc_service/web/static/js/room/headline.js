// The advice in a few large words.

/** @type {Room.Headline} */
export const EMPTY = { tone: "empty", title: "Ready", lines: ["The next image will appear here."] };

/** @type {(why: string) => Room.Headline} */
export const lost = (why) => ({
  tone: "lost",
  title: "No connection",
  lines: [`${why} This page is not up to date, so judge the images yourself.`],
});

/** Such as "LMLO ID" for a view with the implant displaced. @param {string} name */
export const viewLabel = (name) =>
  name === "unknown" ? "Unnamed view" : name.replace(/^([LR].+)ID$/, "$1\u00a0ID");

/** @param {string[]} names */
const listed = (names) => [...new Set(names)].map(viewLabel).join(", ");

/**
 * @param {Room.Study} study
 * @param {boolean} late Whether an image has waited too long for its result.
 * @returns {Room.Headline}
 */
export function headlineOf({ advice, views, feedback }, late) {
  /** @param {Room.State} wanted */
  const named = (wanted) => listed(views.filter((v) => v.state === wanted).map((v) => v.name));
  const about = listed(advice.views.map(({ view }) => view));
  const lines = advice.views.map(
    ({ view, reasons }) =>
      (advice.views.length > 1 ? `${viewLabel(view)}: ` : "") + reasons.join(" "),
  );
  if (advice.action === "repeat") return { tone: "repeat", title: `Repeat ${about}`, lines };
  if (named("waiting")) {
    const title = late ? `No result yet for ${named("waiting")}` : `Scoring ${named("waiting")}…`;
    const line = late ? "Scoring is late, so judge the image yourself." : "Wait for the result.";
    return { tone: late ? "lost" : "waiting", title, lines: [line] };
  }
  if (advice.action === "incomplete") {
    const implant = advice.views.some(({ view }) => view.endsWith("ID"));
    const why = implant ? ["There is an implant. ID is the view with the implant displaced."] : [];
    return { tone: "missing", title: `Still to take: ${named("missing")}`, lines: why };
  }
  const oneSide = sideImagedAlone(views);
  const remarks = oneSide ? ["There is no image of the other breast."] : [];
  if (advice.action === "look") {
    const left = views.every((view) => view.state === "good" || view.no_repeat_reason);
    const noted = left && views.some((view) => view.no_repeat_reason);
    const title = noted ? `Reason noted for ${about}` : `Look at ${about}`;
    return { tone: "look", title, lines: [...remarks, ...lines] };
  }
  const title = oneSide ? `${oneSide} breast accepted` : "All views accepted";
  return {
    tone: "good",
    title,
    lines: [...remarks, ...feedback.map((text) => `For next time: ${text}`)],
  };
}

/** @param {Room.View[]} views */
function sideImagedAlone(views) {
  if (views.every(({ name }) => name.startsWith("R"))) return "Right";
  return views.every(({ name }) => name.startsWith("L")) && "Left";
}
