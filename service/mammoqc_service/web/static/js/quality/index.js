// The pages under #/quality and #/records.

import { api } from "../api.js";
import { el, notice } from "../dom.js";
import { figuresPage } from "./figures.js";
import { listPage } from "./lists.js";
import { operatorsPage } from "./operators.js";
import { recordsPage } from "./records.js";
import { studyPage } from "./study.js";

/** @typedef {(parameters: Params, choices: Quality.Choices, signal: AbortSignal) => Promise<Child>} Part */

const SIMULATED = "Simulated. This clinic, its people and its figures are not real.";

/** @type {(frame: string, parts: [string, Part][]) => Page["build"]} */
const pagesOf =
  (frame, parts) =>
  async ({ id, parameters }, signal) => {
    const build = new Map(parts).get(id);
    if (!build) return notice("There is no such page", "Check the address.");
    /** @type {Quality.Choices} */
    const choices = await api("quality/choices", { signal });
    const content = await build(parameters, choices, signal);
    return el(frame, choices.simulated && el("p.banner", SIMULATED), content);
  };

export const qualityPages = pagesOf(".page.quality", [
  ["", figuresPage],
  ["list", listPage],
  ["study", studyPage],
]);

export const recordsPages = pagesOf(".page.quality.narrow", [
  ["", recordsPage],
  ["operators", operatorsPage],
]);
