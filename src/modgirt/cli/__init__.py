"""The ``modgirt`` command: a thin layer over the library, for R, Stata and cluster jobs."""

import io
import os
import sys
import warnings
from collections.abc import Sequence

from modgirt.cli.parser import build_parser
from modgirt.errors import ModgirtError, ModgirtWarning

FAILED, BAD_INPUT, NOT_CONVERGED, INTERRUPTED = 1, 2, 3, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    options = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a cluster's locale may be ASCII
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", ModgirtWarning)
            warnings.showwarning = _show_warning  # type: ignore[assignment]
            from modgirt.cli import commands

            trustworthy = getattr(commands, options.command)(options) is not False
            sys.stdout.flush()
    except ModgirtError as error:
        return _fail(str(error), BAD_INPUT)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough; keep Python quiet when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        return _fail(str(error), FAILED)
    except MemoryError:
        return _fail("Out of memory. Try --thin, --dtype float32 or wider --periods.", FAILED)
    except KeyboardInterrupt:
        return _fail("Interrupted.", INTERRUPTED)
    return 0 if trustworthy else NOT_CONVERGED


def _show_warning(message: Warning | str, *_: object) -> None:
    print(f"modgirt: warning: {message}", file=sys.stderr)


def _fail(message: str, code: int) -> int:
    print(f"modgirt: error: {message}", file=sys.stderr)
    return code
