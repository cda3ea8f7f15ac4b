"""For each line `TABLE<tab>FILE` of input, copy a Delta table to a Parquet file, as delta-rs reads it."""

import os
import sys

import pyarrow.parquet
from deltalake import DeltaTable

for line in sys.stdin:
    table, target = line.rstrip("\n").split("\t")
    try:
        pyarrow.parquet.write_table(DeltaTable(table).to_pyarrow_table(), target)
        print("ok", flush=True)
    except Exception as error:  # noqa: BLE001 - the test that asked reports it
        print(" ".join(str(error).split()), flush=True)
os._exit(0)  # delta-rs can abort while the interpreter shuts down
