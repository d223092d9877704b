// Getting files in, and sending each to its view.

import { call } from "./api.js";
import { showImages } from "./images.js";
import { $, complain, element, task } from "./page.js";
import { closeVideo, showVideo } from "./video.js";

let shown = [];

const isVideo = (file) => file.type.startsWith("video/") || /\.(mkv|wmv|avi|m2ts|mts|ts|mxf|vob|m2v)$/i.test(file.name);

async function show(files, signal) {
  const model = $("model").value;
  const video = files.find(isVideo);
  if (video && files.length > 1) throw new Error("Add a video on its own, or any number of images.");
  shown = files;
  closeVideo();
  const clip = await showImages(video ? [] : files, model, signal);
  if (video ?? clip) await showVideo(video ?? clip, model, signal);
}

const open = (files) => files.length && task((signal) => show(files, signal));

function trySamples(ending) {
  task(async (signal) => {
    const names = (await (await call("/api/samples", { signal })).json()).filter((name) => name.endsWith(ending));
    const fetchFile = async (name) => {
      const blob = await (await call(`/api/samples/${name}`, { signal })).blob();
      return new File([blob], name, { type: blob.type });
    };
    await show(await Promise.all(names.map(fetchFile)), signal);
  });
}

async function connect() {
  try {
    const { models } = await (await call("/health")).json();
    $("model").replaceChildren(...models.map((name) => element("option", {}, name)));
    $("sign-in").hidden = true;
  } catch (error) {
    if (error.status === 401) $("sign-in").hidden = false;
    else complain(error);
  }
}

$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  task(() => call("/api/session", { method: "POST", headers: { Authorization: `Bearer ${$("token").value}` } }).then(connect));
};
$("choose").onclick = () => $("files").click();
$("files").onchange = () => {
  open([...$("files").files]);
  $("files").value = "";
};
$("model").onchange = () => open(shown);
$("try-images").onclick = () => trySamples(".jpg");
$("try-video").onclick = () => trySamples(".mp4");
for (const name of ["dragover", "dragleave", "drop"]) {
  addEventListener(name, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", name === "dragover");
    if (name === "drop") open([...event.dataTransfer.files]);
  });
}
connect();
