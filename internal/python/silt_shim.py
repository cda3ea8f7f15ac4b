"""The Python end of silt's protocol: messages, JSON Lines and Arrow streams over stdio."""

from __future__ import annotations

import importlib.util
import json
import os
import sys
import traceback
import types
from pathlib import Path
from typing import Any, BinaryIO

PREFIX = b"#silt "
OWN_CODE = "<silt>"


class UsageError(Exception):
    """A mistake that needs no traceback."""


class Channel:
    """The connection to silt."""

    def __init__(self, incoming: BinaryIO, outgoing: BinaryIO) -> None:
        self.incoming = incoming
        self.outgoing = outgoing

    def receive(self) -> dict[str, Any]:
        """Wait for a message."""
        line = self.incoming.readline()
        if not line:
            raise SystemExit(0)
        message: dict[str, Any] = json.loads(line[len(PREFIX) :])
        return message

    def receive_arrow(self) -> Any:
        """Return a pyarrow.RecordBatchReader. Read it to its end before receiving again."""
        return import_pyarrow().ipc.open_stream(self.incoming)

    def send(self, **message: Any) -> None:
        """Send a message at once."""
        self.outgoing.write(PREFIX + json.dumps(message, allow_nan=False).encode() + b"\n")
        self.outgoing.flush()

    def send_lines(self, lines: bytes) -> None:
        """Send whole lines of JSON."""
        self.outgoing.write(lines)

    def send_arrow(self, data: Any) -> None:
        """Send a result of to_arrow as one stream."""
        with import_pyarrow().ipc.new_stream(self.outgoing, data.schema) as stream:
            for batch in data.to_batches(max_chunksize=65536) if hasattr(data, "to_batches") else data:
                stream.write_batch(batch)
        self.outgoing.flush()


def import_pyarrow() -> Any:
    try:
        return importlib.import_module("pyarrow.ipc") and sys.modules["pyarrow"]
    except ModuleNotFoundError:
        raise UsageError(f"tables and data frames need pyarrow, which {sys.executable} does not have") from None


def to_arrow(value: Any) -> Any:
    """Return a table, batch, reader or data frame as a pyarrow Table or reader; anything else as None."""
    library = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
    if "pandas" in library and hasattr(value, "columns"):
        named_index = any(name is not None for name in value.index.names)  # the keys of a groupby, say
        return import_pyarrow().Table.from_pandas(value.reset_index() if named_index else value, preserve_index=False)
    if "polars" in library and hasattr(value, "lazy"):
        import_pyarrow()
        return value.lazy().collect().to_arrow()
    if "pyarrow" in library:
        arrow = import_pyarrow()
        if isinstance(value, arrow.RecordBatch):
            return arrow.Table.from_batches([value])
        if isinstance(value, (arrow.Table, arrow.RecordBatchReader)):
            return value
    return None


def load_file(path: str, name: str) -> types.ModuleType:
    """Import a user's file as the module `name`. It may import its neighbours."""
    file = Path(path).absolute()
    sys.path.extend([str(file.parent), os.getcwd()])  # last, so that sources/github.py hides no library
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise UsageError(f"{path} is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def describe(error: BaseException) -> str:
    """Format an exception with the user's frames only."""
    if isinstance(error, UsageError):
        return str(error)
    report = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = report
    while link:
        shown = [frame for frame in link.stack if not frame.filename.startswith((OWN_CODE, "<frozen"))]
        link.stack = traceback.StackSummary.from_list(shown)
        link = link.__cause__ or link.__context__
    return "".join(report.format()).replace(os.getcwd() + os.sep, "").rstrip()


def run(source: str) -> None:
    """Call main(channel) of the module whose text is `source`."""
    channel = Channel(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", 1 << 16))
    # Whatever user code or a C library prints or reads must not touch the protocol.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    module = sys.modules["silt_main"] = types.ModuleType("silt_main")
    try:
        exec(compile(source, OWN_CODE, "exec"), vars(module))  # noqa: S102 - the text is embedded in silt
        module.main(channel)
        channel.outgoing.flush()
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:  # noqa: BLE001 - whatever user code raises is reported
        channel.send(error=describe(error))
        sys.exit(1)
