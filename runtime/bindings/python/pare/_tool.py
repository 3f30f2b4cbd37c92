"""Runs the tool in a process of its own, so that Ctrl-C or a lack of memory ends only that."""

from __future__ import annotations

import json
import numbers
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from typing import Any

from ._files import TOOL

Report = dict[str, Any]
_CHECK_FAILED = 1
_ERROR_MARK = "error: "


class Error(Exception):
    """Bad usage, bad input or an unsupported model. The message names the cause and the remedy."""


class CheckFailed(Error):
    """A result lost more than its budget, or did not pass `verify`. `report` has the figures."""

    def __init__(self, message: str, report: Report) -> None:
        super().__init__(message, report)
        self.report = report

    def __str__(self) -> str:
        return str(self.args[0])


def _text_of(value: Any) -> str:
    if isinstance(value, (str, os.PathLike)):
        return os.fsdecode(value)
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, Iterable):
        return ",".join(map(_text_of, value))
    return str(value)


def _values_of(name: str, value: Any) -> list[str]:
    """One for each time that the flag is given."""
    if isinstance(value, Mapping):
        text_of = json.dumps if name == "set" else _text_of
        return [f"{key}={text_of(item)}" for key, item in value.items()]
    if isinstance(value, (list, tuple)) and not any(isinstance(x, numbers.Real) for x in value):
        return [_text_of(item) for item in value]
    return [_text_of(value)]


def words_of(flags: Mapping[str, Any]) -> list[str]:
    """Each value is joined to its flag, so that none can be taken for a flag itself."""
    return [
        f"--{name.replace('_', '-')}={text}"
        for name, value in flags.items()
        if value is not None
        for text in _values_of(name, value)
    ]


def run(command: str, model: str, *words: str, is_quiet: bool = False) -> Report:
    """The log goes to `sys.stderr` as it comes, and an error into the exception."""
    complaint = ""
    with tempfile.TemporaryFile() as printed:
        with subprocess.Popen(
            [TOOL, command, os.path.abspath(model), "--json", *words],
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        ) as process:
            try:
                for line in process.stderr or ():
                    if complaint or line.startswith(_ERROR_MARK):
                        complaint += line.removeprefix(_ERROR_MARK)
                    elif not is_quiet:
                        sys.stderr.write(line)
            except BaseException:
                process.terminate()
                process.wait()
                raise
        printed.seek(0)
        output = printed.read()
    code = process.returncode
    if code not in (0, _CHECK_FAILED):
        raise Error(complaint.strip() or f"pare {command} ended with status {code}")
    report: Report = json.loads(output or "{}")
    if code == _CHECK_FAILED:
        raise CheckFailed(complaint.strip() or _failed_checks(report), report)
    return report


def _failed_checks(report: Report) -> str:
    if failure := report.get("check", {}).get("failure"):
        return str(failure)
    failed = [check for check in report.get("checks", []) if not check["passed"]]
    return "; ".join(f"{check['name']}: {check['detail']}" for check in failed) or "a check failed"
