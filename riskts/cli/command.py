"""Running the command: what goes to which stream, and with which exit status."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

from riskts.cli.escaping import printable
from riskts.cli.flags import parse_flags

REFUSED = 2
# As a shell reports a process that SIGINT or SIGPIPE ended.
INTERRUPTED = 130
PIPE_CLOSED = 141
_OBJECTS_BETWEEN_COLLECTIONS = 10**6


def main(argv: Sequence[str] | None = None) -> int:
    """Run `riskts` with these arguments, by default the process's, and return its exit status."""
    if argv is None:
        _collect_less()
    try:
        _run(sys.argv[1:] if argv is None else argv)
    except BrokenPipeError:
        return PIPE_CLOSED
    except KeyboardInterrupt:
        _tell("interrupted")
        return INTERRUPTED
    except OSError as error:
        place = f"cannot open {error.filename}: " if error.filename else ""
        _tell(f"error: {place}{error.strerror or error}")
        return REFUSED
    except ValueError as error:
        _tell(f"error: {error}")
        return REFUSED
    return 0


def _collect_less() -> None:
    """The libraries' objects live to the end, and searching them for garbage is slow."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def _run(argv: Sequence[str]) -> None:
    flags = parse_flags(argv)
    # Only now, since numba and pandas take seconds to import.
    from riskts.cli.advice import advise
    from riskts.cli.answer import all_warnings
    from riskts.cli.options import check_options
    from riskts.cli.terminal import as_json, as_text

    options = check_options(flags)
    advices = advise(options)
    # First, so that a reader who closes the pipe early still gets the report.
    if options.report is not None:
        from riskts.cli.report import write_report  # matplotlib takes a second to import

        write_report(advices, options.report)
    if options.json:
        for warning in all_warnings(advices):
            _tell(f"warning: {warning}")
    _print(as_json(advices) if options.json else as_text(advices))


def _print(text: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        print(text, flush=True)
    except OSError as error:
        # Python flushes again on exit, and would report the same failure as a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise OSError(error.errno, f"could not print the advice: {error.strerror}") from None


def _tell(message: str) -> None:
    print(f"riskts: {printable(message)}", file=sys.stderr)
