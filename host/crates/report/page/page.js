"use strict";

/**
 * @typedef {{scope_size: number, covered: number, variables: number, arguments: number, described: number}} Totals
 * @typedef {{name: string, whole: string, symbol: string, file: string, size: number, totals: Totals,
 *   causes: Record<string, number>}} Entry
 * @typedef {Entry & {href: string, key: string}} Linked
 * @typedef {{name: string, target: string, unit: string, totals: Totals, functions: Entry[]}} Input
 * @typedef {{pipeline: string, inputs: Input[], advice: Record<string, string>, block: number,
 *   sources: Record<string, Record<number, string> | null>}} Index
 * @typedef {{start: number, end: number}} Extent
 * @typedef {Extent & {place: string, fragment: Extent | null}} Located
 * @typedef {Extent & {stage: string, pass: string | null, cause: string, instruction: string | null,
 *   file: string, line: number}} Gap
 * @typedef {{name: string, declared: string, scope: Extent[], scope_size: number, covered: number,
 *   ranges: Located[], gaps: Gap[]}} Variable
 * @typedef {{address: number, arguments: {register: string, value: string | null, cause: string | null}[]}} Call
 * @typedef {{file: string, line: number, function: string, caller: number | null}} Site
 * @typedef {{variables: Variable[], calls: Call[], labels: {name: string, address: number}[],
 *   listing: {sites: Site[], rows: [number, string, number | null][], blocks: [number, string][]}}} Page
 * @typedef {{column: number, descending: boolean, shown: number}} Order
 * @typedef {{filter: string, cause: string, scroll: number, files: Order, functions: Order}} View
 * @typedef {{extent: Extent, row: HTMLElement, state: HTMLElement}} Line
 */

/** How many rows a list starts with, and gains at each request. */
const BATCH = 200;
const LOST_COLUMN = 4;

/** @type {Index} */
let index;
/** How each list was left, by its address.
 * @type {Map<string, View>} */
const views = new Map();

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @type {(part: number, whole: number) => number} */
const ratio = (part, whole) => (whole ? part / whole : 1);
/** @type {(part: number, whole: number) => string} */
const percent = (part, whole) => (whole ? `${((100 * part) / whole).toFixed(1)}%` : "–");
/** @type {(numbers: number[]) => number} */
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
/** @type {(number: number) => string} */
const count = (number) => number.toLocaleString("en");
/** @type {(path: string) => string} */
const fileName = (path) => path.slice(path.lastIndexOf("/") + 1);
/** @type {(at: {file: string, line: number}) => string} */
const position = ({ file, line }) => `${fileName(file)}:${line}`;

/** @type {(id: string) => Promise<any>} */
async function data(id) {
  const { type, text } = /** @type {HTMLScriptElement} */ (byId(id));
  if (type === "application/json") return JSON.parse(text);
  const bytes = Uint8Array.from(atob(text), (byte) => byte.charCodeAt(0));
  const expand = new (/** @type {any} */ (window).DecompressionStream)("gzip");
  return new Response(/** @type {any} */ (new Blob([bytes]).stream()).pipeThrough(expand)).json();
}

/** @type {(tag: string, classes: string, ...children: (Node | string)[]) => HTMLElement} */
function element(tag, classes, ...children) {
  const node = document.createElement(tag);
  node.className = classes;
  node.append(...children);
  return node;
}

/** @type {(classes: string, ...children: (Node | string)[]) => HTMLElement} */
const cell = (classes, ...children) => element("span", classes, ...children);
/** @type {(text: string, href: string) => HTMLElement} */
const link = (text, href) => Object.assign(element("a", "", text), { href });
/** @type {(classes: string, onclick: () => void, ...children: (Node | string)[]) => HTMLElement} */
const button = (classes, onclick, ...children) => Object.assign(element("button", classes, ...children), { onclick });
/** @type {(summary: string, lines: string[]) => HTMLElement} */
const details = (summary, lines) =>
  element("details", "", element("summary", "quiet", summary), ...lines.map((line) => element("p", "", line)));

/** @type {(placeholder: string, value: string, onChange: (text: string) => void) => HTMLElement} */
function filterBox(placeholder, value, onChange) {
  const box = Object.assign(document.createElement("input"), { type: "search", placeholder, value });
  box.setAttribute("aria-label", placeholder);
  box.oninput = () => onChange(box.value);
  return box;
}

