// Every page by its path, in the order of the navigation.

import { imagePage } from "./image.js";
import { overviewPage } from "./overview.js";
import { qualityPages, recordsPages } from "./quality/index.js";
import { roomPage } from "./room/index.js";
import { uploadPage } from "./upload.js";
import { worklistPage } from "./worklist.js";

/** @type {[string, Page][]} */
const pages = [
  ["", { title: "Worklist", scope: "read", build: worklistPage }],
  ["images", { title: "Image", scope: "read", build: imagePage, under: "" }],
  ["overview", { title: "Overview", scope: "read", build: overviewPage }],
  ["quality", { title: "Quality", scope: ["read", "own"], build: qualityPages }],
  ["records", { title: "Records", scope: "people", build: recordsPages }],
  ["room", { title: "Room", scope: ["room", "review"], build: roomPage }],
  ["upload", { title: "Upload", scope: "submit", build: uploadPage }],
];

export const PAGES = new Map(pages);
