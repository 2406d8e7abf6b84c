"""The stages of a load, logged in frames."""

import logging

import headrace


def framed(text: str) -> str:
    lines = text.strip("\n").splitlines() or [""]
    width = max(map(len, lines))
    rows = [f"│ {line.ljust(width)} │" for line in lines]
    return "\n".join(["", f"┌{'─' * (width + 2)}┐", *rows, f"└{'─' * (width + 2)}┘"])


class StageLog:
    """A progress callback that logs each stage as it begins."""

    def __init__(self, logger: logging.Logger, stage: str, destination: str) -> None:
        self._logger = logger
        self._titles = {
            "loading": f"Loading the staging table {stage}",
            "finishing": "Running the Data Quality checks",
            "publishing": f"Moving the data into {destination}",
        }

    def __call__(self, progress: headrace.Progress) -> None:
        if title := self._titles.pop(progress.phase, None):
            self._logger.info(framed(title))
