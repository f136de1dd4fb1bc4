// What the theme leaves undone on a phone and on paper. book.css has the styles.
(() => {
  // A figure opens over the page at its full size, to be scrolled. Any tap, or Escape, closes it.
  function enlarge(image) {
    const dialog = document.createElement("dialog");
    dialog.className = "enlarged";
    dialog.ariaLabel = "Enlarged figure";
    dialog.append(
      Object.assign(document.createElement("button"), { textContent: "Close" }),
      Object.assign(new Image(), { src: image.src, alt: image.alt }),
    );
    dialog.addEventListener("click", () => dialog.close());
    dialog.addEventListener("close", () => dialog.remove());
    // Sphinx swallows Escape.
    dialog.addEventListener("keydown", (event) => event.stopPropagation());
    document.body.append(dialog);
    dialog.showModal();
    return dialog;
  }

  function makeEnlargeable(image) {
    Object.assign(image, { tabIndex: 0, role: "button", title: "Enlarge" });
    image.addEventListener("click", (event) => {
      event.preventDefault();
      const { left, top, width, height } = image.getBoundingClientRect();
      const dialog = enlarge(image);
      // Start at the part that was tapped.
      dialog.scrollTo(
        ((event.clientX - left) / width) * dialog.scrollWidth - dialog.clientWidth / 2,
        ((event.clientY - top) / height) * dialog.scrollHeight - dialog.clientHeight / 2,
      );
    });
    image.addEventListener("keydown", (event) => {
      if (event.key === "Enter" || event.key === " ") {
        event.preventDefault();
        enlarge(image);
      }
    });
  }

  // A browser would break a line inside 1.2e-4, or between ± and its number.
  function keepNumbersWhole(article) {
    const number = /((?:±\s)?[-−]?\d[\d.]*e[-+]\d+|±\s\d[\d.,]*)/;
    const walker = document.createTreeWalker(article, NodeFilter.SHOW_TEXT);
    const texts = [];
    while (walker.nextNode()) if (number.test(walker.currentNode.data)) texts.push(walker.currentNode);
    const whole = (textContent) => Object.assign(document.createElement("span"), { className: "whole", textContent });
    for (const text of texts) {
      if (text.parentElement.closest(".math, script, style, svg, #trainer")) continue;
      text.replaceWith(...text.data.split(number).map((part, i) => (i % 2 ? whole(part) : part)));
    }
  }

  // Paper cannot be unfolded, so folded results are opened for it. book.css leaves out their code.
  function unfold(printing) {
    const selector = printing ? "details.hide:not([open]):has(.cell_output > *)" : "details.for-print";
    for (const fold of document.querySelectorAll(selector)) {
      fold.open = printing;
      fold.classList.toggle("for-print", printing);
    }
  }

  // Browsers print no background, which would leave the dark theme's pale text on white paper.
  function setTheme(printing) {
    const page = document.documentElement.dataset;
    const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    page.theme = printing ? "light" : page.mode === "auto" ? preferred : page.mode;
  }

  function prepare(printing) {
    setTheme(printing);
    unfold(printing);
  }

  const paper = matchMedia("print");
  paper.addEventListener("change", () => prepare(paper.matches));
  addEventListener("beforeprint", () => prepare(true));
  addEventListener("afterprint", () => prepare(false));
  addEventListener("load", () => paper.matches && prepare(true));

  addEventListener("DOMContentLoaded", () => {
    document.querySelectorAll(".bd-article :is(figure, .cell_output) img").forEach(makeEnlargeable);
    document.querySelectorAll(".bd-article").forEach(keepNumbersWhole);

    for (const drawer of document.querySelectorAll("dialog[id$=-sidebar-modal]")) {
      drawer.addEventListener("click", (event) => event.target.closest("a") && drawer.close());
    }
  });
})();
