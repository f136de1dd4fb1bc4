// Fits each table to its page. book.css has the styles.
// A table that is too wide first wraps its cells. If that is not enough, a table of sentences
// becomes a list, and a table of numbers scrolls with its row labels pinned.
(() => {
  const SENTENCE = 50; // A cell with more characters needs a wide column.
  const LABELS = { roomy: 0.4, most: 0.58 }; // The shares of the view that pinned labels may take.
  const sum = (values) => values.reduce((total, value) => total + value, 0);

  // Mark the sentences, and tell each cell its column's heading. Return whether the rows can be listed.
  function annotate(table) {
    const cells = [...table.querySelectorAll("tbody td")];
    const sentences = cells.filter((cell) => cell.textContent.length > SENTENCE);
    sentences.forEach((cell) => cell.classList.add("sentence"));
    if (!sentences.length || table.querySelector("[rowspan], [colspan]")) return false;
    const headings = table.tHead?.rows[0].cells ?? [];
    for (const cell of cells) {
      const heading = headings[cell.cellIndex];
      if (cell.cellIndex && heading?.textContent.trim()) {
        // A copy and not text, since a heading may hold a formula.
        const copy = Object.assign(document.createElement("span"), { className: "heading", innerHTML: heading.innerHTML });
        cell.classList.toggle("blank", !cell.textContent.trim());
        cell.prepend(copy);
      }
    }
    return true;
  }

  // Let a name such as SplineLinearizer or authors_demo break between its words.
  function allowBreaks(label) {
    if (label.childElementCount) return;
    const words = label.textContent.split(/(?<=[a-z]{3})(?=[A-Z])|(?<=_)/);
    label.replaceChildren(...words.flatMap((word, i) => (i ? [document.createElement("wbr"), word] : [word])));
  }

  // Cells are picked by position, since a label may span several rows or columns.
  function pinLabels(table, room) {
    const row = table.tBodies[0].rows[0];
    const headers = [...row.querySelectorAll("th")];
    const labels = headers.length ? headers : [row.cells[0]];
    const cells = [...table.querySelectorAll("th, td")];
    const right = (cell) => cell.offsetLeft + cell.offsetWidth;
    const pinned = cells.filter((cell) => right(cell) <= right(labels.at(-1)) + 1);
    const columns = labels.map((label) => pinned.filter((cell) => cell.colSpan === 1 && cell.offsetLeft === label.offsetLeft));
    pinned.forEach((cell) => cell.classList.add("label"));

    // Each column is as narrow as its longest word. Break words only to leave room for the data.
    const widths = labels.map((label) => label.offsetWidth + 1);
    while (sum(widths) > LABELS.most * room) widths[widths.indexOf(Math.max(...widths))]--;
    if (columns.at(-1).some((cell) => /\S\s+\S+\s+\S/.test(cell.textContent))) {
      widths[widths.length - 1] += Math.max(0, LABELS.roomy * room - sum(widths));
    }
    columns.forEach((column, i) => column.forEach((cell) => cell.style.setProperty("--width", `${widths[i]}px`)));
    const lefts = pinned.map((cell) => cell.offsetLeft);
    pinned.forEach((cell, i) => cell.style.setProperty("--left", `${lefts[i]}px`));
    pinned.forEach((cell) => cell.classList.add("pinned"));
  }

  function fit(table, view, listable) {
    const { scrollLeft } = view;
    table.classList.remove("tight", "listed");
    for (const cell of table.querySelectorAll(".label")) {
      cell.classList.remove("label", "pinned");
      cell.style.removeProperty("--width");
    }
    const tooWide = () => view.clientWidth > 0 && view.scrollWidth > view.clientWidth;
    if (!tooWide()) return;
    table.classList.add("tight");
    if (!tooWide()) return;
    if (listable) table.classList.add("listed");
    else pinLabels(table, view.clientWidth);
    view.scrollLeft = scrollLeft;
  }

  addEventListener("DOMContentLoaded", () => {
    for (const table of document.querySelectorAll(".bd-article table:has(tbody tr)")) {
      const view = table.closest(".pst-scrollable-table-container, .output");
      if (!view) continue;
      table.querySelectorAll("tbody th").forEach(allowBreaks);
      const listable = annotate(table);
      fit(table, view, listable);
      // In the next frame, since an observer may not resize what it observes.
      const observer = new ResizeObserver(() => requestAnimationFrame(() => fit(table, view, listable)));
      observer.observe(table);
      observer.observe(view);
    }
  });
})();
