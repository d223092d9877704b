// Painting a mask, by pointer or by keyboard. The mask is the canvas's opacity.

import { $ } from "./page.js";

const COLOUR = [40, 255, 200];
const MOST_UNDOS = 30;
const MOVES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const canvas = $("paint");
const context = canvas.getContext("2d", { willReadFrequently: true });
// Places and the size are shares of the canvas.
const brush = { x: 0.5, y: 0.5, size: 0.06, down: false, erases: false };
let earlier = [];
let strokes = 0;

export const isPainted = () => strokes > 0;
export const paintedPng = () => new Promise((resolve) => canvas.toBlob(resolve, "image/png"));

// `mask` is a decoded image, white on the polyps.
export function startFrom(mask) {
  Object.assign(canvas, { width: mask.naturalWidth, height: mask.naturalHeight });
  context.drawImage(mask, 0, 0);
  const pixels = context.getImageData(0, 0, canvas.width, canvas.height);
  for (let at = 0; at < pixels.data.length; at += 4) {
    pixels.data[at + 3] = pixels.data[at];
    pixels.data.set(COLOUR, at);
  }
  context.putImageData(pixels, 0, 0);
  $("easel").style.setProperty("--aspect", canvas.width / canvas.height);
  [earlier, strokes] = [[], 0];
  change({ down: false, erases: false });
}

function remember() {
  earlier = [...earlier.slice(1 - MOST_UNDOS), context.getImageData(0, 0, canvas.width, canvas.height)];
  strokes++;
}

function stroke(from, to) {
  const colour = `rgb(${COLOUR})`;
  const globalCompositeOperation = brush.erases ? "destination-out" : "source-over";
  Object.assign(context, { globalCompositeOperation, strokeStyle: colour, lineCap: "round", lineWidth: brush.size * canvas.width });
  context.beginPath();
  context.moveTo(from.x * canvas.width, from.y * canvas.height);
  // A line of no length would not be drawn.
  context.lineTo(to.x * canvas.width + 0.01, to.y * canvas.height);
  context.stroke();
}

function change(changes) {
  const before = { ...brush };
  Object.assign(brush, changes);
  if (brush.down && !before.down) remember();
  if (brush.down) stroke(before.down ? before : brush, brush);
  Object.assign($("cursor").style, { left: `${100 * brush.x}%`, top: `${100 * brush.y}%`, width: `${100 * brush.size}%` });
  $("cursor").className = brush.down ? "down" : "";
  $("brush").ariaPressed = !brush.erases;
  $("eraser").ariaPressed = brush.erases;
}

function placeOf({ clientX, clientY }) {
  const { left, top, width, height } = canvas.getBoundingClientRect();
  return { x: (clientX - left) / width, y: (clientY - top) / height };
}

const within = (value, low, high) => Math.min(high, Math.max(low, value));

$("easel").onpointerdown = (event) => {
  $("easel").setPointerCapture(event.pointerId);
  change({ ...placeOf(event), down: event.button === 0 });
};
$("easel").onpointermove = (event) => change({ ...placeOf(event), down: brush.down && event.buttons === 1 });
$("easel").onpointerup = $("easel").onpointercancel = $("easel").onblur = () => change({ down: false });
$("easel").onkeydown = (event) => {
  if (event.key === " ") {
    if (!event.repeat) change({ down: !brush.down });
  } else if (event.key in MOVES) {
    const [x, y] = MOVES[event.key].map((way) => way * (event.shiftKey ? 0.004 : 0.02));
    change({ x: within(brush.x + x, 0, 1), y: within(brush.y + y, 0, 1) });
  } else return;
  event.preventDefault();
};
$("brush").onclick = () => change({ erases: false, down: false });
$("eraser").onclick = () => change({ erases: true, down: false });
$("smaller").onclick = () => change({ size: within(brush.size / 1.3, 0.003, 0.4) });
$("larger").onclick = () => change({ size: within(brush.size * 1.3, 0.003, 0.4) });
$("wipe").onclick = () => {
  remember();
  context.clearRect(0, 0, canvas.width, canvas.height);
  change({ down: false });
};
$("undo-stroke").onclick = () => {
  if (!earlier.length) return;
  context.putImageData(earlier.pop(), 0, 0);
  strokes--;
  change({ down: false });
};
