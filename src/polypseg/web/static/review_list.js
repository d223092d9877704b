// The list of findings and images. Only the rows in view exist, so its length costs nothing.

import { $, element } from "./page.js";

const ROW_PIXELS = 32;
let shown = { items: [], current: null, onPick: null };

export const titleOf = (item) => (item.number ? `${item.label} #${item.number}` : item.label);
export const stateOf = (item) => (item.kind === "changed" ? "changed" : item.status);

function row(item, index) {
  const name = element("span", { className: "name" }, element("bdi", {}, titleOf(item)));
  const state = element("span", { className: `status ${stateOf(item)}` }, stateOf(item));
  const style = `top: ${index * ROW_PIXELS}px; height: ${ROW_PIXELS}px;`;
  // The arrow keys go through the list, so Tab need not.
  return element("button", { style, tabIndex: -1, ariaCurrent: item === shown.current, onclick: () => shown.onPick(item) }, name, state);
}

function drawRows() {
  const first = Math.floor($("list").scrollTop / ROW_PIXELS);
  const inView = shown.items.slice(first, first + Math.ceil($("list").clientHeight / ROW_PIXELS) + 1);
  $("rows").replaceChildren(...inView.map((item, index) => row(item, first + index)));
}

export function showList(items, current, onPick) {
  $("rows").style.height = `${items.length * ROW_PIXELS}px`;
  const [top, list] = [items.indexOf(current) * ROW_PIXELS, $("list")];
  if (current?.id !== shown.current?.id) list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + 2 * ROW_PIXELS - list.clientHeight));
  shown = { items, current, onPick };
  drawRows();
}

$("list").onscroll = drawRows;
addEventListener("resize", drawRows);
