// The playground's controls. The form holds the settings, and the address is a copy of the form.
(() => {
  const PAUSE = 30; // Milliseconds between two pictures, so that the eye can follow.
  const root = document.getElementById("trainer");
  const form = root.querySelector("form");
  const part = (name) => root.querySelector(`[data-part=${name}]`);
  const notice = part("notice");
  let experiment, timer, address;

  function settings() {
    const value = (field) => (field.type === "checkbox" ? +field.checked : field.name === "curves" ? field.value : +field.value);
    return Object.fromEntries([...form.elements].map((field) => [field.name, value(field)]));
  }

  // A setting that is absent gets its default. So does one that the form does not offer, with a notice.
  function setForm(query) {
    form.reset();
    const refused = [];
    for (const [name, value] of new URLSearchParams(query)) {
      const field = [...form.elements].find((each) => each.name === name);
      if (!field) continue;
      const [property, wanted] = field.type === "checkbox" ? ["checked", value !== "0"] : ["value", value];
      const before = field[property];
      field[property] = wanted;
      if (field.value === "" || !field.checkValidity()) {
        field[property] = before;
        refused.push(`The address asks for ${name}=${value}, which this page does not offer. It uses ${before}.`);
      }
    }
    root.prepend(notice);
    notice.textContent = refused.join(" ");
  }

  // Return whether the typed seed can be used. If not, put back the one in use and say so.
  function acceptSeed() {
    const { seed } = form.elements;
    notice.textContent = "";
    if (seed.checkValidity()) return true;
    seed.value = experiment.settings.seed;
    form.after(notice);
    notice.textContent = `A seed is a whole number from 0 to ${(+seed.max).toLocaleString("en")}. It stays at ${seed.value}.`;
    return false;
  }

  // Back and Forward change the address. A link to a heading changes no setting, and the run goes on.
  function followAddress() {
    if (location.search === address) return;
    setForm(location.search);
    reset();
  }

  function draw() {
    const { steps, violation, dist, spread } = experiment.history.at(-1);
    const met = experiment.history.find((row) => row.violation < STOPPING_RULE);
    part("steps").value = steps.toLocaleString("en");
    part("violation").value = violation.toExponential(1);
    part("dist").value = dist.toFixed(3);
    part("spread").value = spread.toPrecision(2);
    part("rule").value = met ? `met at step ${met.steps.toLocaleString("en")}, with dist ${met.dist.toFixed(2)}` : "not met";
    drawCurves(part("curves"), experiment);
    drawCloud(part("cloud"), experiment);
    drawHistory(part("history"), experiment);
  }

  function pause() {
    timer = clearTimeout(timer);
    part("play").textContent = "Play";
  }

  function step() {
    if (!experiment.finished) experiment.advance();
    draw();
  }

  function play() {
    const began = performance.now();
    part("play").textContent = "Pause";
    step();
    if (experiment.finished) pause();
    else timer = setTimeout(play, PAUSE - (performance.now() - began));
  }

  // The caption is that of a guided experiment, so it goes once a setting other than the seed does.
  function reset() {
    pause();
    const chosen = settings();
    const changed = [...form.elements].filter((field) => chosen[field.name] !== defaults[field.name]);
    const query = new URLSearchParams(changed.map(({ name }) => [name, chosen[name]]));
    history.replaceState(null, "", `${location.pathname}${query.size ? "?" : ""}${query}${location.hash}`);
    address = location.search;
    query.delete("seed");
    const guide = guides.find((button) => button.dataset.settings === String(query));
    part("caption").innerHTML = guide?.closest("dt").nextElementSibling.innerHTML ?? "";
    experiment = new Experiment(chosen);
    draw();
  }

  const guides = [...document.querySelectorAll("button[data-settings]")];
  const defaults = settings();

  part("play").addEventListener("click", () => {
    if (timer) return pause();
    if (experiment.finished) reset();
    play();
  });
  part("step").addEventListener("click", () => (pause(), step()));
  part("reset").addEventListener("click", reset);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("change", () => {
    if (!acceptSeed()) return;
    const playing = timer;
    reset();
    if (playing) play();
  });
  for (const button of guides) {
    button.addEventListener("click", () => {
      setForm(button.dataset.settings);
      reset();
      root.scrollIntoView();
      part("play").focus({ preventScroll: true });
      play();
    });
  }

  followAddress();
  addEventListener("popstate", followAddress);
  new ResizeObserver(draw).observe(root);
  new MutationObserver(draw).observe(document.documentElement, { attributeFilter: ["data-theme"] });
})();
