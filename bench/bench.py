"""Times silt and its peers as whole processes, and checks what each one wrote."""

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, redirect_stdout
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import urlsplit

import psycopg2
import yaml

import check
import run_floor
import workloads
from workloads import WORKLOADS, Workload

HERE = Path(__file__).resolve().parent
METRICS = ("wall_s", "cpu_s", "rss_mb", "disk_mb")
TOOL_ENV = {
    "TZ": "UTC",
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "INGESTR_DISABLE_TELEMETRY": "true",
    "SLING_DISABLE_TELEMETRY": "true",
    "DUCKDB_USE_INSTALLED_EXTENSIONS": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
    "DO_NOT_TRACK": "1",
}
# ingestr loads every CSV column as text unless it is told the types.
INGESTR_CSV_TYPES = (
    "id:bigint,customer_id:bigint,order_ref:text,email:text,status:text,country:text,"
    "quantity:bigint,amount:double,is_gift:boolean,ship_date:date,created_at:timestamp,note:text"
)


@dataclass(frozen=True)
class Job:
    """One load: `input` and `output` are paths or URLs, `folder` is where the tool runs."""

    workload: Workload
    input: str
    output: str
    folder: Path

    @property
    def merge(self) -> bool:
        return bool(self.workload.base_glob)

    def as_json(self) -> str:
        rest = workloads.rest_config(self.input) if self.workload.source == "rest" else None
        extra = {"input": self.input, "output": self.output, "merge": self.merge, "rest": rest}
        return json.dumps(asdict(self.workload) | extra)


@dataclass(frozen=True)
class Tool:
    name: str
    program: str | None
    arguments: Callable[[Job], list[str]]
    handles: Callable[[Workload], bool] = lambda _: True
    unnests: bool = True  # Makes `a__b` columns and child tables.
    writes_delta: bool = True  # Otherwise bare Parquet stands in for it.


@dataclass
class Result:
    workload: str
    tool: str
    status: str = "ok"  # ok, unsupported or failed
    detail: str = ""
    runs: list[dict[str, float]] = field(default_factory=list)

    def median(self, metric: str) -> float:
        return median(run[metric] for run in self.runs)


class ToolFailed(Exception):
    """A tool exited with an error; the message ends with its output."""


def silt_arguments(job: Job) -> list[str]:
    w = job.workload
    source: dict[str, Any]
    if w.source == "rest":
        source = {"type": "rest_api", **workloads.rest_config(job.input)}
    elif w.source == "postgres":
        source = {"type": "sql_database", "credentials": job.input, "table_names": [w.table]}
    else:
        resource = {"name": w.table, "file_glob": w.glob}
        if job.merge:
            resource |= {"write_disposition": "merge", "primary_key": "id"}
        source = {"type": "filesystem", "bucket_url": job.input, "resources": [resource]}
    location = "bucket_url" if w.destination == "delta" else "credentials"
    project = {
        "sources": {"src": source},
        "destinations": {"dst": {"type": w.destination, location: job.output}},
        "pipelines": {"p": {"source": "src", "destination": "dst", "dataset_name": check.SCHEMA}},
    }
    (job.folder / "dlt_project.yml").write_text(yaml.safe_dump(project, sort_keys=False))
    return ["pipeline", "p", "run"]


def destination_url(job: Job) -> str:
    return f"duckdb://{job.output}" if job.workload.destination == "duckdb" else job.output


def ingestr_arguments(job: Job) -> list[str]:
    w = job.workload
    source = job.input if w.source == "postgres" else f"{w.source}://{job.input}/{w.glob}"
    return [
        "ingest",
        "--yes",
        "--progress=log",
        f"--source-uri={source}",
        f"--source-table=public.{w.table}",
        f"--dest-uri={destination_url(job)}",
        f"--dest-table={check.SCHEMA}.{w.table}",
        f"--incremental-strategy={'merge' if job.merge else 'append'}",
        *(["--primary-key=id"] if job.merge else []),
        *(["--no-inference", f"--columns={INGESTR_CSV_TYPES}"] if w.source == "csv" else []),
    ]


def sling_arguments(job: Job) -> list[str]:
    w = job.workload
    if w.source == "postgres":
        source = ["--src-conn", job.input, "--src-stream", f"public.{w.table}"]
    else:
        source = ["--src-stream", f"file://{job.input}/{w.glob}"]
    if w.source == "jsonl":
        source += ["--src-options", json.dumps({"format": "jsonlines", "flatten": True})]
    target = ["--tgt-conn", destination_url(job), "--tgt-object", f"{check.SCHEMA}.{w.table}"]
    mode = ["incremental", "--primary-key", "id"] if job.merge else ["full-refresh"]
    return ["run", *source, *target, "--mode", *mode]


