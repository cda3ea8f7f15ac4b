function lineageGraph({ entities }, traces) {
  const nodes = new Map();
  const edges = [];
  const add = (kind, name, detail) =>
    nodes.set(`${kind}/${name}`, { kind, name, detail, trace: traces[kind]?.[name], from: [] });
  const connect = (from, to) => {
    if (!nodes.has(from) || !nodes.has(to)) return;
    edges.push([nodes.get(from), nodes.get(to)]);
    nodes.get(to).from.push(nodes.get(from));
  };
  const typeOf = (name) => entities.destinations.find((d) => d.name === name)?.type;
  const cachesAlone = entities.caches.filter((c) => !entities.transformations.some((t) => t.cache === c.name));
  const throughCache = (id, cache) => {
    for (const input of cache?.inputs ?? []) connect(`dataset/${input}`, id);
    for (const output of cache?.outputs ?? []) connect(id, `dataset/${output}`);
  };
  for (const s of entities.sources) add("source", s.name, s.type);
  for (const d of entities.datasets) add("dataset", d.name, d.destination.split(", ").map(typeOf).join(", "));
  for (const p of entities.pipelines) {
    add("pipeline", p.name);
    connect(`source/${p.source}`, `pipeline/${p.name}`);
    connect(`pipeline/${p.name}`, `dataset/${p.dataset}`);
  }
  for (const t of entities.transformations) {
    add("transformation", t.name, t.type);
    throughCache(`transformation/${t.name}`, entities.caches.find((c) => c.name === t.cache));
  }
  for (const c of cachesAlone) {
    add("cache", c.name);
    throughCache(`cache/${c.name}`, c);
  }
  return { nodes: [...nodes.values()], edges };
}

// Each node stands right of all that feed it, except around a loop.
function columnsOf(nodes) {
  const rank = (node) => {
    if (node.column === undefined) {
      node.column = -1;
      node.column = 1 + Math.max(-1, ...node.from.map(rank));
    }
    return node.column;
  };
  const columns = [];
  for (const node of nodes) (columns[rank(node)] ??= []).push(node);
  const height = (node) => node.from.reduce((sum, from) => sum + (from.row ?? 0), 0) / (node.from.length || 1);
  for (const column of columns) column.sort((a, b) => height(a) - height(b)).forEach((node, row) => (node.row = row));
  return columns;
}

function lineage(project, traces) {
  const { nodes, edges } = lineageGraph(project, traces);
  if (!nodes.length) return faint("The project declares nothing yet.");
  const [HEIGHT, GAP_X, GAP_Y, LONGEST] = [48, 38, 22, 34];
  const columns = columnsOf(nodes);
  const caption = (node) => [node.kind, node.detail].filter(Boolean).join(" · ");
  const short = (text) => (text.length > LONGEST ? text.slice(0, LONGEST - 1) + "…" : text);
  const rows = Math.max(...columns.map((column) => column.length));
  let x = 2;
  for (const column of columns) {
    const width = 36 + 6.7 * Math.max(...column.map((node) => Math.max(short(node.name).length, short(caption(node)).length)));
    for (const node of column) Object.assign(node, { x, width, y: 2 + (node.row + (rows - column.length) / 2) * (HEIGHT + GAP_Y) });
    x += width + GAP_X;
  }
  const edge = ([from, to]) => {
    const [x1, y1, x2, y2] = [from.x + from.width, from.y + HEIGHT / 2, to.x, to.y + HEIGHT / 2];
    const [back, under] = [from.x + from.width / 2, to.x + to.width / 2];
    const d = to.column > from.column
      ? `M${x1} ${y1}C${(x1 + x2) / 2} ${y1} ${(x1 + x2) / 2} ${y2} ${x2} ${y2}`
      : `M${back} ${from.y + HEIGHT}C${back} ${from.y + HEIGHT + 26} ${under} ${to.y + HEIGHT + 26} ${under} ${to.y + HEIGHT}`;
    return svg("path", { class: "edge", d, "marker-end": "url(#arrow)" });
  };
  const box = (node) => svg(node.kind === "dataset" ? "a" : "g", {
    class: `node ${node.kind}`, transform: `translate(${node.x} ${node.y})`, href: node.kind === "dataset" && href({ dataset: node.name }),
  },
    svg("title", {}, node.name),
    svg("rect", { width: node.width, height: HEIGHT, rx: 8 }),
    svg("text", { class: "faint", x: 12, y: 19 }, short(caption(node))),
    svg("text", { x: 12, y: 36 }, short(node.name)),
    node.trace && svg("circle", { class: node.trace.error ? "bad" : "good", cx: node.width - 12, cy: 14, r: 4 }));
  const [width, height] = [x - GAP_X + 2, rows * (HEIGHT + GAP_Y) + 4];
  return h("div", { class: "scroll" }, svg("svg", { width, height, role: "img", "aria-label": "Lineage" },
    svg("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto" },
      svg("path", { d: "M0 0L8 4L0 8z" })),
    edges.map(edge), nodes.map(box)));
}
