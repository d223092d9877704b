// The page of `polypseg serve`: getting files in, and sending each to its view.

import { ask, call } from "./api.js";
import { $, complain, element, onPress } from "./page.js";
import { droppedFiles, isVideo, pickedFiles } from "./serve_files.js";
import { addImages, catchUp } from "./serve_images.js";
import { addVideo, findEarlierJobs } from "./serve_jobs.js";

const connected = ask("/health").then(({ models }) => $("model").append(...models.map((name) => element("option", {}, name))));

async function add(files) {
  await connected;
  if (!files.length) throw new Error("That holds no files.");
  files.filter(({ file }) => isVideo(file)).forEach(addVideo);
  addImages(files.filter(({ file }) => !isVideo(file)));
}

async function addSamples(ending) {
  const fetchFile = async (name) => {
    const blob = await (await call(`/api/samples/${name}`)).blob();
    return new File([blob], name, { type: blob.type });
  };
  const names = (await ask("/api/samples")).filter((name) => name.endsWith(ending));
  await add(pickedFiles(await Promise.all(names.map(fetchFile))));
}

for (const picker of [$("files"), $("folder")]) {
  $(`choose-${picker.id}`).onclick = () => picker.click();
  picker.onchange = () => {
    add(pickedFiles(picker.files)).catch(complain);
    picker.value = "";
  };
}
for (const name of ["dragover", "dragleave", "drop"]) {
  addEventListener(name, () => document.body.classList.toggle("dragging", name === "dragover"));
}
addEventListener("drop", (event) => droppedFiles(event.dataTransfer).then(add).catch(complain));
onPress($("try-images"), () => addSamples(".jpg"));
onPress($("try-video"), () => addSamples(".mp4"));
$("model").onchange = catchUp;
connected.then(findEarlierJobs, complain);
