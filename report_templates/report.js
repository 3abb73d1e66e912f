// Sorting, filtering and per-segment ROC curves. The page is complete without this script.
"use strict";

const LIGHTS = ["red", "amber", "grey", "green"];
const UNDEFINED = "–";
// For a thin segment these columns are unreliable, as is any column with a light marker.
const AUC_HEADING_PATTERN = /^(AUC|Gini|KS|Reading)$|interval$/;

function createElement(tag, properties = {}) {
  return Object.assign(document.createElement(tag), properties);
}

// Browsers repeat buttons badly in printed table headers, so print uses a plain-text copy of the label.
function convertToButton(cell, action) {
  const label = cell.textContent;
  const button = createElement("button", { className: "on-screen", textContent: label, type: "button" });
  cell.dataset.label = label;
  cell.replaceChildren(button, createElement("span", { className: "on-paper", textContent: label }));
  cell.addEventListener("click", () => action(button));
  return button;
}

function getCellText(cell) {
  return (cell.dataset.label ?? cell.textContent).trim();
}

function getLight(cell) {
  const light = cell.querySelector(".light");
  return light && LIGHTS.find((name) => light.classList.contains(name));
}

// Sorting

function getSortKey(cell) {
  if (getLight(cell)) return LIGHTS.indexOf(getLight(cell));
  const text = cell.dataset.order ?? getCellText(cell);
  if (text === UNDEFINED || text === "") return null;
  if (cell.className && !("order" in cell.dataset)) return text;
  if (text.startsWith("<")) return 0;
  return parseFloat(text.replaceAll(",", ""));
}

function compareKeys(left, right) {
  return typeof left === "string" ? left.localeCompare(right, "en", { numeric: true }) : left - right;
}

// In either direction, unreliable rows sort after the others, and rows with no value sort last.
function sortTable(table, heading) {
  closeCurves(table);
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  table.querySelectorAll("[aria-sort]").forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");

  const entries = [...table.tBodies[0].rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    const key = getSortKey(cell);
    const isNoisy = cell.querySelector(".mark") || AUC_HEADING_PATTERN.test(getCellText(heading));
    const isThin = Boolean(isNoisy && row.querySelector("[data-thin]"));
    return { row, key, tier: key === null ? 2 : Number(isThin) };
  });
  entries.sort((a, b) => a.tier - b.tier || (a.key === null ? 0 : sign * compareKeys(a.key, b.key)));
  table.tBodies[0].append(...entries.map((entry) => entry.row));
}

// Filtering

// An exact match takes precedence, so that "IN" finds only IN and not every name that contains it.
function findMatchingRows(rows, query) {
  const getName = (row) => getCellText(row.cells[0]).toLowerCase();
  const exact = rows.filter((row) => getName(row) === query);
  return exact.length ? exact : rows.filter((row) => getName(row).includes(query));
}

function filterTable(table, filterText, light, status) {
  closeCurves(table);
  const rows = [...table.tBodies[0].rows];
  const matchingRows = findMatchingRows(rows, filterText.trim().toLowerCase());
  const shown = new Set(matchingRows.filter((row) => !light || getLight(row) === light));
  // Only the screen styles use this class, so every row still prints.
  rows.forEach((row) => row.classList.toggle("filtered-out", !shown.has(row)));

  const total = rows.length.toLocaleString("en");
  if (shown.size) {
    status.textContent = `${shown.size.toLocaleString("en")} of ${total} segments`;
  } else if (matchingRows.length) {
    status.textContent = `No ${light} segment among the ${matchingRows.length.toLocaleString("en")} that match.`;
  } else {
    status.textContent = `None of the ${total} segments listed here has “${filterText.trim()}” in its name.`;
  }
}

function addControls(table, tableIndex) {
  const name = createElement("input", { type: "search", className: "filter", placeholder: "Filter by name" });
  name.setAttribute("aria-label", "Filter the segments by name");
  const light = createElement("select", { className: "filter" });
  light.setAttribute("aria-label", "Filter the segments by light");
  light.append(new Option("Every light", ""), ...LIGHTS.map((lightName) => new Option(`Only ${lightName}`, lightName)));
  const status = createElement("span", { className: "note" });
  status.setAttribute("role", "status");
  for (const control of [name, light]) {
    control.addEventListener("input", () => filterTable(table, name.value, light.value, status));
  }

  const end = createElement("div", { id: `after-table-${tableIndex}`, tabIndex: -1 });
  const skip = createElement("a", { className: "skip", href: `#${end.id}`, textContent: "Skip this table" });
  const controls = createElement("div", { className: "on-screen" });
  controls.append(skip, name, light, status);
  table.parentNode.before(controls);
  table.parentNode.after(end);
}

// Curves

function closeCurves(table) {
  table.querySelectorAll("tr.curve").forEach((row) => row.remove());
  table.querySelectorAll("[aria-expanded]").forEach((button) => button.setAttribute("aria-expanded", "false"));
}

function toggleCurve(row, button) {
  const wasOpen = button.getAttribute("aria-expanded") === "true";
  button.setAttribute("aria-expanded", String(!wasOpen));
  if (wasOpen) {
    row.nextElementSibling.remove();
    return;
  }
  const curveRow = row.parentNode.insertRow(row.sectionRowIndex + 1);
  curveRow.className = "curve";
  const cell = curveRow.insertCell();
  cell.colSpan = row.cells.length;
  cell.innerHTML = `<svg viewBox="-110 -20 1140 1130" role="img" aria-label="ROC curve" font-size="48" fill="#5f6b7a">
    <g fill="none" transform="matrix(1 0 0 -1 0 1000)">
      <path d="M0 0H1000V1000H0Z" stroke="#d9dee4" stroke-width="4"/>
      <path d="M0 0L1000 1000" stroke="#9aa4b0" stroke-width="4" stroke-dasharray="16"/>
      <polyline style="stroke: var(--accent)" stroke-width="9"/>
    </g>
    <text x="500" y="1080" text-anchor="middle">False-positive rate, 0 to 100%</text>
    <text transform="translate(-40 500) rotate(-90)" text-anchor="middle">True-positive rate, 0 to 100%</text></svg>`;
  cell.querySelector("polyline").setAttribute("points", row.dataset.curve);
}

document.querySelectorAll("table.segments").forEach((table, tableIndex) => {
  for (const heading of table.tHead.rows[0].cells) {
    convertToButton(heading, () => sortTable(table, heading));
  }
  for (const row of table.querySelectorAll("tr[data-curve]")) {
    convertToButton(row.cells[0], (button) => toggleCurve(row, button)).setAttribute("aria-expanded", "false");
  }
  addControls(table, tableIndex);
});