def available_tools(silt: str | None) -> list[Tool]:
    def script(name: str, *extra: str) -> Callable[[Job], list[str]]:
        return lambda job: [str(HERE / name), job.as_json(), *extra]

    def flat_to_database(w: Workload) -> bool:
        return not w.nested and w.destination != "delta"

    dlt = os.environ.get("DLT_PYTHON")
    tools = [
        Tool("silt", silt, silt_arguments),
        Tool("dlt", dlt, script("run_dlt.py")),
        Tool("dlt-arrow", dlt, script("run_dlt.py", "arrow"), lambda w: w.dataset == "jsonl"),
        Tool(
            "floor",
            sys.executable,
            script("run_floor.py"),
            lambda w: w.source != "rest",
            unnests=False,
            writes_delta=False,
        ),
        Tool("ingestr", os.environ.get("INGESTR"), ingestr_arguments, flat_to_database),
        Tool("sling", os.environ.get("SLING"), sling_arguments, flat_to_database),
    ]
    found = []
    for tool in tools:
        if tool.program:
            path = shutil.which(tool.program) or sys.exit(f"cannot run {tool.program}")
            found.append(replace(tool, program=os.path.abspath(path)))
    return found


def execute_sql(url: str, *statements: str) -> None:
    with closing(psycopg2.connect(url)) as pg:
        pg.autocommit = True
        for statement in statements:
            pg.cursor().execute(statement)


@contextmanager
def scratch_database(server_url: str) -> Iterator[str]:
    """A database of our own, so nothing else on the server is touched."""
    name = f"silt_bench_{uuid.uuid4().hex[:8]}"
    execute_sql(server_url, f"CREATE DATABASE {name}")
    try:
        yield urlsplit(server_url)._replace(path=f"/{name}").geturl()
    finally:
        execute_sql(server_url, f"DROP DATABASE {name} WITH (FORCE)")


def measure(tool: Tool, job: Job, timeout: float) -> dict[str, float]:
    log = job.folder.with_suffix(".log")
    command = [str(tool.program), *tool.arguments(job)]
    # A home folder of its own keeps a tool's state from leaking between runs.
    env = os.environ | TOOL_ENV | {"HOME": str(job.folder), "DLT_DATA_DIR": str(job.folder / "dlt")}
    os.sync()
    report = subprocess.check_output(
        [sys.executable, "-IS", str(HERE / "measure.py"), str(timeout), str(log), *command],
        cwd=job.folder,
        env=env,
    )
    cost: dict[str, float] = json.loads(report)
    if code := cost.pop("exit"):
        tail = " ".join(log.read_text(errors="replace").split())[-300:]
        raise ToolFailed(f"exit {code} after {cost['wall_s']:.0f} s, see {log}: {tail}")
    return cost


def run_once(tool: Tool, job: Job, expected: check.Expected, timeout: float) -> dict[str, float]:
    """Resets the output, times one load and verifies it."""
    w, base = job.workload, job.folder.with_suffix(".base")
    shutil.rmtree(job.folder, ignore_errors=True)
    if base.exists():
        shutil.copytree(base, job.folder)
    else:
        job.folder.mkdir(parents=True)
        if job.merge:
            measure(tool, replace(job, workload=replace(w, glob=w.base_glob)), timeout)
            shutil.copytree(job.folder, base)
    if w.destination == "postgres":
        execute_sql(job.output, f"DROP SCHEMA IF EXISTS {check.SCHEMA} CASCADE", "CHECKPOINT")
    cost = measure(tool, job, timeout)
    output = Path(job.output)  # A database's URL names no file.
    cost["disk_mb"] = sum(p.stat().st_size for p in [output, *output.rglob("*")] if p.is_file()) / 1e6
    kind = "parquet" if w.destination == "delta" and not tool.writes_delta else w.destination
    check.verify(kind, job.output, expected if tool.unnests else check.top_level(expected))
    return cost


