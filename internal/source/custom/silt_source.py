"""Runs a user's source function for silt: a plain generator, or a source or resource of dlt."""

from __future__ import annotations

import base64
import contextlib
import copy
import dataclasses
import datetime
import decimal
import enum
import functools
import importlib
import inspect
import json
import math
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from silt_shim import Channel, UsageError, load_file, to_arrow

Json = dict[str, Any]

RUN_PARAMETERS = {"resource", "state", "start_value", "end_value"}
COLUMN_HINTS = [
    "data_type",
    "precision",
    "scale",
    "timezone",
    "nullable",
    "primary_key",
    "merge_key",
    "dedup_sort",
    "hard_delete",
    "partition",
    "unique",
    "sort",
    "cluster",
    "description",
]


class Output:
    """Sends items to the resource that they belong to."""

    def __init__(self, channel: Channel, mark: str) -> None:
        self.channel = channel
        self.mark = mark
        self.current: str | None = None
        self.encode = json.JSONEncoder(
            ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=self.typed
        ).encode

    def typed(self, value: Any) -> Any:
        """Spell what JSON lacks. The letters are read by typed.go."""
        if isinstance(value, datetime.datetime):
            return None if type(value).__name__ == "NaTType" else value.isoformat()  # pandas' missing time
        if isinstance(value, datetime.date):
            return f"{self.mark}d{value.isoformat()}"
        if isinstance(value, datetime.time):
            return f"{self.mark}t{value.isoformat()}"
        if isinstance(value, decimal.Decimal):
            return f"{self.mark}n{value:f}"
        if isinstance(value, (bytes, bytearray, memoryview)):
            return f"{self.mark}b{base64.b64encode(value).decode()}"
        if isinstance(value, uuid.UUID):
            return str(value)
        if isinstance(value, enum.Enum):
            return value.value
        if isinstance(value, Mapping):
            return dict(value)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return dataclasses.asdict(value)
        for method in ("model_dump", "tolist"):  # pydantic, numpy
            if hasattr(value, method):
                return getattr(value, method)()
        raise UsageError(f"resource {self.current}: a value of type {type(value).__name__} cannot be loaded")

    def finite(self, value: Any) -> Any:
        """Copy a value with its NaNs and infinities spelled as text."""
        if isinstance(value, float):
            return value if math.isfinite(value) else f"{self.mark}f{float(value)}"
        if isinstance(value, dict):
            return {key: self.finite(member) for key, member in value.items()}
        if isinstance(value, (list, tuple)):
            return [self.finite(item) for item in value]
        return value if value is None or isinstance(value, (str, int)) else self.finite(self.typed(value))

    def switch(self, resource: str, **message: Any) -> None:
        if resource != self.current or message:
            self.current = resource
            self.channel.send(resource=resource, **message)

    def write(self, item: Any) -> None:
        """Send a row, a list of rows, a table or a data frame. It may be changed afterwards."""
        if type(item) is not dict:
            if isinstance(item, list) and not all(type(row) is dict for row in item):
                for row in item:
                    self.write(row)
                return
            table = to_arrow(item)
            if table is not None:
                self.channel.send_arrow(table)
            if table is not None or item is None:
                return
            if hasattr(item, "_asdict"):
                item = item._asdict()
        try:
            text = self.encode(item)
        except ValueError:
            text = self.encode(self.finite(item))
        self.channel.send_lines((text[1:-1] if text[0] == "[" and isinstance(item, list) else text).encode() + b"\n")

    def save(self, resource: str, before: Json, after: Json) -> None:
        """Send the keys of a state that changed."""
        changed = {key: after.get(key) for key in {**before, **after} if before.get(key) != after.get(key)}
        try:
            json.dumps(changed, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise UsageError(f"the state of {resource} must be JSON: {error}") from None
        if changed or not resource:
            self.switch(resource, state=changed)


def main(channel: Channel) -> None:
    call = channel.receive()
    module = load_file(call["file"], call["module"])
    if not hasattr(module, call["function"]):
        raise UsageError(f"{call['file']} has no function {call['function']}")
    target, output = getattr(module, call["function"]), Output(channel, call["mark"])
    bridge = DltBridge(call) if "dlt" in sys.modules else None
    if bridge and bridge.decorates(target):
        bridge.run(functools.partial(bridge.invoke, target), output)
        return
    parameters = inspect.signature(target).parameters
    arguments = plain_arguments(call, parameters)
    lazy = inspect.isgeneratorfunction(target) or inspect.isasyncgenfunction(target)
    if lazy or RUN_PARAMETERS & set(parameters) - set(arguments):
        run_plain(lambda **run: target(**arguments, **run), set(parameters) - set(arguments), output)
        return
    with bridge.state_context() if bridge else contextlib.nullcontext():
        result = target(**arguments)
    if bridge and bridge.decorates(result):
        results = [result]
        bridge.run(lambda: results.pop() if results else target(**arguments), output)
    else:
        run_plain(lambda: result, set(), output)


def plain_arguments(call: Json, parameters: Mapping[str, inspect.Parameter]) -> Json:
    """Give each parameter its value from the manifest or the settings."""
    arguments: Json = dict(call["arguments"] or {})
    named = {n: p for n, p in parameters.items() if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
    takes_any = any(p.kind == p.VAR_KEYWORD for p in parameters.values())
    for name in arguments:
        if name not in named and not takes_any:
            raise UsageError(f"{call['function']}() has no parameter {name}; it has: {', '.join(named) or 'none'}")
    for name, parameter in named.items():
        if name not in arguments and name not in RUN_PARAMETERS:
            if name in call["settings"]:
                arguments[name] = call["settings"][name]
            elif parameter.default is parameter.empty:
                raise UsageError(f"{call['function']}() needs {name}: set it on the source, or in .dlt/secrets.toml")
        if isinstance(arguments.get(name), str):
            arguments[name] = from_text(arguments[name], parameter)
    return arguments


def from_text(text: str, parameter: inspect.Parameter) -> Any:
    """Read a variable of the environment as the number or flag that a parameter wants."""
    wanted = type(parameter.default) if parameter.annotation is parameter.empty else parameter.annotation
    kind = str(getattr(wanted, "__name__", wanted)).removesuffix(" | None")
    flags = {"true": True, "1": True, "false": False, "0": False}
    readers: dict[str, Callable[[str], Any]] = {"int": int, "float": float, "bool": lambda text: flags[text.lower()]}
    try:
        return readers.get(kind, str)(text)
    except (KeyError, ValueError):
        raise UsageError(f"{parameter.name} must be of type {kind}") from None


def run_plain(function: Callable[..., Any], parameters: set[str], output: Output) -> None:
    output.channel.send()
    request = output.channel.receive()
    if len(request["state"]) > 2 and "resource" not in parameters:  # one entry is the source's own
        raise UsageError("a function that fills several resources needs a parameter named resource")
    for name in request["resources"]:
        state, cursor = copy.deepcopy(request["state"][name]), request["cursors"].get(name, {})
        offered = {"resource": name, "state": state, "start_value": cursor.get("start"), "end_value": cursor.get("end")}
        output.switch(name)
        for item in items_of(function(**{key: value for key, value in offered.items() if key in parameters})):
            output.write(item)
            if request["limit"]:
                output.channel.send()  # so that a slow source is stopped as soon as it has given enough
        output.save(name, request["state"][name], state)
    output.save("", {}, {})


def items_of(result: Any) -> Iterable[Any]:
    if result is None:
        raise UsageError("the source function returned nothing; it must yield or return rows")
    if inspect.isasyncgen(result):
        return drive(result)
    return [result] if isinstance(result, (Mapping, list)) or to_arrow(result) is not None else result


def drive(generator: Any) -> Iterator[Any]:
    with contextlib.closing(importlib.import_module("asyncio").new_event_loop()) as loop:
        while True:
            try:
                yield loop.run_until_complete(generator.__anext__())
            except StopAsyncIteration:
                return


def from_dlt(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(f"dlt.{module}"), name)


class DltBridge:
    """Extracts a dlt source without a dlt pipeline. Its own incrementals and state work as they do there."""

    def __init__(self, call: Json) -> None:
        self.call = call
        self.state: Json = {}
        self.container = from_dlt("common.configuration.container.Container")()
        self.source_type, self.resource_type = from_dlt("extract.DltSource"), from_dlt("extract.DltResource")
        self.json = from_dlt("common.json.json")
        self.table_meta, self.hints_meta = from_dlt("extract.items.TableNameMeta"), from_dlt("extract.hints.HintsMeta")
        self.declared: set[str] = set()
        self.tables: Json = {}  # each resource's own table, when it first yields
        values = {"sources": {**call["settings"], **(call["arguments"] or {})}}
        provider = from_dlt("common.configuration.providers.CustomLoaderDocProvider")("silt", lambda: values)
        self.container[from_dlt("common.configuration.specs.PluggableRunContext")].providers.providers.insert(
            0, provider
        )

    def decorates(self, value: Any) -> bool:
        if isinstance(value, (list, tuple)):
            return bool(value) and all(isinstance(item, self.resource_type) for item in value)
        return isinstance(value, (self.source_type, self.resource_type, from_dlt("extract.reference.SourceFactory")))

    def invoke(self, target: Any) -> Any:
        if isinstance(target, (self.source_type, list, tuple)) or getattr(target, "args_bound", False):
            return target
        parameters = inspect.signature(getattr(target, "_f", None) or target).parameters
        arguments = self.call["arguments"] or {}
        # dlt fills in the parameters that have a default itself, and converts them to their types.
        offered = {**self.call["settings"], **arguments}
        return target(**{n: offered[n] for n, p in parameters.items() if n in offered and p.default is p.empty})

    def state_context(self) -> Any:
        return self.container.injectable_context(from_dlt("common.pipeline.StateInjectableContext")(state=self.state))

    def as_source(self, made: Any) -> Any:
        if isinstance(made, self.source_type):
            return made
        resources = list(made) if isinstance(made, (list, tuple)) else [made]
        schema = from_dlt("common.schema.Schema")("source")
        return self.source_type(schema, resources[0].section or self.call["module"].rpartition(".")[2], resources)

    def run(self, make: Callable[[], Any], output: Output) -> None:
        with self.state_context():
            source = self.as_source(make())
            selected = set(source.selected_resources)
            resources = {r.name: r for r in [*source.resources.extracted, *source.resources.values()]}
            output.channel.send(
                resources=[
                    {"name": name, "selected": name in selected, "hints": self.hints(source, resource)}
                    for name, resource in resources.items()
                ]
            )
            request = output.channel.receive()
            saved = request["state"]
            was_read = bool(self.state)
            state = self.json.typed_loads(json.dumps({**saved[""], "resources": {n: saved[n] for n in resources}}))
            self.state["sources"] = {source.name: state}
            if was_read:  # while the source was built, before its state was known
                source = self.as_source(make())
            self.extract(source.with_resources(*request["resources"]), output, bool(request["limit"]))
            after = json.loads(self.json.typed_dumps(state))
        # A parent's state must not move past rows that a resource left out of this run has yet to get.
        waiting = {name for left in selected - set(request["resources"]) for name in ancestors(resources[left])}
        for name, value in after.pop("resources").items():
            if name in request["resources"] or name in resources and name not in waiting:
                output.save(name, saved[name], value)
        output.save("", saved[""], after)

    def extract(self, source: Any, output: Output, limited: bool) -> None:
        section = from_dlt("common.configuration.specs.config_section_context.ConfigSectionContext")(
            sections=("sources", source.section, source.name), source_state_key=source.name
        )
        inject = self.container.injectable_context
        with (
            inject(from_dlt("extract.decorators.SourceSchemaInjectableContext")(source.schema)),
            inject(from_dlt("extract.decorators.SourceInjectableContext")(source)),
            from_dlt("common.configuration.resolve.inject_section")(section),
            from_dlt("extract.pipe_iterator.PipeIterator").from_pipes(source.resources.selected_pipes) as pipes,
        ):
            for piped in pipes:
                self.route(source, source.resources.with_pipe(piped.pipe), piped.item, piped.meta, output)
                if limited:
                    output.channel.send()

    def route(self, source: Any, resource: Any, item: Any, meta: Any, output: Output) -> None:
        """Send an item to its table, which its mark or a function of the row may choose."""
        if isinstance(meta, self.hints_meta):
            table = meta.hints.get("table_name")
            resource.merge_hints(meta.hints, meta.create_table_variant)
            meta = self.table_meta(table) if meta.create_table_variant else None
        if isinstance(meta, self.table_meta):
            parts = [(meta.table_name, item)]
        elif callable(resource.table_name):
            parts = [(resource.table_name(row), row) for row in (item if isinstance(item, list) else [item])]
        else:
            parts = [(resource.table_name, item)]
        for table, part in parts:
            own = self.tables.setdefault(resource.name, resource.table_name) == table
            name = resource.name if own else f"{resource.name}/{table}"
            if name in self.declared:
                output.switch(name)
            else:
                self.declared.add(name)
                sample = part[0] if isinstance(part, list) and part else part
                hints = {**self.hints(source, resource, sample, meta), "table_name": table}
                output.switch(name, hints=hints, **({} if own else {"of": resource.name}))
            output.write(part)

    def hints(self, source: Any, resource: Any, item: Any = None, meta: Any = None) -> Json:
        """Spell a resource's hints as the manifest does."""
        if item is None and (callable(resource.table_name) or resource._table_has_other_dynamic_hints):
            disposition = resource.write_disposition
            return {"write_disposition": disposition} if isinstance(disposition, str) else {}
        table = resource.compute_table_schema(item, meta)
        columns = table.get("columns", {})
        own = {name: c for name, c in columns.items() if not (c.get("x-valid-from") or c.get("x-valid-to"))}
        keys = {key: [name for name, c in own.items() if c.get(key)] for key in ("primary_key", "merge_key")}
        written = resource._hints_variants.get(getattr(meta, "table_name", None), resource._hints)
        disposition = written.get("write_disposition")
        nesting = table.get("x-normalizer", {}).get("max_nesting", source.max_table_nesting)
        hints = {
            "table_name": table["name"],
            "write_disposition": disposition if isinstance(disposition, dict) else table.get("write_disposition"),
            "columns": column_hints({name: c for name, c in own.items() if name != "_dlt_id"}),
            "nested_hints": {
                path if isinstance(path, str) else ".".join(path): {
                    "columns": column_hints(nested.get("columns") or {})
                }
                for path, nested in (written.get("nested_hints") or {}).items()
            },
            "schema_contract": table.get("schema_contract") or source.schema_contract,
            "max_table_nesting": nesting,
            "references": table.get("references"),
            "description": table.get("description"),
            "table_format": table.get("table_format"),
            **keys,
        }
        given = {key: value for key, value in hints.items() if value or value == 0}
        result: Json = json.loads(self.json.dumps(given))
        return result


def ancestors(resource: Any) -> Iterator[str]:
    pipe = resource._pipe.parent
    while pipe is not None:
        yield pipe.name
        pipe = pipe.parent


def column_hints(columns: Any) -> Json:
    named = columns if isinstance(columns, Mapping) else {column["name"]: column for column in columns}
    result = {name: {key: c[key] for key in COLUMN_HINTS if c.get(key) is not None} for name, c in named.items()}
    for hints in result.values():
        if hints.get("data_type") == "wei":
            hints["data_type"] = "decimal"
    return result
