"use strict";

/**
 * @typedef {{scope_size: number, covered: number, variables: number, arguments: number, described: number}} Totals
 * @typedef {{name: string, totals: Totals}} Entry
 * @typedef {Entry & {target: string, unit: string, functions: Entry[]}} Input
 * @typedef {{start: number, end: number}} Extent
 * @typedef {Extent & {place: string, fragment: Extent | null}} Located
 * @typedef {Extent & {stage: string, cause: string, instruction: string | null}} Gap
 * @typedef {{name: string, line: number, inlined: string[], scope: Extent[], scope_size: number,
 *   covered: number, ranges: Located[], gaps: Gap[]}} Variable
 * @typedef {{address: number, arguments: {register: string, value: string | null, cause: string | null}[]}} Call
 * @typedef {{name: string, size: number, variables: Variable[], calls: Call[],
 *   labels: {name: string, address: number}[],
 *   listing: {files: string[], rows: [number, string, number, number][]}}} Page
 */

const ROW_HEIGHT = 22;
const ROWS_PER_CHUNK = 50;

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @type {(id: string) => any} */
const data = (id) => JSON.parse(byId(id).textContent || "null");
/** @type {(part: number, whole: number) => number} */
const ratio = (part, whole) => (whole ? part / whole : 1);
/** @type {(part: number, whole: number) => string} */
const percent = (part, whole) => (whole ? `${((100 * part) / whole).toFixed(1)}%` : "–");

/** @type {{pipeline: string, inputs: Input[]}} */
const index = data("index");
/** @type {Record<string, Record<number, string>>} */
const sources = data("sources");

/** @type {(tag: string, classes: string, ...children: (Node | string)[]) => HTMLElement} */
function element(tag, classes, ...children) {
  const node = document.createElement(tag);
  node.className = classes;
  children.forEach((child) => node.append(child));
  return node;
}

/**
 * A cell whose whole text shows on hover.
 * @type {(classes: string, text: string) => HTMLElement}
 */
const cell = (classes, text) => Object.assign(element("span", classes, text), { title: text });
/** @type {(text: string, href: string) => HTMLElement} */
const link = (text, href) => Object.assign(element("a", "", text), { href, title: text });

/** @type {(placeholder: string, onChange: (text: string) => void) => HTMLElement} */
function filterBox(placeholder, onChange) {
  const box = Object.assign(document.createElement("input"), { type: "search", placeholder });
  box.setAttribute("aria-label", placeholder);
  box.oninput = () => onChange(box.value);
  return box;
}

/**
 * Fills `list` with rows, each built only when it scrolls near.
 * @type {<T>(list: HTMLElement, items: T[], row: (item: T, at: number) => HTMLElement) => void}
 */
function fill(list, items, row) {
  const chunks = [];
  for (let first = 0; first < items.length; first += ROWS_PER_CHUNK) {
    const [chunk, part] = [element("div", ""), items.slice(first, first + ROWS_PER_CHUNK)];
    const build = () => chunk.append(...part.map((item, at) => row(item, first + at)));
    chunk.style.height = `${part.length * ROW_HEIGHT}px`;
    const observer = new IntersectionObserver((seen) => {
      if (seen.some((entry) => entry.isIntersecting)) {
        observer.disconnect();
        build();
      }
    }, { root: list, rootMargin: "400px" });
    if (first === 0) build();
    else observer.observe(chunk);
    chunks.push(chunk);
  }
  list.replaceChildren(...chunks);
}

/** @type {(classes: string, extent: Extent, size: number, title: string) => HTMLElement} */
function segment(classes, extent, size, title) {
  const node = Object.assign(element("span", classes), { title });
  node.style.left = `${100 * ratio(extent.start, size)}%`;
  node.style.width = `${100 * ratio(extent.end - extent.start, size)}%`;
  return node;
}

/**
 * Shows files or functions, least covered first.
 * @type {(entries: Entry[], kind: string, unit: string, prefix: string) => void}
 */
