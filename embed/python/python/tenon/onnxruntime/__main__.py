"""Runs a Python program with Tenon in place of ONNX Runtime.

usage: python -m tenon.onnxruntime (SCRIPT | -m MODULE | -c CODE) [ARGUMENT...]

The Python processes that the program starts get Tenon too.
"""

import os
import sys
from pathlib import Path


def interpreter_options() -> list[str]:
    """The options that `python` was given before `-m`."""
    words = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
    # One word may hold other flags, the `m` and the module's name, as in `-um tenon.onnxruntime`.
    last = words.pop().removesuffix("tenon.onnxruntime") or words.pop()
    flags = last.removesuffix("m")
    return words if flags == "-" else [*words, flags]


def main() -> None:
    arguments = sys.argv[1:]
    if arguments in (["-h"], ["--help"]):
        print(__doc__)
        return
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-m", "-c")):
        print(__doc__, file=sys.stderr)
        sys.exit(2)
    if sys.flags.ignore_environment:
        sys.exit("error: Tenon takes ONNX Runtime's place through PYTHONPATH, which -E and -I ignore")

    # A new interpreter runs the program exactly as `python` would, and its children inherit the path.
    site = str(Path(__file__).resolve().with_name("_site"))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [site, os.environ.get("PYTHONPATH")]))
    os.execv(sys.executable, [sys.executable, *interpreter_options(), *arguments])


if __name__ == "__main__":
    main()
