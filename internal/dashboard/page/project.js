function lastRuns({ entities }, traces) {
  const row = (kind) => ({ name }) => {
    const trace = traces[kind][name];
    if (!trace) return [name, kind, h("span", { class: "faint" }, "has not run here"), "", ""];
    const result = trace.error ? h("span", { class: "bad message" }, trace.error) : h("span", { class: "good" }, "succeeded");
    return [name, kind, result, moment(trace.started_at), trace.seconds.toFixed(2)];
  };
  return table(["Name", "Kind", "Result", "Started (UTC)", ">Seconds"],
    [...entities.pipelines.map(row("pipeline")), ...entities.transformations.map(row("transformation"))]);
}

// checkResults shows the checks of the last runs, all or those of one dataset.
function checkResults(traces, dataset) {
  const rows = Object.values(traces.transformation).flatMap((trace) => (trace.checks ?? [])
    .filter((check) => !dataset || check.dataset === dataset)
    .map((check) => [
      check.table, check.name, trace.name,
      check.failures
        ? h("span", { class: check.severity === "warn" ? "warn" : "bad" }, `${count(check.failures, "row")} failed`)
        : h("span", { class: "good" }, "passed"),
    ]));
  return rows.length ? table(["Table", "Check", "Transformation", "Result"], rows) : faint("No check has run here.");
}

function projectPage({ project, traces }) {
  return [
    h("h1", {}, project.name),
    faint(project.profile ? `Profile ${project.profile}` : "No profile"),
    card("Lineage", lineage(project, traces)),
    card("Last runs", lastRuns(project, traces)),
    card("Checks", checkResults(traces)),
  ];
}
