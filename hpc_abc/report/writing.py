"""From any store to its page, and to its figures and tables as files."""

import os
from dataclasses import replace
from datetime import date
from pathlib import Path

from hpc_abc import registry
from hpc_abc.errors import InputError
from hpc_abc.files.atomic import replacing, write_all
from hpc_abc.files.stores import hdf5
from hpc_abc.report import export, html
from hpc_abc.report.blocks import Page
from hpc_abc.wording import listed


def check_outputs(out: Path, folder: Path | None) -> None:
    """Only an earlier report, or an empty file, is ever replaced."""
    if out.exists() and not (out.is_file() and _is_replaceable(out)):
        raise InputError(f"{out} exists and is not a report. Choose another --out")
    if folder and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder. Choose another --export")
    home = out.resolve().parent
    if folder and out.resolve() in (folder.resolve(), *folder.resolve().parents):
        raise InputError(f"{out} cannot be both the page and a folder of the export")
    if not home.is_dir() and not (folder and home == folder.resolve()):
        raise InputError(f"cannot write {out}: there is no folder {home}")
    if home.is_dir() and not os.access(home, os.W_OK):
        raise InputError(f"cannot write {out}: the folder {home} is read-only")


def _is_replaceable(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(500)
    return not start or html.SIGNATURE.encode() in start


def _day(file: Path) -> str:
    day = date.fromtimestamp(file.stat().st_mtime)
    return f"{day.day} {day:%B %Y}"


def source(*files: Path) -> str:
    """Their names and the days on which they were written, so that the same files give the same page."""
    dated = (f"{file.name} ({_day(file)})" for file in files)
    return f"From {listed(dated)}."


def write_page(page: Page, out: Path, folder: Path | None = None, format: str = "pdf") -> None:
    text = html.render(page)
    check_outputs(out, folder)
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    with replacing(out) as temporary:
        temporary.write_text(text, encoding="utf-8")
    if folder:
        write_all(folder, export.files(page, format))


def write_report(
    store: Path, out: Path, folder: Path | None = None, format: str = "pdf", reference: str | None = None
) -> None:
    """`folder` also gets each figure in `format`, and each table as CSV."""
    if (kind := hdf5.kind_of(store)) not in registry.PAGES:
        raise InputError(f"{store} is a store of the kind {kind!r}, which has no report")
    options = {} if reference is None else {"reference": reference}
    if options and kind not in ("study", "inference"):
        raise InputError(f"--reference needs groups of cases, but {store} is a store of the kind {kind!r}")
    check_outputs(out, folder)
    page = registry.resolve(registry.PAGES[kind])(store, **options)
    write_page(replace(page, source=source(store)), out, folder, format)
