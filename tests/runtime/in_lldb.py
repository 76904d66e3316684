"""Runs inside lldb, and writes what it shows at each stop."""

import collections
import struct

import lldb
import observer
from observer import REQUEST, Json, Values


def scalar(value: lldb.SBValue) -> str | None:
    kind = value.GetType().GetCanonicalType()
    flags, text = kind.GetTypeFlags(), value.GetValue()
    if value.GetError().Fail() or text is None:
        return None
    if flags & (lldb.eTypeIsPointer | lldb.eTypeIsReference):
        return hex(int(text, 16))
    if flags & lldb.eTypeIsFloat:
        form = {4: "f", 8: "d"}.get(kind.GetByteSize())
        data = bytes(value.GetData().uint8s)
        return observer.real(struct.unpack_from(form, data)[0] if form else float(text))
    if flags & lldb.eTypeIsEnumeration:
        flags = kind.GetEnumerationIntegerType().GetTypeFlags()
    # Only the text is cut to the type's width, and it is what a user sees.
    value.SetFormat(lldb.eFormatDecimal if flags & lldb.eTypeIsSigned else lldb.eFormatUnsigned)
    return str(value.GetValue())


def read(value: lldb.SBValue, path: str, found: Values, depth: int = 0) -> None:
    kind = value.GetType().GetCanonicalType()
    if kind.GetTypeClass() in (lldb.eTypeClassStruct, lldb.eTypeClassClass):
        bases = {kind.GetDirectBaseClassAtIndex(it).GetName(): it for it in range(kind.GetNumberOfDirectBaseClasses())}
        for index in range(value.GetNumChildren(observer.MAX_FIELDS) if depth < observer.MAX_DEPTH else 0):
            field = value.GetChildAtIndex(index)
            if observer.is_the_programs(field.GetName()):
                read(field, f"{path}.{bases.get(field.GetName(), field.GetName())}", found, depth + 1)
    elif kind.GetTypeClass() in (lldb.eTypeClassArray, lldb.eTypeClassVector):
        for index in range(value.GetNumChildren(observer.MAX_ELEMENTS)):
            read(value.GetChildAtIndex(index), f"{path}[{index}]", found, depth + 1)
    elif kind.GetTypeClass() not in (lldb.eTypeClassUnion, lldb.eTypeClassMemberPointer) and (text := scalar(value)):
        found[path] = text


def variables(frame: lldb.SBFrame, line: int) -> Values:
    found: Values = {}
    seen, block = set(), frame.GetBlock()
    while block.IsValid():
        for value in block.GetVariables(frame, True, True, False, lldb.eNoDynamicValues):
            name, is_argument = value.GetName(), value.GetValueType() == lldb.eValueTypeVariableArgument
            is_wanted = name and (is_argument or observer.is_wanted(name, value.GetDeclaration().GetLine(), line))
            if is_wanted and name not in seen:
                seen.add(name)
                read(value.GetNonSyntheticValue(), name, found)
        block = lldb.SBBlock() if block.IsInlined() else block.GetParent()
    return found


def describe(frame: lldb.SBFrame) -> Json:
    place = frame.GetLineEntry()
    found = variables(frame, place.GetLine())
    file = place.GetFileSpec().GetFilename() or ""
    return observer.frame(frame.GetFunctionName(), file, place.GetLine(), frame.GetPC(), found)


def ask(frames: list[lldb.SBFrame], function: str, expression: str, expected: str) -> str | None:
    """What the expression shows, which is `expected` itself if the two are equal."""
    frame = next((it for it in frames if observer.short(it.GetFunctionName()) == function), None)
    if frame is None:
        return None
    value = frame.GetValueForVariablePath(expression) if " " not in expression else lldb.SBValue()
    shown = scalar(value if value.IsValid() else frame.EvaluateExpression(expression))
    wanted = scalar(frame.EvaluateExpression(expected))
    return expected if shown and wanted and number(shown) == number(wanted) else shown


def number(text: str) -> float:
    try:
        return int(text, 0)
    except ValueError:
        return float(text)


def main(debugger: lldb.SBDebugger) -> None:
    debugger.SetAsync(False)
    target = debugger.GetSelectedTarget()
    lines = {target.BreakpointCreateByLocation(REQUEST["file"], line).GetID(): line for line in REQUEST["lines"]}
    if REQUEST["function"]:
        target.BreakpointCreateByName(REQUEST["function"])
    process = target.GetProcess()
    if process.IsValid():
        process.Continue()
    else:
        process = target.LaunchSimple(None, None, None)
    stops: list[Json] = []
    counts: collections.Counter[int] = collections.Counter()
    while process.GetState() == lldb.eStateStopped:
        thread = process.GetSelectedThread()
        if thread.GetStopReason() != lldb.eStopReasonBreakpoint:
            break
        frames = [thread.GetFrameAtIndex(0)] if lines else thread.frames[: observer.MAX_FRAMES]
        frames = [it for it in frames if it.GetFunction().IsValid()]
        for hit in {thread.GetStopReasonDataAtIndex(it) for it in range(0, thread.GetStopReasonDataCount(), 2)}:
            # A breakpoint on a line without code slides to a later one.
            if not lines or (frames and frames[0].GetLineEntry().GetLine() == lines.get(hit)):
                stops.append({"sp": frames[0].GetSP(), "frames": [describe(it) for it in frames]})
                counts[hit] += 1
                if counts[hit] == REQUEST["most_stops"]:
                    target.BreakpointDelete(hit)
        if REQUEST["questions"]:
            stops[0]["answers"] = [ask(frames, *question) for question in REQUEST["questions"]]
            break
        process.Continue()
    observer.answer(stops, process.GetExitStatus() if process.GetState() == lldb.eStateExited else None)
    process.Kill()
