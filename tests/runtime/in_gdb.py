"""Runs inside gdb, and writes what it shows at each stop."""

import contextlib
from collections.abc import Iterator

import gdb
import observer
from observer import REQUEST, Json, Values

INTEGERS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_ENUM)
POINTERS = (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)
STOPS: list[Json] = []
FAILURES: list[Exception] = []


def scalar(value: gdb.Value, kind: gdb.Type) -> str | None:
    value.fetch_lazy()
    if value.is_optimized_out:
        return None
    if kind.code in INTEGERS:
        return str(int(value)) if kind.sizeof <= 8 else str(value)
    if kind.code == gdb.TYPE_CODE_FLT:
        return observer.real(float(value))
    if kind.code not in POINTERS:
        return None
    if "synthetic pointer" in value.format_string(raw=True, deref_refs=False, symbols=False, max_elements=1):
        return "synthetic"
    return hex(int(value if kind.code == gdb.TYPE_CODE_PTR else value.referenced_value().address))


def note(error: Exception, path: str, found: Values) -> None:
    """Records an error, unless it is one by which gdb reports plain absence."""
    if isinstance(error, gdb.MemoryError):
        found[path] = f"<{error}>"
    elif not any(words in str(error) for words in ("optimized out", "Cannot resolve", "No symbol")):
        found[path] = f"error: {error}"


def read(value: gdb.Value, path: str, found: Values, depth: int = 0) -> None:
    kind = value.type.strip_typedefs()
    try:
        if kind.code == gdb.TYPE_CODE_STRUCT:
            for index, field in enumerate(kind.fields()[: observer.MAX_FIELDS] if depth < observer.MAX_DEPTH else []):
                if hasattr(field, "bitpos") and observer.is_the_programs(field.name):
                    read(value[field], f"{path}.{index if field.is_base_class else field.name}", found, depth + 1)
        elif kind.code == gdb.TYPE_CODE_ARRAY:
            for index in range(min(kind.range()[1] + 1, observer.MAX_ELEMENTS)):
                read(value[index], f"{path}[{index}]", found, depth + 1)
        elif text := scalar(value, kind):
            found[path] = text
    except gdb.error as error:
        note(error, path, found)


def is_local(symbol: gdb.Symbol) -> bool:
    if not symbol.is_constant:
        return bool(symbol.is_variable and symbol.addr_class != gdb.SYMBOL_LOC_STATIC)
    # To gdb, a variable with one value throughout is a constant, as an enumerator is.
    return symbol.type.code != gdb.TYPE_CODE_ENUM or symbol.name not in symbol.type.keys()


def variables(frame: gdb.Frame, line: int) -> Values:
    found: Values = {}
    seen, block = set(), frame.block()
    while block is not None:
        for symbol in block:
            name = symbol.name
            is_wanted = symbol.is_argument or (is_local(symbol) and observer.is_wanted(name, symbol.line, line))
            if is_wanted and name not in seen:
                seen.add(name)
                try:
                    read(symbol.value(frame), name, found)
                except gdb.error as error:
                    note(error, name, found)
        block = None if block.function else block.superblock
    return found


def frames() -> Iterator[gdb.Frame]:
    frame = gdb.newest_frame()
    for _ in range(1 if REQUEST["lines"] else observer.MAX_FRAMES):
        if frame is None:
            return
        if frame.find_sal().symtab and frame.function():
            yield frame
        frame = frame.older()


def describe(frame: gdb.Frame) -> Json:
    place = frame.find_sal()
    values = variables(frame, place.line)
    return observer.frame(frame.function().name, place.symtab.filename, place.line, frame.pc(), values)


def ask(function: str, expression: str, expected: str) -> str | None:
    """What the expression shows, which is `expected` itself if the two are equal."""
    frame = next((it for it in frames() if observer.short(it.function().name) == function), None)
    if frame is None:
        return None
    frame.select()
    found: Values = {}
    try:
        value = gdb.parse_and_eval(expression)
        value.fetch_lazy()
        if not value.is_optimized_out:
            return expected if value == gdb.parse_and_eval(expected) else str(value)
    except gdb.error as error:
        note(error, "", found)
    return found.get("")


class Watch(gdb.Breakpoint):  # type: ignore[misc]
    """Records each stop, and lets the program go on."""

    def __init__(self, location: str, line: int) -> None:
        super().__init__(location, internal=True)
        self.line, self.stops = line, 0

    def stop(self) -> bool:
        # gdb would print an exception and carry on.
        try:
            newest = gdb.newest_frame()
            # A breakpoint on a line without code slides to a later one.
            if not self.line or newest.find_sal().line == self.line:
                self.stops += 1
                STOPS.append({"sp": int(newest.read_register("sp")), "frames": [describe(it) for it in frames()]})
        except Exception as error:
            FAILURES.append(error)
        return bool(FAILURES or REQUEST["questions"] or self.stops == REQUEST["most_stops"])


def main() -> None:
    for setting in ("trust-readonly-sections on", "breakpoint always-inserted on", "startup-with-shell off"):
        gdb.execute(f"set {setting}")
    watches = [Watch(REQUEST["function"], 0)] if REQUEST["function"] else []
    for line in REQUEST["lines"]:
        with contextlib.suppress(gdb.error, RuntimeError):
            watches.append(Watch(f"{REQUEST['file']}:{line}", line))
    gdb.execute("continue" if gdb.selected_inferior().pid else "run", to_string=True)
    while not FAILURES and not REQUEST["questions"] and gdb.selected_inferior().pid:
        for watch in watches:
            if watch.enabled and watch.stops == REQUEST["most_stops"]:
                watch.enabled = False
        gdb.execute("continue", to_string=True)
    if FAILURES:
        raise FAILURES[0]
    if REQUEST["questions"] and STOPS:
        STOPS[0]["answers"] = [ask(*question) for question in REQUEST["questions"]]
    status = gdb.convenience_variable("_exitcode")
    observer.answer(STOPS, None if status is None else int(status))


main()