function showIndex(entries, kind, unit, prefix) {
  /** @type {[string, (entry: Entry) => number | string][]} */
  const columns = [
    [kind, (entry) => entry.name],
    ["Coverage", ({ totals }) => ratio(totals.covered, totals.scope_size)],
    ["Variables", ({ totals }) => totals.variables],
    [`Missing ${unit}`, ({ totals }) => totals.scope_size - totals.covered],
    ["Arguments", ({ totals }) => ratio(totals.described, totals.arguments)],
  ];
  const list = element("div", "list index");
  let [column, direction, wanted] = [1, 1, ""];
  const draw = () => {
    const key = columns[column][1];
    const shown = entries.map((entry, at) => ({ entry, at })).filter(({ entry }) => entry.name.includes(wanted));
    shown.sort((a, b) => direction * (Number(key(a.entry) > key(b.entry)) - Number(key(a.entry) < key(b.entry))));
    fill(list, shown, ({ entry, at }) => indexRow(entry, `${prefix}${at}`));
  };
  const buttons = columns.map(([title], at) => {
    const onclick = () => {
      [column, direction] = [at, at === column ? -direction : 1];
      draw();
    };
    return Object.assign(element("button", at ? "number" : "", title), { onclick });
  });
  const header = element("div", "row", buttons[0], element("span", ""), ...buttons.slice(1));
  const filter = filterBox("Filter by name", (text) => {
    wanted = text;
    draw();
  });
  byId("view").replaceChildren(filter, element("div", "index", header), list);
  draw();
}

/** @type {(entry: Entry, href: string) => HTMLElement} */
function indexRow({ name, totals }, href) {
  const covered = totals.covered ? [segment("place", { start: 0, end: totals.covered }, totals.scope_size, "")] : [];
  const figures = [
    percent(totals.covered, totals.scope_size),
    `${totals.variables}`,
    `${totals.scope_size - totals.covered}`,
    `${totals.described} of ${totals.arguments}`,
  ];
  return element("div", "row", link(name, href), element("span", "bar", ...covered), ...figures.map((text) => cell("number", text)));
}

/** @type {(range: Located) => string} */
const shade = (range) => (range.place.startsWith("=") ? "computed" : "place");
/** @type {(range: Located) => string} */
const where = ({ fragment, place }) => (fragment ? `bits ${fragment.start}..${fragment.end} ${place}` : place);
/** @type {(gap: Gap) => string} */
const why = (gap) => `${gap.cause} (${gap.stage}${gap.instruction ? `: ${gap.instruction}` : ""})`;

/** @type {(variable: Variable, size: number) => HTMLElement} */
function variableRow(variable, size) {
  const title = [`${variable.name}:${variable.line}`, ...variable.inlined].join(" in ");
  const bar = element("span", "bar");
  variable.ranges.forEach((range) => bar.append(segment(shade(range), range, size, where(range))));
  variable.gaps.forEach((gap) => bar.append(segment("gap", gap, size, why(gap))));
  return element("div", "row", cell("", title), cell("number", percent(variable.covered, variable.scope_size)), bar);
}

/**
 * Where `variable` is at `address`, or why it is nowhere.
 * @type {(variable: Variable | undefined, address: number) => HTMLElement}
 */
function stateCell(variable, address) {
  /** @type {(extent: Extent) => boolean} */
  const here = (extent) => extent.start <= address && address < extent.end;
  if (!variable || !variable.scope.some(here)) return cell("state", "");
  const [ranges, gap] = [variable.ranges.filter(here), variable.gaps.find(here)];
  if (ranges.length) return cell(`state ${shade(ranges[0])}`, `${variable.name} ${ranges.map(where).join(", ")}`);
  return cell("state gap", gap ? why(gap) : "");
}

/** The listing's rows: each instruction, with labels before it and its arguments after it.
 * @type {(page: Page, unit: string) => ((variable: Variable | undefined) => HTMLElement)[]} */
