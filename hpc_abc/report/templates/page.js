// Sorts and searches tables, and finds a sheet by name. It reads users' text from the page, and only as text.
"use strict";
const FEWEST_SORTED = 3, FEWEST_SEARCHED = 9; // rows
const collator = new Intl.Collator("en", { numeric: true, sensitivity: "base" });
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();
const isEmpty = (text) => text === "" || text === "–";

// A cell such as "×1.2 (0.9 to 1.6)", "−3e−7†" or "12,000" sorts by its first number.
function leadingNumber(text) {
  const match = text.replaceAll("−", "-").match(/^[×+]?(-?\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?)(?:$|[ %†])/);
  return match ? Number(match[1].replaceAll(",", "")) : NaN;
}

function sortBy(table, heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const rows = [...table.tBodies[0].rows].map((row) => {
    const text = row.cells[heading.cellIndex].textContent.trim();
    return { row, text, number: leadingNumber(text) };
  });
  const isNumeric = rows.every(({ text, number }) => isEmpty(text) || !Number.isNaN(number));
  const compare = (a, b) => (isNumeric ? a.number - b.number : collator.compare(a.text, b.text));
  rows.sort((a, b) => isEmpty(a.text) - isEmpty(b.text) || sign * compare(a, b) || 0);
  table.tBodies[0].append(...rows.map(({ row }) => row));
}

function addSorting(table) {
  table.classList.add("sortable");
  for (const heading of table.tHead.rows[0].cells) {
    const button = make("button", { type: "button", textContent: heading.textContent });
    button.addEventListener("click", () => sortBy(table, heading));
    heading.replaceChildren(button);
  }
}

function addSearch(table) {
  const field = make("input", { type: "search", placeholder: "Search this table", ariaLabel: "Search this table" });
  const count = make("output"), box = make("p", { className: "search" });
  field.addEventListener("input", () => {
    const words = plain(field.value).split(/\s+/), rows = [...table.tBodies[0].rows];
    for (const row of rows) {
      const text = plain([...row.cells].map((cell) => cell.textContent).join("\n"));
      row.hidden = !words.every((word) => text.includes(word));
    }
    const shown = rows.filter((row) => !row.hidden).length;
    count.textContent = shown < rows.length ? `Showing ${shown} of ${rows.length} rows, for “${field.value}”.` : "";
  });
  box.append(field, count);
  table.parentNode.before(box);
}

function addFinder(sheets) {
  const names = sheets.map((sheet) => sheet.querySelector("h2").textContent);
  const hint = `Open a ${document.documentElement.dataset.noun}'s sheet`;
  const field = make("input", { type: "search", placeholder: hint, ariaLabel: hint });
  const list = make("datalist", { id: "names" }), form = make("form", { className: "search" });
  const count = make("output");
  list.append(...names.map((name) => make("option", { value: name })));
  field.setAttribute("list", list.id);
  // Only a whole name will do: a part of one could open the wrong person's sheet.
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const exact = names.filter((name) => name === field.value);
    const found = exact.length ? exact : names.filter((name) => plain(name) === plain(field.value));
    count.textContent = found.length === 1 ? "" : "Type a whole name, or choose one from the list.";
    if (found.length === 1) location.hash = sheets[names.indexOf(found[0])].id;
  });
  form.append(field, make("button", { textContent: "Open" }), count, list);
  document.querySelector("header").append(form);
}

for (const table of document.querySelectorAll("table")) {
  if (table.tBodies[0].rows.length >= FEWEST_SORTED) addSorting(table);
  if (table.tBodies[0].rows.length >= FEWEST_SEARCHED) addSearch(table);
}
const sheets = [...document.querySelectorAll(".sheet")];
if (sheets.length > 1) addFinder(sheets);

// While a sheet hides the page, the browser loses its place there. The way back leads to the name that was clicked.
let clicked = null;
addEventListener("click", ({ target }) => {
  if (target.matches('main a[href^="#sheet"]')) clicked = { link: target, hash: location.hash };
});
addEventListener("hashchange", () => {
  if (!clicked || document.querySelector(".sheet:target")) return;
  const { link, hash } = clicked, isBack = location.hash === hash || link.closest(":target");
  clicked = null;
  if (isBack) requestAnimationFrame(() => link.scrollIntoView({ block: "center" }));
});

// Firefox prints a copy of the page that has forgotten its :target.
addEventListener("beforeprint", () => document.querySelector(".sheet:target")?.classList.add("opened"));
addEventListener("afterprint", () => document.querySelector(".opened")?.classList.remove("opened"));