/**
 * Fills `list` with the first rows of `items`, and a button for more.
 * @type {<T>(list: HTMLElement, items: T[], row: (item: T) => HTMLElement, state: {shown: number}) => void}
 */
function fill(list, items, row, state) {
  /** @type {(from: number) => HTMLElement[]} */
  const batch = (from) => {
    const more = button("action more", () => {
      state.shown += BATCH;
      const rows = batch(state.shown - BATCH);
      more.replaceWith(...rows);
      (rows[0].querySelector("a") || rows[0]).focus();
    }, `Show more of the other ${count(items.length - state.shown)}`);
    return items.slice(from, state.shown).map(row).concat(items.length > state.shown ? [more] : []);
  };
  list.replaceChildren(...(items.length ? batch(0) : [element("p", "quiet more", "Nothing matches.")]));
}

/** @type {(classes: string, extent: Extent, size: number, title: string) => HTMLElement} */
function segment(classes, extent, size, title) {
  const node = Object.assign(cell(classes), { title });
  node.style.left = `${100 * ratio(extent.start, size)}%`;
  node.style.width = `${100 * ratio(extent.end - extent.start, size)}%`;
  return node;
}

/** @type {(classes: string, part: number, whole: number) => HTMLElement} */
const shareBar = (classes, part, whole) => cell("bar", part ? segment(classes, { start: 0, end: part }, whole, "") : "");

/** Says which of `files` have no text on this page.
 * @type {(files: string[]) => HTMLElement | string} */
function unreadNotice(files) {
  const unread = [...new Set(files)].filter((file) => index.sources[file] === null);
  const what = unread.length === 1 ? `The source ${unread[0]}` : `${unread.length} source files`;
  return unread.length ? details(`${what} could not be read when this page was made.`, unread) : "";
}

// The lists of files, functions and causes.

/** @type {(entry: Entry, cause: string) => number} */
const lost = ({ totals, causes }, cause) => (cause ? causes[cause] || 0 : totals.scope_size - totals.covered);

/** @type {(entry: Linked, cause: string) => HTMLElement} */
function indexRow(entry, cause) {
  const { name, whole, file, href, size, totals } = entry;
  const short = name.replace(/\([^()]{24,}\)/g, "(…)");
  const title = cell("", Object.assign(link(short, href), { title: whole }), " ", cell("quiet", fileName(file)));
  const figures = [percent(totals.covered, totals.scope_size), count(size), count(totals.variables),
    count(lost(entry, cause)), `${totals.described} of ${totals.arguments}`];
  return element("div", "row", title, shareBar("place", totals.covered, totals.scope_size),
    ...figures.map((text) => cell("number", text)));
}

/**
 * A table that sorts by any column, and the function that draws it again.
 * @type {(kind: string, entries: () => Linked[], view: View, order: Order) => [HTMLElement, () => void]}
 */
function table(kind, entries, view, order) {
  /** @type {[string, (entry: Entry) => number | string][]} */
  const columns = [
    [kind, (entry) => entry.name.toLowerCase()],
    ["Coverage", ({ totals }) => ratio(totals.covered, totals.scope_size)],
    ["Size", (entry) => entry.size],
    ["Variables", ({ totals }) => totals.variables],
    ["Lost", (entry) => lost(entry, view.cause)],
    ["Arguments", ({ totals }) => ratio(totals.described, totals.arguments)],
  ];
  const rows = element("div", "rows");
  const heads = columns.map((_, at) => button(at ? "number" : "", () => {
    order.descending = at === order.column ? !order.descending : [2, 3, LOST_COLUMN].includes(at);
    order.column = at;
    draw();
  }));
  const draw = () => {
    const [key, sign] = [columns[order.column][1], order.descending ? -1 : 1];
    const shown = entries().filter((entry) => !view.cause || lost(entry, view.cause));
    shown.sort((a, b) => sign * (Number(key(a) > key(b)) - Number(key(a) < key(b))));
    const mark = order.descending ? " ▼" : " ▲";
    heads.forEach((head, at) => head.replaceChildren(columns[at][0] + (at === order.column ? mark : "")));
    fill(rows, shown, (entry) => indexRow(entry, view.cause), order);
  };
  const head = element("div", "row head", heads[0], cell(""), ...heads.slice(1));
  return [element("div", `list index ${kind.toLowerCase()}s`, head, rows), draw];
}

