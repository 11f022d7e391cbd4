"""The `gitteam` command: parse, call, print."""

import contextlib
import io
import os
import signal
import sys
import threading
from collections.abc import Sequence

import gitteam
from gitteam import narration
from gitteam.cli.command import Answer, print_answer, print_error
from gitteam.cli.parser import command_parser, load_command, overview
from gitteam.errors import GitteamError, unexpected

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    as_json = "--json" in words[: words.index("--") if "--" in words else None]
    if words[:1] == ["--json"]:
        del words[0]
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    narration.listen(narration.to_stderr)
    # As an exception, a request to end lets locks, gate commands and agents be cleaned up.
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        # A closed terminal is such a request, unless it is ignored, as under nohup.
        if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
            signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        return print_answer(_dispatch(words, as_json), as_json)
    except GitteamError as error:
        if error.__cause__ and os.environ.get("GITTEAM_TRACEBACK"):
            raise error.__cause__ from None
        print_error(error, as_json)
        return error.exit_code
    except KeyboardInterrupt:
        # The terminal may be gone.
        with contextlib.suppress(OSError):
            narration.say("interrupted")
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except Exception as error:
        if os.environ.get("GITTEAM_TRACEBACK"):
            raise
        print_error(crash := unexpected(error), as_json)
        return crash.exit_code


def _dispatch(words: list[str], as_json: bool) -> Answer:
    if words[:1] == ["help"] and len(words) > 1 and not words[1].startswith("-"):
        words = [words[1], "--help"]
    if not words or words[0] in ("-h", "--help", "help"):
        return Answer({"help": (text := overview(everything="--all" in words))}, text)
    if words[0] == "--version":
        return Answer({"version": gitteam.__version__}, f"gitteam {gitteam.__version__}")
    parser = command_parser(words[0])
    # Options may stand between operands, but Python 3.11 then forgets a "--".
    args = parser.parse_args(words[1:]) if "--" in words else parser.parse_intermixed_args(words[1:])
    args.json, args.words = as_json, words[1:]
    return load_command(words[0]).run(args)