def run_workload(w: Workload, tools: list[Tool], args: argparse.Namespace) -> list[Result]:
    data, expected = workloads.generate(w.dataset, args.work, args.seed, args.scale)
    for path in data.iterdir():
        path.read_bytes()  # Every tool starts with a warm page cache.
    root = args.work / "runs" / w.name
    shutil.rmtree(root, ignore_errors=True)
    results = {tool.name: Result(w.name, tool.name) for tool in tools}

    with ExitStack() as stack:
        source, database = str(data), ""
        if "postgres" in (w.source, w.destination):
            database = stack.enter_context(scratch_database(args.postgres))
        if w.source == "postgres":
            run_floor.copy_into_postgres(database, "public", data / "orders.csv")
            execute_sql(database, "VACUUM (FREEZE, ANALYZE) orders", "CHECKPOINT")
            source = database
        elif w.source == "rest":
            lifetime = args.timeout * args.runs * len(tools)
            source = stack.enter_context(workloads.serve_api(data, lifetime))

        for round_ in range(args.runs):
            first = round_ % len(tools)
            for tool in tools[first:] + tools[:first]:
                result, folder = results[tool.name], root / tool.name
                if result.status != "ok":
                    continue
                outputs = {"duckdb": folder / "out.duckdb", "delta": folder / "lake"}
                job = Job(w, source, str(outputs.get(w.destination, database)), folder)
                try:
                    result.runs.append(run_once(tool, job, expected, args.timeout))
                    outcome = f"{result.runs[-1]['wall_s']:.2f} s"
                except Exception as error:  # noqa: BLE001 (an unreadable output fails this tool alone)
                    # ingestr can be built without some of its connectors.
                    absent = tool.name == "ingestr" and "unsupported destination" in str(error)
                    outcome = result.status = "unsupported" if absent else "failed"
                    result.detail = f"{type(error).__name__}: {error}"
                print(f"{w.name} {tool.name} #{round_ + 1}: {outcome}", file=sys.stderr)

    for result in results.values():
        if result.status != "failed":
            shutil.rmtree(root / result.tool, ignore_errors=True)
        shutil.rmtree(root / f"{result.tool}.base", ignore_errors=True)
    return list(results.values())


def summarize(results: list[Result]) -> list[dict[str, Any]]:
    """Adds medians, and wall-time ratios to dlt and to the floor."""
    walls = {(r.workload, r.tool): r.median("wall_s") for r in results if r.status == "ok"}
    rows = []
    for result in results:
        row = asdict(result)
        if result.status == "ok":
            row |= {metric: result.median(metric) for metric in METRICS}
            dlt, floor = walls.get((result.workload, "dlt")), walls.get((result.workload, "floor"))
            row["speedup_over_dlt"] = dlt and dlt / row["wall_s"]
            row["times_floor"] = floor and row["wall_s"] / floor
        rows.append(row)
    return rows


def print_table(rows: list[dict[str, Any]]) -> None:
    line = "{:<16} {:<10} {:>8} {:>13} {:>8} {:>7} {:>8} {:>9} {:>11}".format
    costs = ("wall s", "min-max", "cpu s", "rss MB", "disk MB")
    print(line("workload", "tool", *costs, "dlt/this", "this/floor"))
    for row in rows:
        if row["status"] == "failed":
            print(f"{row['workload']:<16} {row['tool']:<10} FAILED {row['detail']}")
        elif row["status"] == "ok":
            walls = [run["wall_s"] for run in row["runs"]]
            ratios = (row["speedup_over_dlt"], row["times_floor"])
            cells = [
                f"{row['wall_s']:.2f}",
                f"{min(walls):.2f}-{max(walls):.2f}",
                f"{row['cpu_s']:.2f}",
                f"{row['rss_mb']:.0f}",
                f"{row['disk_mb']:.0f}",
                *(f"{ratio:.2f}" if ratio else "-" for ratio in ratios),
            ]
            print(line(row["workload"], row["tool"], *cells))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    workloads.add_data_flags(parser)
    parser.add_argument("--silt", help="the silt binary")
    parser.add_argument("--postgres", metavar="URL", help="a server where you are a superuser")
    parser.add_argument("--runs", type=int, default=3, help="runs of each tool (default: 3)")
    parser.add_argument("--timeout", type=float, default=600, help="seconds for one run")
    parser.add_argument(
        "--only", nargs="+", choices=[w.name for w in WORKLOADS], metavar="WORKLOAD"
    )
    parser.add_argument("--tools", nargs="+", metavar="TOOL", help="default: all that are given")
    parser.add_argument("--json", action="store_true", help="print JSON; the table goes to stderr")
    args = parser.parse_args()

    tools = available_tools(args.silt)
    if missing := set(args.tools or []) - {tool.name for tool in tools}:
        parser.error(f"unknown or not given: {', '.join(sorted(missing))}")
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    tools = [tool for tool in tools if not args.tools or tool.name in args.tools]

    results: list[Result] = []
    for w in WORKLOADS:
        able = [tool for tool in tools if tool.handles(w)]
        if not able or (args.only and w.name not in args.only):
            continue
        if "postgres" in (w.source, w.destination) and not args.postgres:
            print(f"{w.name}: skipped, no --postgres", file=sys.stderr)
            continue
        results += run_workload(w, able, args)

    rows = summarize(results)
    with redirect_stdout(sys.stderr if args.json else sys.stdout):
        print_table(rows)
    if args.json:
        machine = {"cpus": os.cpu_count(), "system": platform.system(), "arch": platform.machine()}
        report = {"seed": args.seed, "scale": args.scale, "machine": machine, "results": rows}
        print(json.dumps(report, indent=2))
    return int(any(result.status == "failed" for result in results))


if __name__ == "__main__":
    sys.exit(main())