/** @type {(entries: Entry[]) => Record<string, number>} */
function totalByCause(entries) {
  const totals = Object.create(null);
  for (const [cause, size] of entries.flatMap((entry) => Object.entries(entry.causes))) {
    totals[cause] = (totals[cause] || 0) + size;
  }
  return totals;
}

/** @type {(entries: Entry[], view: View, draw: () => void) => HTMLElement} */
function causeList(entries, view, draw) {
  const causes = Object.entries(totalByCause(entries)).sort((a, b) => b[1] - a[1]);
  const all = sum(causes.map(([, size]) => size));
  const mark = () => rows.forEach((row, at) => row.setAttribute("aria-pressed", `${causes[at][0] === view.cause}`));
  /** @type {HTMLElement[]} */
  const rows = causes.map(([cause, size]) => button("row", () => {
    view.cause = view.cause === cause ? "" : cause;
    mark();
    draw();
  }, cell("", cause), shareBar("gap", size, all), cell("number", percent(size, all)), cell("number", count(size))));
  mark();
  return element("div", "list causes", ...rows);
}

/** A function, with the text that a filter searches: its names with and without template arguments.
 * @type {(entry: Entry, href: string) => Linked} */
function linked(entry, href) {
  const names = [entry.name.replace(/(::)?<…>/g, ""), entry.name, entry.whole, entry.symbol, fileName(entry.file)];
  return { ...entry, href, key: names.join("\n").toLowerCase() };
}

/** @type {(input: Input) => Linked} */
function fileEntry(input) {
  const { name, totals, functions } = input;
  const [size, causes] = [sum(functions.map((entry) => entry.size)), totalByCause(functions)];
  return { name, whole: name, symbol: "", file: "", size, totals, causes, href: `#${index.inputs.indexOf(input)}`, key: "" };
}

/** Shows where `inputs` lose most, and why.
 * @type {(inputs: Input[], view: View) => void} */
function showIndex(inputs, view) {
  const files = inputs.map(fileEntry);
  const functions = inputs.flatMap((input, at) => input.functions.map((entry, own) => linked(entry, `${files[at].href}-${own}`)));
  const matching = () => {
    const words = view.filter.toLowerCase().split(/\s+/);
    return functions.filter((entry) => words.every((word) => entry.key.includes(word)));
  };
  const [fileTable, drawFiles] = table("File", () => files, view, view.files);
  const [functionTable, drawFunctions] = table("Function", matching, view, view.functions);
  const hint = cell("quiet");
  const draw = () => {
    hint.textContent = view.cause ? `Only what is lost to “${view.cause}”. Try: ${index.advice[view.cause]}.` : "";
    drawFiles();
    drawFunctions();
  };
  const filter = filterBox("Filter functions", view.filter, (text) => {
    view.filter = text;
    drawFunctions();
  });
  const unit = [...new Set(inputs.map((input) => input.unit))].join(" or ");
  const [covered, scope] = [sum(files.map((it) => it.totals.covered)), sum(files.map((it) => it.totals.scope_size))];
  byId("view").replaceChildren(
    element("p", "", `Variables are visible in ${percent(covered, scope)} of their scopes; ${count(scope - covered)} ${unit} are lost.`),
    unreadNotice(Object.keys(index.sources)),
    element("h2", "", "Why ", cell("quiet", "– choose a cause to see where")), causeList(functions, view, draw),
    element("h2", "", "Where ", cell("quiet", `– size and loss in ${unit}`)), files.length > 1 ? fileTable : "",
    element("div", "tools", filter, hint), functionTable);
  draw();
  byId("view").scrollTop = view.scroll;
}

// One function.

/** @type {(range: Located) => string} */
const shade = (range) => (range.place.startsWith("=") ? "computed" : "place");
/** @type {(range: Located) => string} */
const where = ({ fragment, place }) => (fragment ? `bits ${fragment.start}..${fragment.end} ${place}` : place);
/** @type {(address: number, unit: string) => string} */
const addressText = (address, unit) => (unit === "bytes" ? `0x${address.toString(16)}` : `${address}`);
/** @type {(a: Extent, b: Extent) => boolean} */
const overlap = (a, b) => a.start < b.end && b.start < a.end;

