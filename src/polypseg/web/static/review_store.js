// The folder's state as the server last told it. Nothing here changes before the server has stored it.

import { ask, form } from "./api.js";
import { $, pause, warnBeforeLeaving } from "./page.js";

const REFRESH_MS = 3000;
export const review = { name: "", version: "", items: [], byId: new Map(), recordings: [], onChange: () => {} };
// The decisions made on this page, oldest first.
const mine = [];
let unsaved = 0;
let turn = Promise.resolve();

function take(reply) {
  if (reply.version === review.version) return reply;
  if (reply.items) Object.assign(review, reply, { byId: new Map(reply.items.map((item) => [item.id, item])) });
  for (const item of reply.updates ?? []) Object.assign(review.byId.get(item.id), item);
  review.version = reply.version;
  review.onChange();
  return reply;
}

// One at a time, since each reply builds on the one before.
function inTurn(work) {
  const done = turn.then(work);
  turn = done.catch(() => {});
  return done;
}

const send = async (path, query, options) => take(await ask(path, { ...query, known: review.version }, options));
const showSaved = (text, className = "") => Object.assign($("saved"), { textContent: text, className });

async function save(work) {
  unsaved++;
  showSaved("Saving…");
  try {
    const result = await inTurn(work);
    if (unsaved === 1) showSaved("Saved");
    return result;
  } catch (error) {
    showSaved("Not saved", "problem");
    refresh().catch(() => {});
    throw error;
  } finally {
    unsaved--;
  }
}

export const refresh = () => inTurn(() => send("/api/review"));

export function decide(item, action, value = "") {
  const seen = item.decisions.map(({ id }) => id);
  return save(async () => {
    // A decision from another window that the reviewer had not seen must not be overruled.
    const last_seen = Math.max(0, ...seen, ...mine.filter((each) => each.item === item.id).map(({ id }) => id));
    const body = JSON.stringify({ item: item.id, action, value, last_seen });
    const { latest } = await send("/api/decisions", {}, { method: "POST", headers: { "Content-Type": "application/json" }, body });
    mine.push({ id: latest, item: item.id });
  });
}

export const correct = (frame, png) =>
  save(async () => {
    const { latest } = await send("/api/frame", frame, { method: "PUT", body: form([{ file: png, name: "mask.png" }]) });
    mine.push({ id: latest, item: review.items.find((item) => item.correction === latest)?.id });
  });

async function takeBack(id) {
  await send(`/api/decisions/${id}`, {}, { method: "DELETE" });
  const place = mine.findIndex((each) => each.id === id);
  if (place >= 0) mine.splice(place, 1);
}

export const undo = (id) => save(() => takeBack(id));

// This page's last decision or, with none, the last one on `item`. Gives the id of the item that it was about.
export const undoLast = (item) =>
  save(async () => {
    const last = mine.at(-1) ?? { id: item.decisions.at(-1)?.id, item: item.id };
    if (last.id) await takeBack(last.id);
    return last.item;
  });

// Shows what other windows and other runs do to the folder.
export async function keepFresh() {
  for (;;) {
    await pause(REFRESH_MS);
    await refresh().then(
      () => $("saved").textContent === "No connection" && showSaved(""),
      () => showSaved("No connection", "problem"),
    );
  }
}

warnBeforeLeaving(() => unsaved);
