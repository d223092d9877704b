// An item's best frame and clip. The next items' pictures are fetched ahead, since a recording takes a while to open.

import { call } from "./api.js";
import { $, pause } from "./page.js";

const MOST_KEPT = 24;
// So long on one item means that the reviewer is not just passing through.
const SETTLED_MS = 60;
const pictures = new Map();
let shownKey = null;

export const partOf = (item, part) => `/api/items/${item.id}/${part}`;
// The picture changes with a correction or a rejection, so its address does too.
const pictureOf = (item, outline) => [partOf(item, "picture"), { outline, as: [item.correction, item.status === "rejected"] }];
const thumbnailOf = (item) => [partOf(item, "thumbnail"), {}];
const fetched = (address) => pictures.get(JSON.stringify(address))?.url;

function fetchPicture(address) {
  const key = JSON.stringify(address);
  if (!pictures.has(key)) {
    const picture = { url: null };
    picture.ready = call(...address).then(async (reply) => (picture.url = URL.createObjectURL(await reply.blob())));
    picture.ready.catch(() => pictures.delete(key));
    pictures.set(key, picture);
  }
  for (const old of [...pictures.keys()].slice(0, -MOST_KEPT)) {
    URL.revokeObjectURL(pictures.get(old).url);
    pictures.delete(old);
  }
  return pictures.get(key).ready;
}

function showClip(item, outline) {
  const path = item.has_clip ? partOf(item, outline ? "clip" : "plain_clip") : null;
  const before = $("clip").getAttribute("src");
  $("clip-stage").hidden = !path;
  if (path === before) return;
  const [time, paused] = before?.startsWith(partOf(item, "")) ? [$("clip").currentTime, $("clip").paused] : [0, false];
  if (path) $("clip").src = path;
  else $("clip").removeAttribute("src");
  $("clip").autoplay = !paused;
  $("clip").load();
  $("clip").currentTime = time;
}

export async function showPictures(item, coming, outline) {
  const address = pictureOf(item, outline);
  const key = JSON.stringify(address);
  if (key === shownKey) return;
  shownKey = key;
  $("no-picture").textContent = "";
  $("pictures").hidden = item.kind === "changed";
  showClip(item, outline);
  if (item.kind === "changed") return;

  // Never the previous item's picture under this one's name.
  const standIn = item.kind === "finding" && outline ? (fetched(thumbnailOf(item)) ?? partOf(item, "thumbnail")) : null;
  const atOnce = fetched(address) ?? standIn;
  $("picture").hidden = true;
  if (atOnce) $("picture").src = atOnce;
  else $("picture").removeAttribute("src");
  for (const each of coming) if (each.kind === "finding") fetchPicture(thumbnailOf(each));
  await pause(SETTLED_MS);
  try {
    const url = key === shownKey && (await fetchPicture(address));
    if (key !== shownKey) return;
    if (url !== atOnce) $("picture").src = url;
    if (coming.length && coming[0].kind !== "changed") fetchPicture(pictureOf(coming[0], outline));
  } catch (error) {
    if (key === shownKey) $("no-picture").textContent = error.message;
  }
}

$("picture").onload = () => ($("picture").hidden = false);
