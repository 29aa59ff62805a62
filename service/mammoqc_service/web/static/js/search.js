// Finding an image by a name that is no image's id: a study's UID, or an accession number.

import { ApiError, api, statusOf } from "./api.js";
import { el, notice } from "./dom.js";
import { imageLink, lastLink } from "./route.js";
import { may } from "./session.js";
import { moment, origin } from "./words.js";

/** @type {(href: string, text: string) => HTMLElement} */
const button = (href, text) => el("a.button", { href }, text);

/**
 * `name` is as the address has it, and `error` is the service's answer to it as an image's name.
 * @type {(name: string, error: unknown, signal: AbortSignal) => Promise<HTMLElement>}
 */
export async function search(name, error, signal) {
  if (error instanceof ApiError && error.status === 409) {
    const choices = error.ids.map((id, i) => button(imageLink(id), `Image ${i + 1}`));
    return notice("Several images have this UID", "Choose one of them.", choices);
  }
  const images = await imagesNamed(name, signal);
  const studies = Map.groupBy(images, (image) => image.study_instance_uid ?? image.id);
  const firsts = [...studies.values()].map((study) => study.find((one) => one.flagged) ?? study[0]);
  if (firsts.length > 1) {
    const choices = firsts.map((image) =>
      button(imageLink(image.id), `${origin(image)} · ${moment(image.received_at)}`),
    );
    return notice("Several studies have this accession number", "Choose one of them.", choices);
  }
  if (firsts.length) {
    location.replace(imageLink(firsts[0].id));
    return el("div");
  }
  const why = may("review")
    ? "No image has this id, UID or accession number. It may not have arrived, or may have " +
      "expired. A skipped image is found only by its UIDs."
    : "No image has this id or UID. Searching by accession number needs the scope “review”.";
  return notice("There is no such image", why, button(lastLink(""), "To the worklist"));
}

/** @type {(name: string, signal: AbortSignal) => Promise<Api.Result[]>} */
async function imagesNamed(name, signal) {
  try {
    return (await api(`studies/${name}`, { signal })).images;
  } catch (error) {
    if (statusOf(error) !== 404) throw error;
  }
  const parameters = { accession_number: decodeURIComponent(name) };
  return may("review") ? (await api("images", { parameters, signal })).items : [];
}
