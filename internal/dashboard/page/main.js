function navigation({ entities }, place) {
  const datasetLinks = ({ name, destination }) => destination.split(", ").map((on, i) => {
    const target = { dataset: name, destination: i ? on : null };
    return link(target, i ? `${name} on ${on}` : name, place.dataset === name && (place.destination ? place.destination === on : !i));
  });
  return [
    h("div", { class: "brand" }, "silt"), link({}, "Project", !place.dataset),
    h("div", { class: "label" }, "Datasets"), ...entities.datasets.flatMap(datasetLinks),
  ];
}

function show() {
  const place = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  document.getElementById("main").replaceChildren(later(api("project").then((overview) => {
    document.title = `${place.dataset ?? overview.project.name} · silt`;
    document.getElementById("nav").replaceChildren(...navigation(overview.project, place));
    return place.dataset ? datasetPage(place, overview) : projectPage(overview);
  })));
}

addEventListener("hashchange", show);
show();
