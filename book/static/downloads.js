// On a page opened from disk, a browser shows a linked notebook as text and will not fetch it.
// So a notebook and its student's copy have a twin script, which hands their lines to saveNotebook.
function saveNotebook(lines, notebooks) {
  const { name } = document.currentScript.dataset;
  const text = notebooks[name].map((index) => lines[index]).join("\n");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "application/x-ipynb+json" }));
  link.download = name;
  link.click();
}

for (const link of document.querySelectorAll('a[href*="_sources/"][href$=".ipynb"]')) {
  link.download = "";
  if (location.protocol === "file:") {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      const script = document.createElement("script");
      script.src = `${link.href.replace(/students\/([^/]+)_student\.ipynb$/, "$1.ipynb")}.js`;
      script.dataset.name = link.href.split("/").at(-1);
      document.head.append(script);
    });
  }
}
