// Sorts and filters the index. Only the first rows that match are shown, so that a long table stays quick.
const PAGE = 500;
const [filter, positive] = ["filter", "positive"].map((id) => document.getElementById(id));
const collator = new Intl.Collator(undefined, { numeric: true });

for (const table of document.querySelectorAll("table")) {
  const footer = table.parentElement.nextElementSibling;
  const more = footer.querySelector("button");
  const textOf = (row) => [...row.cells].filter((cell) => !cell.dataset.value).map((cell) => cell.textContent).join(" ");
  const rows = [...table.tBodies[0].rows].map((row) => ({ row, text: textOf(row).toLowerCase() }));
  let limit = PAGE;

  const show = () => {
    const wanted = filter.value.trim().toLowerCase();
    const matching = rows.filter(({ row, text }) => text.includes(wanted) && (!positive.checked || row.dataset.found > 0));
    const shown = matching.slice(0, limit).map(({ row }) => Object.assign(row, { hidden: false }));
    table.tBodies[0].replaceChildren(...shown);
    more.hidden = shown.length === matching.length;
    footer.firstElementChild.textContent = `Showing ${shown.length} of ${matching.length} that match, of ${rows.length}.`;
  };

  const sortBy = (heading) => {
    const column = heading.cellIndex;
    const numeric = "value" in rows[0].row.cells[column].dataset;
    // Numbers start with the largest, which is what a reader looks for.
    const sign = (heading.ariaSort ? heading.ariaSort === "descending" : !numeric) ? 1 : -1;
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    for (const each of rows) each.key = each.row.cells[column].dataset.value ?? each.row.cells[column].textContent;
    rows.sort((first, second) => sign * (numeric ? first.key - second.key : collator.compare(first.key, second.key)));
    show();
  };

  for (const button of table.tHead.querySelectorAll("button")) button.onclick = () => sortBy(button.parentElement);
  for (const control of [filter, positive]) control.addEventListener("input", show);
  more.onclick = () => {
    limit += PAGE;
    show();
  };
  show();
}
