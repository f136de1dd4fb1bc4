// The playground's three pictures. Their colours are the page's, so they follow its theme.

const SOURCE_COLORS = [
  [0, 114, 178],
  [230, 159, 0],
  [0, 158, 115],
];

// Clear a canvas, and give its context in CSS pixels.
function surface(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  const style = getComputedStyle(canvas);
  const [ink, first, second] = ["color", "--first", "--second"].map((name) => style.getPropertyValue(name));
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "12px sans-serif", fillStyle: ink, textAlign: "center" });
  return { pen, width, height, ink, first, second };
}

function polyline(pen, points, color, { dashes = [], width = 2 } = {}) {
  Object.assign(pen, { strokeStyle: color, lineWidth: width });
  pen.setLineDash(dashes);
  pen.beginPath();
  points.forEach(([x, y]) => pen.lineTo(x, y));
  pen.stroke();
}

// Map values linearly, so that they run from `from` to `to`.
function stretched(values, from, to) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  return Array.from(values, (value) => from + ((to - from) * (value - low)) / (high - low || 1));
}

function drawCurves(canvas, { Y, clean, model }) {
  const { pen, width, height, ink, first } = surface(canvas);
  const rows = Math.ceil(Y.length / 4);
  const columns = Math.ceil(Y.length / rows);
  const [w, h] = [width / columns, height / rows];
  model.encode(clean).forEach((f, m) => {
    const [left, top] = [(m % columns) * w, Math.floor(m / columns) * h];
    const order = [...Y[m].keys()].sort((a, b) => Y[m][a] - Y[m][b]);
    const across = stretched(Y[m], left + 8, left + w - 8);
    const line = (values) => {
      const rises = values[order.at(-1)] > values[order[0]]; // A sign is no error, so all rise here.
      const ends = [top + h - 22, top + 6];
      const up = stretched(values, ...(rises ? ends : ends.reverse()));
      return order.map((l) => [across[l], up[l]]);
    };
    polyline(pen, line(clean[m]), ink, { dashes: [4, 4], width: 1 });
    polyline(pen, line(f), first);
    pen.fillText(`channel ${m + 1}`, left + w / 2, top + h - 6);
  });
}

function drawCloud(canvas, { S, scores }) {
  const { pen, width, height } = surface(canvas);
  const [long, short, thin] = scores;
  const up = thin.map((value, l) => 2 * value + 0.15 * short[l]);
  // One scale for both axes, so that a flat cloud looks flat.
  const [[x, across], [y, tall]] = [long, up].map((values) => {
    const [low, high] = [Math.min(...values), Math.max(...values)];
    return [(low + high) / 2, Math.max(high - low, 1e-300)];
  });
  const scale = Math.min((width - 12) / across, (height - 12) / tall);
  long.forEach((along, l) => {
    const color = [0, 1, 2].map((c) => S.reduce((sum, s, k) => sum + s[l] * SOURCE_COLORS[k][c], 0));
    pen.fillStyle = `rgb(${color.join(" ")})`;
    pen.fillRect(width / 2 + scale * (along - x) - 1, height / 2 - scale * (up[l] - y) - 1, 2, 2);
  });
}

function drawHistory(canvas, { history }) {
  const { pen, width, height, ink, first, second } = surface(canvas);
  const x = (steps) => 44 + ((width - 66) * steps) / MOST_STEPS;
  const y = (value) => 8 - ((height - 44) * Math.max(-6, Math.min(0, Math.log10(value)))) / 6;
  const level = (value) => [0, MOST_STEPS].map((steps) => [x(steps), y(value)]);
  for (const steps of [0, MOST_STEPS / 2, MOST_STEPS]) pen.fillText(steps.toLocaleString("en"), x(steps), height - 20);
  pen.fillText("Adam steps", x(MOST_STEPS / 2), height - 4);
  pen.textAlign = "right";
  for (const label of ["1", "0.1", "0.01", "1e-3", "1e-4", "1e-5", "1e-6"]) {
    pen.fillText(label, 38, y(Number(label)) + 4);
    polyline(pen, level(Number(label)), ink, { width: 0.15 });
  }
  polyline(pen, level(STOPPING_RULE), second, { dashes: [2, 3], width: 1 });
  for (const [name, color] of [["violation", second], ["dist", first]]) {
    polyline(pen, history.map((row) => [x(row.steps), y(row[name])]), color, { width: 1.5 });
  }
}
