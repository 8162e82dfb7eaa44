"""An import from the terminal: its progress, its bad-rows file and its summary."""

import gc
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from cli import output
from penchant.files.options import Options
from penchant.files.table import Table

_COMMITTED = (
    "Stopped, but the import was already committed: the next Penchant process will finish it. "
    "`penchant reset --help` says how to undo it."
)


def run(file: Path, options: Options, *, dry_run: bool, as_json: bool) -> None:
    gc.set_threshold(100_000)  # Millions of new cells would set off collection after collection.
    content = sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes()
    # Splitting the file overlaps with loading the database's libraries, which takes as long.
    splitting = ThreadPoolExecutor(1).submit(Table, content, options)
    del content
    from cli.session import opened
    from penchant import importing
    from penchant.config import Config

    config = Config.from_environment()
    with opened(config) as database, output.progress() as report:
        report("reading", 0)
        job = importing.plan(database, splitting.result())
        summary = job.summary()
        if dry_run:
            summary["preview"] = job.preview()
        else:
            job.check()
            if summary["bad"]:
                summary["bad_rows_file"] = str(_set_bad_rows_aside(job.table, config.make_home()))
            try:
                summary |= job.run(lambda done: report("writing", done))
            except KeyboardInterrupt:
                output.note(_COMMITTED if job.is_committed else "Stopped; nothing was imported.")
                raise
    output.result(as_json, summary, _describe(summary))
    job.check()  # A dry run shows its preview first, and then fails as the import would.


def _set_bad_rows_aside(table: Table, home: Path) -> Path:
    path = home / f"bad-rows-{time.strftime('%Y%m%d-%H%M%S')}-{time.time_ns() % 10**6}.csv"
    table.write_bad_rows(path)
    return path


def _describe(summary: dict[str, Any]) -> str:
    verb = "Would import" if "preview" in summary else "Imported"
    headline = f"{verb} {summary['accepted']:,} {summary['kind']}"
    if "users" in summary:
        headline += f" by {summary['users']:,} users of {summary['items']:,} items"
    if "scale" in summary:
        headline += f", on the scale {summary['scale']}"
    is_untimed = "users" in summary and "timestamp" not in summary["columns"]
    is_events = summary["kind"] == "events"
    untimed = "say nothing of order or trends" if is_events else "replace no rating that has a time"
    repeated = "Stored already" if is_events else "Repeated rows, where the latest won"
    event_types = summary.get("event_types", {}).items()
    details = {
        "Read as": f"{summary['format']}, with data from line {summary['first_line']}",
        "Columns": ", ".join(f"{name}={label}" for name, label in summary["columns"].items()),
        "Ignored columns": ", ".join(summary["ignored_columns"]),
        "Times": is_untimed and f"none, so these {untimed}",
        "Types": ", ".join(f"{name}={kind}" for name, kind in summary.get("types", {}).items()),
        "Event types": ", ".join(f"{name} {count:,}" for name, count in event_types),
        "Guests, known by their session": summary.get("guests"),
        "Returns, with a negative value": summary.get("returns"),
        "With a value of 0, which count for nothing": summary.get("zeros"),
        repeated: summary["duplicates"],
        "Dropped, as deleted or past retention": summary.get("dropped"),
        "Zeros skipped": summary.get("zeros_skipped"),
        "Zeros stored as views": summary.get("zeros_seen"),
        "Items hidden as not in the file": summary.get("hidden_by_sync"),
        "Bad rows": summary["bad"],
        "The first": summary["first_problem"],
        "Set aside in": summary.get("bad_rows_file"),
    }
    lines = [
        f"  {label}: {f'{value:,}' if isinstance(value, int) else output.printable(value)}"
        for label, value in details.items()
        if value
    ]
    preview = ["", output.table(summary["preview"])] if summary.get("preview") else []
    return "\n".join([f"{headline}.", *lines, *preview])
