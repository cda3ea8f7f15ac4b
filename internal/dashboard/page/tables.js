// grid shows a result. links, if given, makes the first cell of a row from a function that reads its columns.
function grid({ columns, rows }, links) {
  const cell = (value, i) => h("td", { class: value === null ? "faint" : columns[i].numeric && "number", title: value }, value ?? "NULL");
  const reader = (row) => (name) => row[columns.findIndex((column) => column.name === name)];
  return h("div", { class: "scroll grid" }, h("table", {},
    h("thead", {}, h("tr", {}, links && h("th", {}, "Related"),
      columns.map((column) => h("th", { class: column.numeric && "number" }, column.name, h("small", {}, column.type.toLowerCase()))))),
    h("tbody", {}, rows.map((row) => h("tr", {}, links && h("td", { class: "links" }, links(reader(row))), row.map(cell))))));
}

function tableBrowser(base, place, { tables }) {
  const current = tables.find((t) => t.name === place.table) ?? tables[0];
  if (!current) return card(null, faint("The dataset has no tables."));
  const at = (more) => ({ ...base, tab: "tables", table: current.name, ...more });
  const children = tables.filter((t) => t.parent === current.name);
  const related = (value) => [
    current.parent && link(at({ table: current.parent, id: value("_dlt_parent_id") }), "↑ parent"),
    children.map((child) => link(at({ table: child.name, parent: value("_dlt_id") }), `↓ ${child.name.replace(`${current.name}__`, "")}`)),
  ];
  const offset = Number(place.offset) || 0;
  const filter = { parent: place.parent, id: place.id };
  const page = api("rows", { ...base, table: current.name, offset, ...filter }).then((found) => [
    h("div", { class: "bar" },
      faint(found.rows.length ? `Rows ${number(offset + 1)} to ${number(offset + found.rows.length)}` : "No rows."),
      offset > 0 && link(at({ ...filter, offset: Math.max(0, offset - found.page_rows) }), "Previous"),
      found.more && link(at({ ...filter, offset: offset + found.page_rows }), "Next")),
    grid(found, current.parent || children.length ? related : null),
  ]);
  const chosen = place.parent ? `Children of row ${place.parent}` : place.id && `Row ${place.id}`;
  return card(null,
    h("div", { class: "bar" },
      h("select", { "aria-label": "Table", onchange: (event) => (location.hash = href(at({ table: event.target.value }))) },
        tables.map((t) => h("option", { value: t.name, selected: t === current }, t.name))),
      chosen && [faint(chosen), link(at({}), "Show all")]),
    later(page));
}

// The query is kept in the address, so that Back and a reload bring it back.
function sqlConsole(base, place, { tables }) {
  const input = h("textarea", { rows: 5, spellcheck: "false", "aria-label": "SQL" },
    place.sql ?? `SELECT * FROM "${tables[0]?.name ?? "_dlt_loads"}" LIMIT 100`);
  const output = h("div");
  const run = () => {
    history.replaceState(null, "", href({ ...base, tab: "sql", sql: input.value }));
    output.replaceChildren(card(null, later(api("query", base, input.value).then((found) => [
      faint((found.more ? "The first " : "") + count(found.rows.length, "row")), grid(found),
    ]))));
  };
  input.addEventListener("keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && run());
  if (place.sql) run();
  return [
    card(null, input, h("div", { class: "bar" }, h("button", { onclick: run }, "Run"), faint("Ctrl+Enter. One DuckDB SELECT, read-only."))),
    output,
  ];
}
