"""Run pipeline p with dlt on a new machine: run_dlt.py KIND LOCATION INPUT [arrow]. Prints the rows that dlt reads back."""

import json
import sys
import tempfile
from pathlib import Path

import dlt

kind, location, folder = sys.argv[1:4]
rows = [json.loads(line) for path in sorted(Path(folder).iterdir()) for line in path.read_text().splitlines()]
files = {"delta": {"table_format": "delta"}, "parquet": {"loader_file_format": "parquet"}}
files |= {name: {"loader_file_format": name} for name in ("csv", "jsonl")}

if sys.argv[4:] == ["arrow"]:
    import pyarrow

    resources = [dlt.resource(pyarrow.Table.from_pylist(rows), name="log")]
else:
    resources = [dlt.resource(rows, name="log", primary_key="id").apply_hints(incremental=dlt.sources.incremental("seq"))]
    if kind not in files:
        resources.append(dlt.resource(rows, name="last", primary_key="id", write_disposition="merge"))

with tempfile.TemporaryDirectory() as local:
    destination = getattr(dlt.destinations, "filesystem" if kind in files else kind)(location)
    pipeline = dlt.pipeline("p", pipelines_dir=local, destination=destination, dataset_name="ds")
    pipeline.run(dlt.source(lambda: resources, name="src")(), **files.get(kind, {}))
    if kind != "delta":  # dlt reads Delta through a DuckDB extension, which it would download
        print(*sorted(row[0] for row in pipeline.dataset()["log"].select("id").fetchall()))
