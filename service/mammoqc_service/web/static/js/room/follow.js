// Following a room: each request waits in the service until the screen changes.

import { api } from "../api.js";

const WAIT_SECONDS = 3;
const PATIENCE_SECONDS = WAIT_SECONDS + 3;
const RETRY_MS = 1000;

/**
 * @param {Query} room
 * @param {AbortSignal} signal
 * @param {{onScreen: (screen: Room.Screen) => void, onLost: (error: unknown) => void}} listeners
 */
export async function follow(room, signal, { onScreen, onLost }) {
  let seen = "";
  while (!signal.aborted) {
    try {
      const parameters = { ...room, seen, wait: WAIT_SECONDS };
      /** @type {Room.Screen | null} */
      const screen = await api("room", { parameters, signal, seconds: PATIENCE_SECONDS });
      if (!screen) continue;
      seen = screen.version;
      onScreen(screen);
    } catch (error) {
      if (signal.aborted) return;
      seen = "";
      onLost(error);
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
  }
}
