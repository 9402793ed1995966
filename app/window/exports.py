"""Writing the results out, from an analysis that is known to be fresh."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, count
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from app.panels.common import prompts
from app.panels.inputs import entries
from app.state.document import Document
from app.window.file_actions import WRITING
from engine.model.analysis import Analysis
from engine.model.messages import InputError, Notice, Progress
from engine.model.versions import Version

PDF = "PDF files (*.pdf)"
JSON = "Protocol files (*.json)"

Warnings = Sequence[Notice] | None
Writer = Callable[[Analysis, Path], Warnings]


def _write_report(analysis: Analysis, path: Path) -> Warnings:
    from app.report.pdf import write_pdf
    from engine.presentation.paper import report

    return write_pdf(report(analysis), path)


def _write_card(analysis: Analysis, path: Path) -> Warnings:
    from app.report.pdf import write_pdf
    from engine.presentation.protocol.bedside import bedside_card

    return write_pdf(bedside_card(analysis), path)


def _write_protocol(analysis: Analysis, path: Path) -> None:
    from engine.files.protocol import save_protocol

    save_protocol(analysis, path)


def _write_tables(analysis: Analysis, folder: Path) -> None:
    from engine.files.tables import write_tables

    write_tables(analysis, folder)


class Exports(QObject):
    said = Signal(str, object)  # the news, and the file or folder

    def __init__(self, window: QWidget, document: Document) -> None:
        super().__init__(window)
        self._window, self._document = window, document
        document.export_wanted.connect(self.version)

    def pack(self) -> None:
        self._when_fresh(self._to_pack)

    def tables(self) -> None:
        self._when_fresh(self._to_tables)

    def report(self) -> None:
        self._when_fresh(partial(self._to_file, "Export the report", "report.pdf", PDF, _write_report))

    def card(self) -> None:
        self._when_fresh(partial(self._to_file, "Export the bedside card", "bedside-card.pdf", PDF, _write_card))

    def protocol(self) -> None:
        self._when_fresh(partial(self._to_file, "Export the protocol", "protocol.json", JSON, _write_protocol))

    def version(self, version: Version) -> None:
        """Into a folder of its own, so that its card never lies beside the report of another protocol."""
        from app.report.pack import VERSION_FILES, write_version

        analysis = self._document.analysis
        if analysis and (parent := prompts.folder_to_fill(self._window, "Choose where to put the version's folder")):
            folder = parent / f"protocol-{version.protocol.identifier}"
            paths = [folder / name for name in VERSION_FILES]
            if self._spares_inputs(paths) and self._may_replace(folder, paths, []):
                message = f"Exported {len(paths)} files to {folder}."
                self._submit(folder, partial(write_version, analysis, version, folder), message)

    def _when_fresh(self, export: Callable[[Analysis], None]) -> None:
        document = self._document
        if unconfirmed := entries.confirm_all(self._window):
            prompts.tell(self._window, "Correct this first", unconfirmed[0].fault)
            unconfirmed[0].reveal()
        elif document.running:
            prompts.tell(self._window, "Not finished yet", "The analysis is still running. Export it when it is done.")
        elif document.worker.has("revise") or document.worker.has("read"):
            document.submit("export", "Updating the figures", lambda _: None, lambda _: self._when_fresh(export))
        elif document.analysis is None or document.stale:
            text = "The inputs have changed since these results were made. Run the analysis again before exporting."
            if prompts.ask(self._window, "The results are out of date", text, "Run again", "Cancel") == "Run again":
                document.run_wanted.emit()
        elif not document.fresh:
            reason = document.review_refusal or "The results do not reflect your last change. Undo it, or run again."
            prompts.tell(self._window, "Correct this first", reason)
        else:
            export(document.analysis)

    def _to_file(self, title: str, name: str, filters: str, write: Writer, analysis: Analysis) -> None:
        path = prompts.file_to_save(self._window, title, f"{Path(analysis.file_name).stem}-{name}", filters)
        if path and self._spares_inputs([path]):
            self._submit(path, lambda _: write(analysis, path), f"Exported {path}")

    def _to_pack(self, analysis: Analysis) -> None:
        """Into a new folder, so that whoever sends it on cannot send the spreadsheet with it."""
        from app.report.pack import write_pack

        if parent := prompts.folder_to_fill(self._window, "Choose where to put the pack's folder"):
            first = parent / f"pack-{analysis.protocol.identifier}"
            folders = chain([first], (first.with_name(f"{first.name}-{number}") for number in count(2)))
            folder = next(folder for folder in folders if not os.path.lexists(folder))
            self._submit(folder, partial(write_pack, analysis, folder), f"Exported the committee pack to {folder}.")

    def _to_tables(self, analysis: Analysis) -> None:
        from engine.files.tables import stale_tables, table_names

        if (folder := prompts.folder_to_fill(self._window, "Choose a private folder for the patient lists")) is None:
            return
        paths = [folder / name for name in table_names(analysis)]
        stale = stale_tables(folder, table_names(analysis))
        if self._spares_inputs([*paths, *stale]) and self._may_replace(folder, paths, stale):
            message = f"Exported {len(paths)} files to {folder}. They hold patients' data: do not send them on."
            self._submit(folder, lambda _: _write_tables(analysis, folder), message)

    def _spares_inputs(self, paths: list[Path]) -> bool:
        from engine.files.atomic import refuse_overwriting

        document = self._document
        # A project does not know where its spreadsheet came from, only its name and content.
        namesakes = [path for path in paths if document.source and path.name == document.source.name]
        try:
            for path in paths:
                refuse_overwriting(path, [*document.input_paths, document.path, *filter(self._is_source, namesakes)])
        except InputError as refusal:
            self._refuse(refusal)
            return False
        return True

    def _is_source(self, path: Path) -> bool:
        with suppress(OSError):
            return self._document.source is not None and path.read_bytes() == self._document.source.data
        return False

    def _may_replace(self, folder: Path, paths: list[Path], stale: list[Path]) -> bool:
        if not (there := [path.name for path in (*paths, *stale) if path.exists()]):
            return True
        text = f"{folder} already has these files:\n\n{', '.join(there)}"
        if stale:
            text += f"\n\nThese results have no {' or '.join(path.name for path in stale)}, so that will be removed."
        return prompts.ask(self._window, "Replace the files?", text, "Replace", "Cancel") == "Replace"

    def _submit(self, path: Path, work: Callable[[Progress], Warnings], message: str) -> None:
        title = f"Exporting to {path.name}"
        self._document.submit(f"{WRITING}{path}", title, work, partial(self._done, message, path), self._refuse)

    def _done(self, news: str, path: Path, warnings: Warnings) -> None:
        from engine.presentation.notices import message

        self.said.emit(news, path)
        if warnings:
            prompts.tell(self._window, "Check the exported files", "\n\n".join(map(message, warnings)))

    def _refuse(self, refusal: InputError) -> None:
        prompts.tell(self._window, "The export failed", str(refusal))
