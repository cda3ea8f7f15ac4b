"""Runs one Python step: serves its ctx from the cache, and writes what it yields as Parquet."""

from __future__ import annotations

import ast
import importlib
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import silt_shim

ROW_GROUP_BYTES = 32 << 20

# The calls of pyarrow, pandas and polars whose result depends on other rows than one.
COMBINING = frozenset({
    "group_by", "groupby", "group_by_dynamic", "resample", "agg", "aggregate", "pivot", "pivot_table", "crosstab",
    "value_counts", "drop_duplicates", "duplicated", "unique", "nunique", "n_unique", "count_distinct",
    "sum", "mean", "median", "quantile", "std", "cumsum", "cum_sum", "cumulative_sum", "cumcount",
    "rolling", "expanding", "over", "rank", "shift", "diff", "ffill", "bfill", "nlargest", "nsmallest", "top_k",
})  # fmt: skip
WITHIN_A_VALUE = frozenset({"list", "arr", "str"})
REPORTING = frozenset({"print", "debug", "info", "warning", "warn", "error"})


class Context:
    """What transform(ctx) reads tables through."""

    def __init__(self, channel: silt_shim.Channel) -> None:
        self._channel = channel
        self._turn = threading.Lock()

    def table(self, name: str, columns: Sequence[str] | None = None) -> Any:
        """Return new.x, input.x or another step as a pyarrow.Table."""
        return silt_shim.import_pyarrow().concat_tables(self._read(table=name, columns=list(columns or ())))

    def sql(self, query: str) -> Any:
        """Return the result of a SELECT on the cache as a pyarrow.Table."""
        return silt_shim.import_pyarrow().concat_tables(self._read(sql=query))

    def batches(self, name: str, columns: Sequence[str] | None = None) -> Iterator[Any]:
        """Stream a table as pyarrow.RecordBatch. An empty table gives one empty batch."""
        for number, part in enumerate(self._read(table=name, columns=list(columns or ()))):
            if part.num_rows:
                yield from part.combine_chunks().to_batches()
            elif number == 0:
                yield silt_shim.import_pyarrow().RecordBatch.from_pylist([], schema=part.schema)

    def _ask(self, **request: Any) -> dict[str, Any]:
        self._channel.send(**request)
        reply: dict[str, Any] = self._channel.receive()
        if "failed" in reply:
            raise RuntimeError(reply["failed"])
        return reply

    def _read(self, **request: Any) -> Iterator[Any]:
        # Parts are fetched one by one, so that a step may read several tables in turn.
        with self._turn:
            reader = self._ask(**request)["reader"]
        more = True
        while more:
            with self._turn:
                more = self._ask(next=reader)["more"]
                part = self._channel.receive_arrow().read_all()
            yield part


class Files:
    """Parquet files, with a new one whenever the columns change."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.paths: list[str] = []
        self.typed: dict[str, bool] = {}
        self.schema: Any = None
        self.writer: Any = None
        self.pending: list[Any] = []
        self.pending_bytes = 0

    def write(self, table: Any) -> None:
        if not table.num_columns:
            return
        if self.writer is None or not table.schema.equals(self.schema):
            self.close()
            self.schema = table.schema
            self.paths.append(os.path.join(self.folder, f"{len(self.paths)}.parquet"))
            self.writer = importlib.import_module("pyarrow.parquet").ParquetWriter(self.paths[-1], table.schema)
            for field in table.schema:
                self.typed[field.name] = self.typed.get(field.name, False) or str(field.type) != "null"
        self.pending.append(table)
        self.pending_bytes += table.nbytes
        if self.pending_bytes >= ROW_GROUP_BYTES:
            self.flush()

    def flush(self) -> None:
        if self.pending:
            self.writer.write_table(silt_shim.import_pyarrow().concat_tables(self.pending), row_group_size=122880)
        self.pending, self.pending_bytes = [], 0

    def close(self) -> None:
        if self.writer is not None:
            self.flush()
            self.writer.close()


def tables(result: Any, nested: bool = False) -> Iterator[Any]:
    """Flatten what transform returned or yielded."""
    arrow = silt_shim.import_pyarrow()
    data = silt_shim.to_arrow(result)
    if isinstance(data, arrow.Table):
        yield data
    elif data is not None:
        yield data.schema.empty_table()
        yield from (arrow.Table.from_batches([batch]) for batch in data)
    elif isinstance(result, Iterable) and not isinstance(result, (str, bytes, dict)) and not nested:
        for item in result:
            yield from tables(item, nested=True)
    elif result is not None:
        raise silt_shim.UsageError(
            f"transform gave a {type(result).__name__}, not a pyarrow table or a pandas or polars frame"
        )


def combining_call(node: ast.AST) -> str:
    """Name the first call in some code that combines rows, other than for a message."""
    if isinstance(node, (ast.Assert, ast.Raise)):
        return ""
    if isinstance(node, ast.Call):
        method = getattr(node.func, "attr", "")
        if (method or getattr(node.func, "id", "")) in REPORTING:
            return ""
        across = any(k.arg == "axis" and getattr(k.value, "value", 0) in (1, "columns") for k in node.keywords)
        receiver = getattr(getattr(node.func, "value", None), "attr", "")
        if method in COMBINING and not across and receiver not in WITHIN_A_VALUE:
            return f"{method}() on line {node.func.end_lineno}"
    return next(filter(None, map(combining_call, ast.iter_child_nodes(node))), "")


def main(channel: silt_shim.Channel) -> None:
    job = channel.receive()
    silt_shim.import_pyarrow()
    transform = getattr(silt_shim.load_file(job["path"], "silt_step"), "transform", None)
    if not callable(transform):
        raise silt_shim.UsageError("it has no `def transform(ctx)`; start the name of a file that is no step with _")
    result = transform(Context(channel))
    if result is None:
        raise silt_shim.UsageError("transform returned None; return or yield its tables")
    files = Files(job["folder"])
    for table in tables(result):
        files.write(table)
    files.close()
    untyped = [name for name, typed in files.typed.items() if not typed]
    with open(job["path"], "rb") as code:
        channel.send(done=True, files=files.paths, untyped=untyped, combines=combining_call(ast.parse(code.read())))