function listingRows({ listing, labels, calls }, unit) {
  const callAt = new Map(calls.map((call) => [call.address, call]));
  const waiting = labels.slice().reverse();
  /** @type {(classes: string, text: string) => () => HTMLElement} */
  const note = (classes, text) => () => element("div", "row", cell("", ""), cell("", ""), cell("", ""), cell(classes, text));
  return listing.rows.flatMap(([address, text, file, line], at) => {
    const rows = [];
    while (waiting.length && waiting[waiting.length - 1].address <= address) {
      rows.push(note("label", `${waiting.splice(-1)[0].name}:`));
    }
    const before = listing.rows[at - 1];
    const starts = line !== 0 && (!before || before[2] !== file || before[3] !== line);
    const source = (sources[listing.files[file]] || {})[line] || listing.files[file];
    rows.push((/** @type {Variable | undefined} */ variable) =>
      element("div", starts ? "row starts" : "row",
        Object.assign(cell("number quiet", starts ? `${line}` : ""), { title: listing.files[file] }),
        cell("source", starts ? source : ""),
        cell("number quiet", unit === "bytes" ? `0x${address.toString(16)}` : `${address}`),
        cell("", text),
        stateCell(variable, address)));
    for (const { register, value, cause } of (callAt.get(address) || { arguments: [] }).arguments) {
      rows.push(note(value ? "state computed" : "state gap", value ? `${register} = ${value}` : `${register}: ${cause}`));
    }
    return rows;
  });
}

/** @type {(page: Page, unit: string) => void} */
function showFunction(page, unit) {
  const [variables, code] = [element("div", "list variables"), element("div", "list code")];
  const rows = listingRows(page, unit);
  /** @type {Variable | undefined} */
  let chosen = page.variables.find((variable) => variable.gaps.length && variable.covered) || page.variables[0];
  /** @type {(variable: Variable) => HTMLElement} */
  const choosable = (variable) => {
    const row = Object.assign(variableRow(variable, page.size), { tabIndex: 0 });
    const choose = () => {
      chosen = variable;
      variables.querySelectorAll(".chosen").forEach((old) => old.classList.remove("chosen"));
      row.classList.add("chosen");
      fill(code, rows, (build) => build(chosen));
    };
    row.classList.toggle("chosen", variable === chosen);
    row.onfocus = row.onclick = choose;
    return row;
  };
  /** @type {(wanted: string) => void} */
  const draw = (wanted) => fill(variables, page.variables.filter(({ name }) => name.includes(wanted)), choosable);
  const keys = [cell("key place", "in a register or memory"), cell("key computed", "computed"), cell("key gap", "optimized out")];
  const hint = cell("quiet", "Choose a variable to follow it through the code.");
  byId("view").replaceChildren(element("div", "tools", filterBox("Filter variables", draw), ...keys, hint), variables, code);
  draw("");
  fill(code, rows, (build) => build(chosen));
}

/**
 * Shows what the address names: `#files`, `#INPUT` or `#INPUT-FUNCTION`.
 * @type {() => void}
 */
function route() {
  const path = location.hash.slice(1) || (index.inputs.length === 1 ? "0" : "files");
  const [inputAt, functionAt] = path.split("-").map(Number);
  const input = index.inputs[inputAt];
  const trail = [link(`mirpipe: ${index.pipeline}`, "#files")];
  if (input) trail.push(link(`${input.name} (${input.target})`, `#${inputAt}`));
  if (!input) {
    showIndex(index.inputs, "File", "code", "#");
  } else if (!input.functions[functionAt]) {
    showIndex(input.functions, "Function", input.unit, `#${inputAt}-`);
  } else {
    trail.push(cell("", input.functions[functionAt].name));
    showFunction(data(`f${inputAt}-${functionAt}`), input.unit);
  }
  byId("trail").replaceChildren(...trail);
}

window.addEventListener("hashchange", route);
route();
