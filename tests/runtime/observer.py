"""What the scripts for gdb and lldb share. `src/judge/observe.rs` describes the request and the answer."""

import functools
import json
import os
import re
from typing import Any

Json = dict[str, Any]
Values = dict[str, str]

with open(os.environ["JUDGE_REQUEST"], encoding="utf-8") as request:
    REQUEST: Json = json.load(request)

# How much of a large variable is read.
MAX_DEPTH, MAX_FIELDS, MAX_ELEMENTS, MAX_FRAMES = 4, 8, 2, 60
# gdb 13 keeps only 16 bits of a variable's or an inlined call's line.
LINES = 1 << 16


@functools.cache
def short(function: str) -> str:
    """A function's name without what compilers and debuggers spell differently."""
    changes = 1
    while changes:
        function, changes = re.subn(r"<[^<>]*>|\([^()]*\)|\[[^\]]*\]", "", function)
    words = [word for word in function.split("::")[-1].split() if word not in ("const", "&", "&&")]
    return "operator" if "operator" in function else words[-1].lstrip("*&") if words else ""


def is_wanted(name: str, declared: int, line: int) -> bool:
    """Whether a local variable is read in a frame that is at `line`."""
    # A coroutine's frame is the compiler's own, and each build lays it out differently.
    if name.startswith("__range") or name == "__coro_frame":
        return False
    last = line - 1 if REQUEST["lines"] else line
    return not REQUEST["declared_only"] or (declared != 0 and (last - declared) % LINES < LINES // 2)


def is_the_programs(member: str | None) -> bool:
    """A `jmp_buf` holds registers, which differ from build to build."""
    return member not in ("__jmpbuf", "jmp_buf")


def real(number: float) -> str:
    return f"{number:.17g}"


def frame(function: str, path: str, line: int, pc: int, values: Values) -> Json:
    file = os.path.basename(path)
    return {"function": short(function), "file": file, "line": line % LINES, "pc": pc, "values": values}


def answer(stops: list[Json], status: int | None) -> None:
    with open(os.environ["JUDGE_ANSWER"], "w", encoding="utf-8") as out:
        out.write(json.dumps({"stops": stops, "status": status}))