/** @type {(gap: Gap) => string} */
function why(gap) {
  const at = [gap.instruction, gap.line ? position(gap) : ""].filter(Boolean).join(", ");
  return `${gap.cause} (${[gap.pass, gap.stage].filter(Boolean).join(", ")}${at ? `; at ${at}` : ""})`;
}

/** Says where `variable` is during an instruction, or why it is nowhere. A gap may begin inside a call.
 * @type {(variable: Variable, line: Line) => void} */
function showState(variable, { extent, state }) {
  const inScope = variable.scope.some((part) => overlap(part, extent));
  const ranges = inScope ? variable.ranges.filter((range) => range.start <= extent.start && extent.start < range.end) : [];
  const gap = variable.gaps.find((each) => overlap(each, extent));
  const place = ranges.length ? `${variable.name} ${ranges.map(where).join(", ")}` : "";
  const cause = !gap ? "" : gap.start >= extent.start ? gap.cause : "optimized out";
  state.className = `state ${gap ? "gap" : place ? shade(ranges[0]) : ""}`;
  state.textContent = place && cause ? `${place}; during the call, ${cause}` : place || cause;
}

/** A line's file, number and text, and the call that it was inlined by.
 * @type {(site: Site, sites: Site[]) => HTMLElement} */
function sourceCell(site, sites) {
  const lines = index.sources[site.file];
  const text = lines && site.line in lines ? lines[site.line] : cell("quiet", "(source not available)");
  const inlined = site.caller === null ? "" : cell("quiet", ` in ${site.function}, inlined at ${position(sites[site.caller])}`);
  return cell("source", Object.assign(cell("quiet", position(site)), { title: site.file }), " ", text, inlined);
}

/** Fills `code` with each instruction, after its labels and before its arguments.
 * @type {(code: HTMLElement, page: Page, size: number, unit: string) => Line[]} */
function showListing(code, { listing, labels, calls }, size, unit) {
  const callAt = new Map(calls.map((call) => [call.address, call]));
  /** @type {(classes: string, text: string) => void} */
  const note = (classes, text) => code.append(element("div", "row", cell(""), cell(""), cell(classes, text)));
  let [block, label] = [0, 0];
  return listing.rows.map(([start, text, site], at) => {
    const [before, after] = [listing.rows[at - 1], listing.rows[at + 1]];
    while (block < listing.blocks.length && listing.blocks[block][0] <= at) note("label", `${listing.blocks[block++][1]}:`);
    while (label < labels.length && labels[label].address <= start) note("label", `${labels[label++].name}:`);
    const source = site !== null && listing.sites[site].line && (!before || before[2] !== site) ? listing.sites[site] : null;
    const state = cell("state");
    const row = element("div", source ? "row starts" : "row", source ? sourceCell(source, listing.sites) : cell(""),
      cell("number quiet", addressText(start, unit)), cell("", text), state);
    code.append(row);
    for (const { register, value, cause } of (callAt.get(start) || { arguments: [] }).arguments) {
      note(value ? "state computed" : "state gap", value ? `${register} = ${value}` : `${register}: ${cause}`);
    }
    return { extent: { start, end: after ? after[0] : size }, row, state };
  });
}

/** Moves the listing to one gap of `variable`, and gives its whole reason.
 * @type {(variable: Variable, at: number, lines: Line[], reason: HTMLElement, unit: string) => void} */
function showGap(variable, at, lines, reason, unit) {
  const { name, gaps, scope } = variable;
  const [gap, target] = [gaps[at], gaps[at] || scope[0]];
  const line = target && lines.find(({ extent }) => overlap(extent, target));
  reason.className = `reason ${gap ? "gap" : "place"}`;
  if (gap) {
    const next = button("action", () => {
      showGap(variable, (at + 1) % gaps.length, lines, reason, unit);
      /** @type {HTMLElement} */ (reason.querySelector("button")).focus();
    }, `Gap ${at + 1} of ${gaps.length}: next`);
    const extent = `[${addressText(gap.start, unit)}, ${addressText(gap.end, unit)})`;
    reason.replaceChildren(element("p", "", element("b", "", name), ` is optimized out in ${extent}: ${why(gap)}.`),
      cell("quiet", `Try: ${index.advice[gap.cause]}. `), gaps.length > 1 ? next : "");
  } else {
    reason.replaceChildren(element("b", "", name), " is visible in all of its scope.");
  }
  lines.forEach((each) => each.row.classList.toggle("current", each === line));
  if (line) line.row.scrollIntoView({ block: "center" });
}

