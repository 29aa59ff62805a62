// The current study's pictures. Each is fetched once, and dropped when it leaves the page.

import { request, statusOf } from "../api.js";

const RETRY_MS = 1000;

/** @param {Room.Frame} frame */
const keyOf = ({ id, revision }) => `${id}/${revision}`;

export class Previews {
  /** @type {Map<string, Promise<string | null>>} */
  #addresses = new Map();
  #signal;

  /** @param {AbortSignal} signal */
  constructor(signal) {
    this.#signal = signal;
    signal.addEventListener("abort", () => this.keepOnly(null));
  }

  /** The picture's address, or null if it is gone. @param {Room.Frame} frame */
  load(frame) {
    const address = this.#addresses.get(keyOf(frame)) ?? this.#fetch(frame);
    this.#addresses.set(keyOf(frame), address);
    return address;
  }

  /** @param {Room.Study | null} study */
  keepOnly(study) {
    const shown = study?.views.map(({ frame }) => frame && keyOf(frame)) ?? [];
    for (const [key, address] of this.#addresses) {
      if (shown.includes(key)) continue;
      this.#addresses.delete(key);
      address.then((href) => href && URL.revokeObjectURL(href));
    }
  }

  /** @param {Room.Frame} frame */
  async #fetch(frame) {
    do {
      try {
        const options = { signal: this.#signal, seconds: 10 };
        return URL.createObjectURL((await request(`room/previews/${frame.id}`, options)).body);
      } catch (error) {
        if ([404, 409].includes(statusOf(error) ?? 0)) break;
        await new Promise((resume) => setTimeout(resume, RETRY_MS));
      }
    } while (this.#addresses.has(keyOf(frame)));
    return null;
  }
}
