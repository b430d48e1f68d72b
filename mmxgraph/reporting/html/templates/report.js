// Navigation, filtering and sorting of a report. User text is in the document already, escaped by the templates.
"use strict";

const INITIAL_ROW_LIMIT = 100;
const ROW_LIMIT_INCREMENT = 400;
const DETAIL_PREFIX = "x-"; // followed by the explanation id, in element ids and URL fragments

const getElement = (id) => document.getElementById(id);
const normalizeText = (text) => text.normalize("NFD").replace(/\p{Diacritic}/gu, "").toLowerCase();
const imageUrls = JSON.parse(getElement("image-urls").textContent);
const detailView = getElement("detail");
let graph = null;

function initializeDetailView() {
  for (const image of detailView.querySelectorAll("[data-image]")) image.src = imageUrls[image.dataset.image];
  graph?.destroy();
  graph = drawGraph(detailView, imageUrls);
}

function setDarkTheme(isDark) {
  document.documentElement.style.colorScheme = isDark ? "dark" : "light";
  getElement("theme").setAttribute("aria-pressed", isDark);
  graph?.style(buildGraphStyle(graph.container(), imageUrls));
}

function matchesFilter({ dataset }, { name, value }) {
  return !value || (name === "tags" ? dataset.tags.split(" ").includes(value) : dataset[name] === value);
}

function initializeListView() {
  const rows = [...getElement("all-rows").content.children];
  const searchTexts = new Map(rows.map((row) => [row, normalizeText(row.dataset.searchText)]));
  const filters = [...getElement("filters").querySelectorAll("select")];
  let matchingRows = rows;
  let rowLimit = INITIAL_ROW_LIMIT;
  let currentPage = "list";
  let lastViewedRow = null;

  function filterRows(limit = INITIAL_ROW_LIMIT) {
    const terms = normalizeText(getElement("search").value).split(/\s+/);
    matchingRows = rows.filter(
      (row) => terms.every((term) => searchTexts.get(row).includes(term)) && filters.every((filter) => matchesFilter(row, filter)),
    );
    rowLimit = limit;
    getElement("rows").tBodies[0].replaceChildren(...matchingRows.slice(0, rowLimit));
    getElement("match-count").textContent = `${matchingRows.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")}`;
    getElement("show-more").hidden = matchingRows.length <= rowLimit;
  }

  function sortRows(key, headerCell) {
    const previousOrder = headerCell.getAttribute("aria-sort");
    const isAscending = previousOrder ? previousOrder === "descending" : ["name", "rank"].includes(key);
    const compareValues = key === "name" ? new Intl.Collator().compare : (a, b) => a - b;
    rows.sort((a, b) => (isAscending ? 1 : -1) * compareValues(a.dataset[key], b.dataset[key]));
    for (const cell of headerCell.parentElement.children) cell.removeAttribute("aria-sort");
    headerCell.setAttribute("aria-sort", isAscending ? "ascending" : "descending");
    filterRows();
  }

  const findCurrentRowIndex = () => matchingRows.findIndex((row) => DETAIL_PREFIX + row.dataset.id === currentPage);

  function showPage(page) {
    const template = page.startsWith(DETAIL_PREFIX) ? getElement(page) : null;
    currentPage = template || page === "summary" ? page : "list";
    for (const id of ["list", "summary"]) getElement(id).hidden = id !== currentPage;
    for (const tab of document.querySelectorAll("nav [data-page]")) tab.ariaCurrent = tab.dataset.page === currentPage ? "page" : null;
    detailView.hidden = !template;
    detailView.innerHTML = template?.textContent ?? "";
    getElement("pagination").hidden = !template;
    initializeDetailView();

    const index = findCurrentRowIndex();
    getElement("page-number").textContent = index < 0 ? "" : `${index + 1} of ${matchingRows.length}`;
    getElement("previous").disabled = index <= 0;
    getElement("next").disabled = index === matchingRows.length - 1;
    if (currentPage === "list" && lastViewedRow?.isConnected) {
      lastViewedRow.querySelector("button").focus();
    } else {
      scrollTo(0, 0);
      (template ? detailView : getElement(currentPage)).querySelector("h1").focus({ preventScroll: true });
    }
    lastViewedRow = matchingRows[index];
  }

  function navigateTo(page) {
    // In a notebook's iframe, the URL is about:srcdoc, whose fragment does not belong to the report.
    if (location.protocol === "about:" || location.hash === `#${page}`) showPage(page);
    else location.hash = page;
  }

  function navigateBy(offset) {
    const row = matchingRows[findCurrentRowIndex() + offset];
    if (currentPage.startsWith(DETAIL_PREFIX) && row) navigateTo(DETAIL_PREFIX + row.dataset.id);
  }

  getElement("filters").oninput = () => filterRows();
  getElement("show-more").onclick = () => filterRows(rowLimit + ROW_LIMIT_INCREMENT);
  getElement("previous").onclick = () => navigateBy(-1);
  getElement("next").onclick = () => navigateBy(1);
  document.onclick = ({ target }) => {
    const button = target.closest("button");
    const dataset = button?.dataset ?? {};
    if (dataset.sort) sortRows(dataset.sort, button.parentElement);
    if (dataset.relation) {
      getElement("search").value = "";
      for (const filter of filters) filter.value = dataset[filter.name] ?? "";
      filterRows();
    }
    if (dataset.page) navigateTo(dataset.page);
  };
  const keyHandlers = {
    j: () => navigateBy(1), k: () => navigateBy(-1), Escape: () => navigateTo("list"), "/": () => getElement("search").focus(),
  };
  document.onkeydown = (event) => {
    if (!(event.key in keyHandlers) || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("input, select")) return;
    event.preventDefault();
    keyHandlers[event.key]();
  };
  window.onhashchange = () => showPage(location.hash.slice(1));
  filterRows();
  showPage(location.hash.slice(1));
}

const darkThemeQuery = matchMedia("(prefers-color-scheme: dark)");
darkThemeQuery.onchange = () => setDarkTheme(darkThemeQuery.matches);
getElement("theme").onclick = () => setDarkTheme(getElement("theme").getAttribute("aria-pressed") !== "true");
setDarkTheme(darkThemeQuery.matches);
if (getElement("list")) initializeListView();
else initializeDetailView();
