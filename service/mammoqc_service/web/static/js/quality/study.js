// A study's pictures with their landmarks, checks and grades, which a reviewer can overrule.

import { api, statusOf } from "../api.js";
import { el, notice, toast } from "../dom.js";
import { go, imageLink, lastLink, link, refresh } from "../route.js";
import { may } from "../session.js";
import { capitalised, day, origin, viewName } from "../words.js";
import { assessment } from "./assessment.js";
import { gradeBadge, sendingForm } from "./parts.js";
import { landmarks, picture } from "./picture.js";

const HANGING = ["R CC", "L CC", "R MLO", "L MLO"];
const KEY = [
  ["muscle", "Muscle’s edge"],
  ["nipple-line", "Nipple and its line"],
  ["fold", "Inframammary fold"],
];

/** @param {Quality.ExaminedImage} image */
const place = (image) => [...HANGING, viewName(image)].indexOf(viewName(image));

/** @type {import("./index.js").Part} */
export async function studyPage({ image: id = "", sample }, _, signal) {
  const path = `quality/images/${encodeURIComponent(id)}/study`;
  /** @type {Quality.ExaminedStudy | null} */
  const study = await api(path, { signal }).catch((error) => {
    if (statusOf(error) !== 404) throw error;
    return null;
  });
  if (!study) return notice("There is no such image", "It has expired or was erased.");
  if (!study.images.length) return notice("No image was scored", "So there is nothing to assess.");

  const [first] = study.images;
  const images = study.images.toSorted((a, b) => place(a) - place(b));
  const views = images.map((image) => {
    const editor = assessment(image, `quality/images/${image.id}/assessment`, study, true);
    return { editor, node: view(image, image.id === id, editor.node, signal) };
  });
  const whole = assessment(study, `quality/images/${first.id}/study/assessment`, study, false);
  const compared = Object.keys(study.checks).length > 0;
  const editors = [...views.map(({ editor }) => editor), ...(compared ? [whole] : [])];

  async function save() {
    for (const editor of editors) await editor.save();
    toast("done", "Your assessment of the study is saved.");
    if (sample) go(lastLink("records"));
    else refresh();
  }
  const content = [
    el(
      ".views",
      views.map(({ node }) => node),
    ),
    compared && el("section.box", el("h2", "The views together"), whole.node),
    may("review") &&
      el("p.none", "Saving records that you agree with all that you have not changed."),
  ];
  const feedback = link("records", { operator: first.operator, new: "feedback" });
  const facts = [day(first.day), first.operator, origin(first), study.accession_number];
  return [
    el(
      "header",
      el("h1", "Checks and grades"),
      may("people") && may("review") && el("a.button", { href: feedback }, "Give feedback"),
      el("p", facts.filter(Boolean).join(" · ")),
      advice(study),
    ),
    el(
      ".key.marks",
      el("label", el("input", { type: "checkbox", checked: true }), "Landmarks"),
      KEY.map(([kind, name]) => el(`span.${kind}`, el("i"), name)),
    ),
    may("review") ? sendingForm(content, "Save my assessment", save) : el(".sending", content),
  ];
}

/** @param {Quality.ExaminedStudy} study */
function advice({ advice: { action, views } }) {
  const reasons = views.map((one) => ` ${one.view}: ${one.reasons.join(" ")}`);
  return el("p", `Advice: ${action}.`, reasons);
}

/** @type {(image: Quality.ExaminedImage, chosen: boolean, checks: Child, signal: AbortSignal) => HTMLElement} */
function view(image, chosen, checks, signal) {
  const variant = image.variant?.replace("_", " ");
  const remarks = [variant, image.repeated && "was repeated"].filter(Boolean).join(", ");
  return el(
    "section.box.view",
    { "aria-current": chosen && "true", "aria-label": viewName(image), "data-id": image.id },
    el(
      ".line",
      el(
        "h2",
        may("read") ? el("a", { href: imageLink(image.id) }, viewName(image)) : viewName(image),
      ),
      el("small", capitalised(remarks)),
      gradeBadge(image.standing.grade),
    ),
    picture(image.id, !!image.size, signal, landmarks(image)),
    checks,
  );
}
