function datasetOverview(base, place, { info }, traces) {
  const figure = (label, value) => h("div", {}, h("span", { class: "label" }, label), h("b", {}, value));
  return [
    card(null, h("div", { class: "figures" },
      figure("Rows", number(info.rows)), figure("Tables", number(info.tables.length)), figure("Size", size(info.bytes)),
      figure("Loads", number(info.loads)), figure("Last load (UTC)", info.last_load ? moment(info.last_load.inserted_at) : "–"))),
    card("Loads over time", later(api("loads", base).then(loadChart)), faint("Rows of root tables, by the load that last wrote them.")),
    card("Tables", table(["Table", ">Rows", ">Columns", ">Size"], info.tables.map((t) =>
      [link({ ...base, tab: "tables", table: t.name }, t.name), number(t.rows), number(t.columns), size(t.bytes)]))),
    card("Checks", checkResults(traces, info.name)),
  ];
}

function schemaChanges(base, place, { revisions }) {
  return revisions.toReversed().map((revision) => card(`${revision.schema}, version ${revision.version}`,
    faint(`${moment(revision.inserted_at)} UTC`),
    revision.added.length
      ? table(["Table", "Change", "Columns"], revision.added.map((t) => [
        t.name, revision.new_tables.includes(t.name) ? "created" : "added",
        t.columns.map((c) => h("span", { class: "chip" }, c.name, " ", h("span", { class: "faint" }, c.data_type))),
      ]))
      : faint("Only hints changed.")));
}

const TABS = {
  overview: ["Overview", datasetOverview],
  tables: ["Tables", tableBrowser],
  schema: ["Schema changes", schemaChanges],
  sql: ["SQL", sqlConsole],
};

function datasetPage(place, { project, traces }) {
  const folder = project.manifest.slice(0, project.manifest.lastIndexOf("/") + 1);
  const base = { dataset: place.dataset, destination: place.destination };
  const tab = Object.hasOwn(TABS, place.tab) ? place.tab : "overview";
  return [
    h("h1", {}, place.dataset),
    later(api("dataset", base).then((dataset) => [
      faint(`${dataset.info.destination} (${dataset.info.type}) · ${dataset.info.location.replace(folder, "")}`),
      h("div", { class: "tabs" }, Object.entries(TABS).map(([name, [title]]) => link({ ...base, tab: name }, title, name === tab))),
      dataset.info.loads || dataset.tables.length
        ? TABS[tab][1](base, place, dataset, traces)
        : card(null, faint("No data yet. Run `silt project run`, then reload.")),
    ].flat())),
  ];
}
