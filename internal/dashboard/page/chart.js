// loadChart draws a bar for each load, at its time.
function loadChart(loads) {
  if (!loads.length) return faint("No loads yet.");
  const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [1000, 170, 64, 10, 146];
  const times = loads.map((load) => Date.parse(load.inserted_at));
  const [first, last] = [Math.min(...times), Math.max(...times)];
  const most = Math.max(2, ...loads.map((load) => load.rows));
  const step = 2 * 10 ** Math.max(0, Math.floor(Math.log10(most)) - 1);
  const top = Math.ceil(most / step) * step;
  const bar = Math.max(2, Math.min(22, 400 / loads.length));
  const x = (time) => LEFT + 12 + (WIDTH - LEFT - 24 - bar) * (last > first ? (time - first) / (last - first) : 0.5);
  const y = (rows) => BOTTOM - (BOTTOM - TOP) * rows / top;
  const label = (at, anchor, text) => svg("text", { class: "faint", x: at, y: HEIGHT - 6, "text-anchor": anchor }, text);
  return svg("svg", { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "Rows of each load, over time" },
    [0, top / 2, top].map((rows) => [
      svg("line", { x1: LEFT, x2: WIDTH, y1: y(rows), y2: y(rows) }),
      svg("text", { class: "faint", x: LEFT - 8, y: y(rows) + 4, "text-anchor": "end" }, number(rows)),
    ]),
    loads.map((load, i) => {
      const height = Math.max(2, BOTTOM - y(load.rows));
      return svg("rect", { x: x(times[i]), y: BOTTOM - height, width: bar, height, rx: 1 },
        svg("title", {}, `${count(load.rows, "row")} at ${moment(times[i])} UTC\nload ${load.load_id}`));
    }),
    last > first
      ? [label(LEFT, "start", moment(first)), label(WIDTH, "end", `${moment(last)} UTC`)]
      : label(x(first) + bar / 2, "middle", `${moment(first)} UTC`));
}
