// The page of `polypseg live`: each frame is asked for while the one before is drawn.

import { call } from "./api.js";
import { $, clock, complain, counted, element, onPress, pause, useShortcuts } from "./page.js";

const OUTLINE = "rgb(40, 255, 200)";
// The server answers several times a second, even with no new frame.
const SILENT_MS = 600;
const GIVE_UP_MS = 3000;
const RETRY_MS = 300;
const STATES = {
  connecting: "Connecting",
  live: "",
  frozen: "Picture frozen",
  blank: "No picture",
  lost: "Feed lost. Reconnecting",
  ended: "The feed has ended",
  away: "No connection to polypseg",
};
const context = $("feed").getContext("2d", { alpha: false });
let sound = null;
let watchdog;
let drawing = null;

function showState(state, problem = "") {
  if ($("screen").dataset.state === state && $("problem").textContent === problem) return;
  if (["frozen", "lost", "away"].includes(state) && $("screen").dataset.state === "live") beep(220);
  $("screen").dataset.state = state;
  $("state").textContent = STATES[state];
  $("problem").textContent = problem;
}

function beep(hertz) {
  if (!sound) return;
  const tone = new OscillatorNode(sound, { frequency: hertz });
  tone.connect(new GainNode(sound, { gain: 0.2 })).connect(sound.destination);
  tone.start();
  tone.stop(sound.currentTime + 0.15);
}

function draw(picture, { polyps = [], width, frame }) {
  if ($("feed").width !== picture.width || $("feed").height !== picture.height) {
    Object.assign($("feed"), { width: picture.width, height: picture.height });
  }
  context.drawImage(picture, 0, 0);
  const [scale, line] = [picture.width / width, Math.max(2, picture.width / 350)];
  Object.assign(context, { strokeStyle: OUTLINE, fillStyle: OUTLINE, lineWidth: line, font: `bold ${8 * line}px sans-serif` });
  for (const { outline, box, track } of polyps) {
    context.beginPath();
    for (const [x, y] of outline) context.lineTo(x * scale, y * scale);
    context.closePath();
    context.stroke();
    context.fillText(`#${track}`, box[0] * scale, Math.max(8 * line, box[1] * scale - line));
  }
  picture.close();
  $("feed").dataset.frame = frame;
}

function list(findings) {
  if (!findings.length) return;
  for (const { index, folder, number, time } of findings) {
    const picture = element("img", { src: `/api/findings/${index}?of=${encodeURIComponent(folder)}`, alt: "" });
    $("findings").prepend(element("li", { title: folder }, picture, `#${number} at ${clock(time)}`));
  }
  beep(880);
}

async function nextFrame(last) {
  const query = { after: last.arrived, findings: $("findings").children.length };
  const bytes = await (await call("/api/live", query, { signal: AbortSignal.timeout(GIVE_UP_MS) })).bytes();
  const end = bytes.indexOf(10);
  const news = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
  await drawing;
  if (end + 1 < bytes.length) drawing = createImageBitmap(new Blob([bytes.subarray(end + 1)])).then((picture) => draw(picture, news), complain);
  if (news.began === last.began || !query.findings) list(news.findings);
  else $("findings").replaceChildren(); // the server was started again, with a list of its own
  const count = counted($("findings").children.length, "finding");
  if ($("count").textContent !== count) $("count").textContent = count;
  if (news.source !== last.source) $("source").textContent = news.source;
  showState(news.state, news.problem);
  return news;
}

async function watch() {
  for (let last = { arrived: 0 }; ; ) {
    try {
      last = await nextFrame(last);
      clearTimeout(watchdog);
      watchdog = setTimeout(() => showState("away"), SILENT_MS);
    } catch {
      showState("away");
      await pause(RETRY_MS);
    }
  }
}

$("sound").onclick = () => {
  sound?.close();
  sound = sound ? null : new AudioContext();
  $("sound").ariaPressed = Boolean(sound);
  beep(880);
};
onPress($("full-screen"), () => (document.fullscreenElement ? document.exitFullscreen() : $("screen").requestFullscreen()));
useShortcuts(document.body);
watch();