/** @type {(entry: Entry, page: Page, unit: string) => void} */
function showFunction(entry, page, unit) {
  const [variables, code] = [element("div", "list variables"), element("div", "list code")];
  const reason = element("div", "reason quiet", "Choose a variable to go to its first gap. Those that lose most come first.");
  const lines = showListing(code, page, entry.size, unit);
  const sorted = page.variables.slice().sort((a, b) => b.scope_size - b.covered - (a.scope_size - a.covered));
  /** @type {Variable | undefined} */
  let chosen;
  /** @type {(variable: Variable) => HTMLElement} */
  const variableRow = (variable) => {
    const bar = cell("bar");
    variable.ranges.forEach((range) => bar.append(segment(shade(range), range, entry.size, where(range))));
    variable.gaps.forEach((gap) => bar.append(segment("gap", gap, entry.size, why(gap))));
    const row = button("row", () => {
      chosen = variable;
      variables.querySelectorAll(".row").forEach((each) => each.setAttribute("aria-pressed", `${each === row}`));
      lines.forEach((line) => showState(variable, line));
      showGap(variable, 0, lines, reason, unit);
    }, cell("", variable.name, " ", cell("quiet", variable.declared)), cell("number", percent(variable.covered, variable.scope_size)), bar);
    row.setAttribute("aria-pressed", `${variable === chosen}`);
    return row;
  };
  /** @type {(wanted: string) => void} */
  const draw = (wanted) =>
    fill(variables, sorted.filter(({ name }) => name.toLowerCase().includes(wanted.toLowerCase())), variableRow, { shown: BATCH });
  const keys = [cell("key place", "in a register or memory"), cell("key computed", "computed"), cell("key gap", "optimized out")];
  byId("view").replaceChildren(
    entry.whole === entry.symbol ? "" : details("Whole name and symbol", [entry.whole, entry.symbol]),
    unreadNotice(page.listing.sites.map((site) => site.file)),
    element("div", "tools", filterBox("Filter variables", "", draw), ...keys), variables, reason, code);
  draw("");
}

/** @type {(path: string) => View} */
function viewOf(path) {
  const order = () => ({ column: LOST_COLUMN, descending: true, shown: BATCH });
  const view = views.get(path) || { filter: "", cause: "", scroll: 0, files: order(), functions: order() };
  views.set(path, view);
  return view;
}

/**
 * Shows what the address names: `#files`, `#INPUT` or `#INPUT-FUNCTION`.
 * @type {() => Promise<void>}
 */
async function route() {
  const [hash, main] = [location.hash, byId("view")];
  main.setAttribute("aria-busy", "true");
  main.onscroll = null;
  const [inputAt, functionAt] = (hash.slice(1) || "files").split("-").map(Number);
  const input = index.inputs[index.inputs.length === 1 ? 0 : inputAt];
  const entry = index.inputs[inputAt] && input.functions[functionAt];
  const block = entry && (await data(`f${inputAt}-${Math.floor(functionAt / index.block)}`));
  if (hash !== location.hash) return;

  const trail = [link(`mirpipe: ${index.pipeline}`, "#files")];
  if (input) trail.push(link(`${input.name} (${input.target})`, `#${index.inputs.indexOf(input)}`));
  byId("trail").replaceChildren(...trail, entry ? cell("", entry.name) : "");
  if (entry) {
    showFunction(entry, block[functionAt % index.block], input.unit);
  } else {
    const view = viewOf(`${index.inputs.indexOf(input)}`);
    showIndex(input ? [input] : index.inputs, view);
    main.onscroll = () => (view.scroll = main.scrollTop);
  }
  main.setAttribute("aria-busy", "false");
}

data("index").then((read) => {
  index = read;
  window.addEventListener("hashchange", route);
  return route();
});
