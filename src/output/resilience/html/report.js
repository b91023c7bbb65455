// Renders the data that html.rs embeds. Text from the cluster only ever becomes text nodes.

/**
 * @typedef {"Down" | "Blocked" | "Interrupted" | "Degraded" | "Unknown" | "Ok" | "NotApplicable"} Outcome
 * @typedef {"node" | "zone" | "drain" | "rollout"} Scenario
 * @typedef {{outcome: Outcome, reason?: string, fix?: string, unknown?: string, ignored?: boolean}} Cell
 * @typedef {[workloadIndex: number, outcome: Outcome]} Impact
 * @typedef {{cpu: number, memory: number} | null} Fullness Requested percentages of the allocatable amounts.
 *
 * @typedef {object} Workload
 * @property {string} namespace
 * @property {{kind: string, name: string}} workload
 * @property {number} replicas
 * @property {number} ready
 * @property {number} minAvailable
 * @property {Record<Scenario, Cell>} scenarios
 * @property {(number | null)[]} podNodes The node index of each pod, or null for a pod on no known node.
 *
 * @typedef {object} MapNode
 * @property {string} name
 * @property {number} zone
 * @property {Fullness} fullness
 * @property {number} podCount
 * @property {string | null} state
 * @property {{drain: Outcome, reason?: string, fix?: string} | null} drain Null if it runs no selected workload.
 * @property {Impact[]} failureImpacts
 * @property {Impact[]} drainImpacts
 *
 * @typedef {object} Zone
 * @property {string} label
 * @property {boolean} canFail
 * @property {Fullness} fullness
 * @property {string | null} neededNodes
 * @property {Impact[]} failureImpacts
 *
 * @typedef {object} Summary
 * @property {number} workloads
 * @property {number} surviveNode
 * @property {number | null} surviveZone
 * @property {number} nodes
 * @property {number} drainableNodes
 * @property {Record<Scenario, Record<Outcome, number>>} outcomes
 *
 * @typedef {object} Page
 * @property {string} provenance
 * @property {string} zoneNoun
 * @property {Summary} summary
 * @property {string[]} notes
 * @property {Zone[]} zones
 * @property {MapNode[]} nodes
 * @property {Workload[]} workloads
 *
 * @typedef {{kind: "zone" | "node" | "workload", index: number}} Target
 * @typedef {Node | string | null | undefined | false} Child
 */

/** @type {Record<Outcome | "Ignored", string>} Worst first. */
const OUTCOME_LABELS = {
  Down: "✕ Down",
  Blocked: "■ Blocked",
  Interrupted: "! Interrupted",
  Degraded: "▽ Degraded",
  Unknown: "? Unknown",
  Ok: "✓ ok",
  NotApplicable: "n/a",
  Ignored: "ignored",
};
const OUTCOMES = /** @type {Outcome[]} */ (Object.keys(OUTCOME_LABELS));
const OK_RANK = OUTCOMES.indexOf("Ok");
/** @type {Scenario[]} */
const SCENARIOS = ["node", "zone", "drain", "rollout"];
/** @type {Partial<Record<Outcome, string>>} */
const RISK_MARKERS = { Down: "✕", Interrupted: "!", Unknown: "?" };
const PAGE_ROW_COUNT = 100;
const MAX_PRINTED_ROWS = 2000;
const MAX_LIST_LENGTH = 50;
const MAX_LABELLED_NODES = 36;
const MAX_LARGE_SQUARES = 900;

/** @type {Page} */
const page = JSON.parse(getElement("data").textContent);
const textFilter = /** @type {HTMLInputElement} */ (getElement("text-filter"));
const outcomeFilter = /** @type {HTMLSelectElement} */ (getElement("outcome-filter"));
const nodeSearch = /** @type {HTMLInputElement} */ (getElement("node-search"));
const isCompact = page.nodes.length > MAX_LABELLED_NODES;
const nodesByZone = Map.groupBy(page.nodes.keys(), (index) => page.nodes[index].zone);
const severityKeys = page.workloads.map(computeSeverityKey);
const state = {
  selection: /** @type {Target | null} */ (null),
  /** The zone or node whose affected workloads the table is limited to. */
  domain: /** @type {Target | null} */ (null),
  sortColumn: 6,
  sortDirection: 1,
  rowLimit: PAGE_ROW_COUNT,
};

// Elements

/** @param {string} id */
function getElement(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} tag @param {Record<string, string>} attributes @param {...Child} children */
function createElement(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.filter((child) => typeof child === "string" || child instanceof Node));
  return element;
}

/** A button that selects `target`. @param {Target} target @param {string} className @param {...Child} children */
function createSelector(target, className, ...children) {
  const attributes = { type: "button", class: className, "data-kind": target.kind, "data-index": `${target.index}` };
  return createElement("button", attributes, ...children);
}

/** @param {Outcome | "Ignored"} outcome */
function createBadge(outcome, text = OUTCOME_LABELS[outcome]) {
  return createElement("span", { class: "badge", "data-outcome": outcome }, text);
}

/** @param {Cell} cell */
function createCellBadge(cell) {
  if (cell.ignored && getRank(cell.outcome) < OK_RANK) return createBadge("Ignored");
  const mayBeWorse = cell.unknown && (cell.outcome === "Interrupted" || cell.outcome === "Degraded");
  return createBadge(cell.outcome, OUTCOME_LABELS[cell.outcome] + (mayBeWorse ? "?" : ""));
}

/** @param {{reason?: string, fix?: string, unknown?: string}} result */
function createExplanation({ reason, fix, unknown }) {
  return [
    reason ? createElement("p", { class: "reason" }, reason) : null,
    fix ? createElement("p", { class: "fix" }, `Fix: ${fix}`) : null,
    unknown && unknown !== reason ? createElement("p", { class: "fix" }, `Unknown: ${unknown}`) : null,
  ];
}

/** @param {Child} subject @param {Child} value @param {...Child} details */
function createEntry(subject, value, ...details) {
  return createElement("li", {}, createElement("div", { class: "entry" }, subject, value), ...details);
}

/** @template T @param {string} title @param {T[]} items @param {(item: T) => HTMLElement} createItem */
function createList(title, items, createItem, emptyText = "None.") {
  const omittedCount = items.length - MAX_LIST_LENGTH;
  const remark = items.length === 0 ? emptyText : omittedCount > 0 && `and ${formatNumber(omittedCount)} more`;
  return createElement(
    "section",
    {},
    createElement("h3", {}, title),
    createElement("ul", {}, ...items.slice(0, MAX_LIST_LENGTH).map(createItem)),
    remark && createElement("p", { class: "muted" }, remark),
  );
}

// Wording and ranking

/** @param {number} count */
function formatNumber(count) {
  return count.toLocaleString("en");
}

/** @param {number} count @param {string} noun */
function formatCount(count, noun) {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {Fullness} fullness */
function formatFullness(fullness) {
  return fullness ? `CPU\u00a0${fullness.cpu}% · memory\u00a0${fullness.memory}%` : "no resource limit";
}

/** @param {Workload} workload */
function formatWorkload({ namespace, workload }) {
  return `${namespace}/${workload.name}`;
}

/** @param {Outcome} outcome */
function getRank(outcome) {
  return OUTCOMES.indexOf(outcome);
}

/** An ignored outcome ranks as Ok. @param {Cell} cell */
function getCellRank(cell) {
  return Math.min(cell.ignored ? OK_RANK : getRank(cell.outcome), OK_RANK);
}

/** @param {Workload} workload */
function isBelowMinimum({ replicas, ready, minAvailable }) {
  return replicas > 0 && ready < minAvailable;
}

/** The lowest key is the worst workload. @param {Workload} workload */
function computeSeverityKey(workload) {
  const ranks = SCENARIOS.map((scenario) => getCellRank(workload.scenarios[scenario]));
  return isBelowMinimum(workload) ? -1 : Number(ranks.toSorted((a, b) => a - b).join(""));
}

/** A single replica is interrupted whenever it moves, which is no risk of its placement.
 * @param {Workload} workload @param {Cell} cell */
function isRisk(workload, cell) {
  const isExpected = workload.replicas === 1 && cell.outcome === "Interrupted" && !cell.unknown;
  return getCellRank(cell) < OK_RANK && !isExpected;
}

/** The impacts as cells, worst first. @param {Impact[]} impacts @param {Scenario} scenario */
function resolveImpacts(impacts, scenario) {
  const resolved = impacts.map(([index, outcome]) => {
    const workload = page.workloads[index];
    return { index, workload, cell: { outcome, ignored: workload.scenarios[scenario].ignored } };
  });
  return resolved.toSorted((a, b) => getCellRank(a.cell) - getCellRank(b.cell) || b.workload.replicas - a.workload.replicas);
}

/** `2 down`, for the worst outcome of a zone's failure. @param {Zone} zone */
function createZoneBadge(zone) {
  const outcomes = resolveImpacts(zone.failureImpacts, "zone").filter(({ cell }) => !cell.ignored).map(({ cell }) => cell.outcome);
  if (outcomes.length === 0) return createBadge("Ok", "✓ all survive");
  const [marker, word] = OUTCOME_LABELS[outcomes[0]].toLowerCase().split(" ");
  return createBadge(outcomes[0], `${marker} ${formatNumber(outcomes.lastIndexOf(outcomes[0]) + 1)} ${word}`);
}

// Headline figures

/** @param {number | null} count @param {number} total @param {string} caption @param {Partial<Record<Outcome, number>>} counts */
function createFigure(count, total, caption, counts) {
  const present = OUTCOMES.filter((outcome) => counts[outcome]);
  const segments = present.toReversed().map((outcome) => {
    const segment = createElement("span", { "data-outcome": outcome });
    segment.style.flexGrow = `${counts[outcome]}`;
    return segment;
  });
  const breakdown = present
    .filter((outcome) => outcome !== "Ok")
    .map((outcome) => `${formatNumber(counts[outcome] ?? 0)}\u00a0${outcome === "NotApplicable" ? "n/a" : outcome.toLowerCase()}`);
  return createElement(
    "div",
    { class: "card figure" },
    createElement("strong", {}, count === null ? "n/a" : formatNumber(count)),
    count !== null && createElement("span", { class: "total" }, ` of ${formatNumber(total)}`),
    createElement("p", {}, caption),
    createElement("div", { class: "stack", "aria-hidden": "true" }, ...segments),
    createElement("p", { class: "muted" }, breakdown.join(" · ")),
  );
}

function renderFigures() {
  const { summary } = page;
  /** @type {Partial<Record<Outcome, number>>} */
  const drainCounts = {};
  for (const { drain } of page.nodes) {
    if (drain) drainCounts[drain.drain] = (drainCounts[drain.drain] ?? 0) + 1;
  }
  getElement("provenance").textContent = page.provenance;
  getElement("figures").append(
    createFigure(summary.surviveNode, summary.workloads, "workloads survive any node", summary.outcomes.node),
    createFigure(summary.surviveZone, summary.workloads, `workloads survive any ${page.zoneNoun}`, summary.outcomes.zone),
    createFigure(summary.drainableNodes, summary.nodes, "nodes can be drained now", drainCounts),
    createFigure(summary.outcomes.rollout.Ok, summary.workloads, "workloads roll out safely", summary.outcomes.rollout),
  );
  getElement("notes").append(...page.notes.map((note) => createElement("li", {}, note)));
}

// Map

/** @param {string} label @param {number} percentage */
function createMeter(label, percentage) {
  const bar = createElement("span", { class: "bar" });
  bar.style.setProperty("--level", `${percentage}%`);
  return createElement("span", { class: "meter" }, createElement("span", {}, label), bar, createElement("span", {}, `${percentage}%`));
}

/** @param {MapNode} node @param {number} index */
function createTile(node, index) {
  const risks = resolveImpacts(node.failureImpacts, "node").filter(({ workload, cell }) => isRisk(workload, cell));
  const risk = risks.map(({ cell }) => cell.outcome).find((outcome) => outcome in RISK_MARKERS);
  const drain = node.drain?.drain;
  const symbol = RISK_MARKERS[risk ?? (drain === "Unknown" ? drain : "Ok")] ?? "";
  const marker = createElement("span", { class: isCompact ? "" : "marker" }, symbol);
  const element = createSelector({ kind: "node", index }, "node");
  const facts = [node.name, node.state, formatFullness(node.fullness), risk && `failure: ${risk}`, drain && `drain: ${drain}`];
  element.ariaLabel = element.title = facts.filter(Boolean).join(" · ");
  Object.assign(element.dataset, { risk: risk ?? "", drain: drain ?? "" });
  const level = Math.max(node.fullness?.cpu ?? 0, node.fullness?.memory ?? 0);
  if (isCompact) {
    element.style.setProperty("--level", `${level}%`);
    element.tabIndex = -1;
    element.append(marker);
  } else {
    element.append(createElement("span", { class: "node-name" }, node.name, marker));
    if (node.fullness) element.append(createMeter("CPU", node.fullness.cpu), createMeter("mem", node.fullness.memory));
    if (node.state) element.append(createElement("span", { class: "muted" }, node.state));
  }
  return { element, marker, symbol, level, rank: Math.min(getRank(risk ?? "Ok"), getRank(drain ?? "Ok")) };
}

function renderMap() {
  const map = getElement("map");
  map.classList.toggle("compact", isCompact);
  map.classList.toggle("dense", page.nodes.length > MAX_LARGE_SQUARES);
  getElement("fill-legend").hidden = !isCompact;
  for (const [index, zone] of page.zones.entries()) {
    const zoneTiles = (nodesByZone.get(index) ?? []).map((node) => tiles[node]);
    if (isCompact) zoneTiles.sort((a, b) => a.rank - b.rank || b.level - a.level);
    const members = zoneTiles.map(({ element }) => element);
    // Each zone is one tab stop, within which the arrow keys move.
    members[0].tabIndex = 0;
    const heading = [
      createElement("strong", {}, zone.label),
      createElement("span", { class: "muted" }, `${formatCount(members.length, "node")} · ${formatFullness(zone.fullness)}`),
    ];
    const header = zone.canFail
      ? createSelector({ kind: "zone", index }, "zone-header", ...heading, createElement("span", { class: "muted" }, "If it fails: ", createZoneBadge(zone)))
      : createElement("div", { class: "zone-header" }, ...heading);
    map.append(createElement("div", { class: "zone" }, header, createElement("div", { class: "nodes" }, ...members)));
  }
}

/** Dims every node but those in `labels`, whose markers it replaces. @param {Map<number, string> | null} labels */
function highlightNodes(labels) {
  getElement("map").classList.toggle("highlighting", labels !== null);
  if (labels && isCompact) getElement("map").scrollTop = 0;
  for (const [index, { element, marker, symbol }] of tiles.entries()) {
    const text = labels?.get(index) || symbol;
    element.classList.toggle("highlighted", labels?.has(index) ?? false);
    if (marker.textContent !== text) marker.textContent = text;
  }
}

/** @param {KeyboardEvent} event */
function moveTileFocus(event) {
  const tile = /** @type {HTMLElement} */ (event.target);
  if (!tile.matches(".node") || !tile.parentElement) return;
  const columnCount = getComputedStyle(tile.parentElement).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columnCount, ArrowDown: columnCount }[event.key];
  if (step === undefined) return;
  const siblings = /** @type {HTMLElement[]} */ ([...tile.parentElement.children]);
  siblings[siblings.indexOf(tile) + step]?.focus();
  event.preventDefault();
}

function searchNodes() {
  const query = nodeSearch.value.trim().toLowerCase();
  const matches = query ? [...page.nodes.keys()].filter((index) => page.nodes[index].name.toLowerCase().includes(query)) : [];
  const found = matches.length === 1 ? matches[0] : matches.find((index) => page.nodes[index].name.toLowerCase() === query);
  selectTarget(found === undefined ? null : { kind: "node", index: found });
  if (query) highlightNodes(new Map(matches.map((index) => [index, ""])));
}

// Details

/** @param {string} title @param {string} subtitle */
function createDetailsHeader(title, subtitle) {
  const closeButton = createElement("button", { type: "button" }, "Close");
  closeButton.addEventListener("click", () => selectTarget(null));
  return [
    createElement("div", { class: "toolbar" }, createElement("h2", {}, title), closeButton),
    createElement("p", { class: "muted" }, subtitle),
  ];
}

/** @param {string} title @param {Impact[]} impacts @param {Scenario} scenario */
function createImpactList(title, impacts, scenario) {
  return createList(
    title,
    resolveImpacts(impacts, scenario),
    ({ index, workload, cell }) => createEntry(createSelector({ kind: "workload", index }, "link", formatWorkload(workload)), createCellBadge(cell)),
    "No workload is affected.",
  );
}

/** @param {number} index */
function createNodeLink(index) {
  return createSelector({ kind: "node", index }, "link", page.nodes[index].name);
}

function createOverview() {
  const undrainable = page.nodes.flatMap(({ drain }, index) => (drain && drain.drain !== "Ok" ? [{ index, drain }] : []));
  return [
    createElement("h2", {}, "Overview"),
    createElement("p", { class: "muted hint" }, `Select a ${page.zoneNoun} or a node to see what goes down with it, or a workload to see where its pods are.`),
    createList("Nodes that cannot be drained now", undrainable, ({ index, drain }) =>
      createEntry(createNodeLink(index), createBadge(drain.drain), ...createExplanation({ reason: drain.reason })),
    ),
  ];
}

/** @param {number} index */
function createZoneDetails(index) {
  const zone = page.zones[index];
  const nodeCount = nodesByZone.get(index)?.length ?? 0;
  return [
    ...createDetailsHeader(zone.label, `${formatCount(nodeCount, "node")} · ${formatFullness(zone.fullness)}`),
    zone.neededNodes && createElement("p", { class: "reason" }, zone.neededNodes),
    createImpactList("If it fails", zone.failureImpacts, "zone"),
  ];
}

/** @param {number} index */
function createNodeDetails(index) {
  const { name, zone, state: nodeState, podCount, fullness, drain, failureImpacts, drainImpacts } = page.nodes[index];
  const facts = [page.zones[zone].label, nodeState, formatCount(podCount, "pod"), formatFullness(fullness)];
  const drainList = createImpactList("If it is drained", drainImpacts, "drain");
  if (drain && drain.drain !== "Ok") drainList.firstChild?.after(createElement("div", {}, createBadge(drain.drain), ...createExplanation(drain)));
  return [...createDetailsHeader(name, facts.filter(Boolean).join(" · ")), createImpactList("If it fails", failureImpacts, "node"), drainList];
}

/** @param {Workload} workload @returns {[nodeIndex: number, podCount: number][]} */
function countPodsByNode(workload) {
  const groups = Map.groupBy(workload.podNodes.filter((node) => node !== null), (node) => node);
  return [...groups].map(([node, pods]) => [node, pods.length]);
}

/** @param {number} index */
function createWorkloadDetails(index) {
  const workload = page.workloads[index];
  const unplacedCount = workload.podNodes.filter((node) => node === null).length;
  const facts = `${workload.workload.kind} · ${workload.ready} of ${workload.replicas} Ready · needs ${workload.minAvailable}`;
  const titles = { node: "A node fails", zone: `A ${page.zoneNoun} fails`, drain: "A node is drained", rollout: "It is restarted" };
  return [
    ...createDetailsHeader(formatWorkload(workload), facts + (unplacedCount ? ` · ${formatCount(unplacedCount, "pod")} on no node` : "")),
    createList("Its pods", countPodsByNode(workload).toSorted((a, b) => b[1] - a[1]), ([node, podCount]) =>
      createEntry(createNodeLink(node), createElement("span", { class: "muted" }, `${page.zones[page.nodes[node].zone].label} · ${formatCount(podCount, "pod")}`)),
    ),
    createList("Worst cases", SCENARIOS, (scenario) =>
      createEntry(titles[scenario], createCellBadge(workload.scenarios[scenario]), ...createExplanation(workload.scenarios[scenario])),
    ),
  ];
}

/** @param {Target | null} target */
function selectTarget(target) {
  state.selection = target;
  const createDetails = { zone: createZoneDetails, node: createNodeDetails, workload: createWorkloadDetails };
  const details = getElement("details");
  details.replaceChildren(createElement("div", {}, ...(target ? createDetails[target.kind](target.index) : createOverview())));
  details.scrollTop = 0;
  if (target?.kind === "workload") {
    const counts = countPodsByNode(page.workloads[target.index]);
    highlightNodes(new Map(counts.map(([node, count]) => [node, isCompact ? `${count}` : formatCount(count, "pod")])));
    markSelection();
  } else {
    highlightNodes(null);
    state.domain = target;
    resetTable();
  }
}

function markSelection() {
  for (const button of document.querySelectorAll("[aria-pressed]")) button.ariaPressed = null;
  if (!state.selection) return;
  const { kind, index } = state.selection;
  for (const button of document.querySelectorAll(`[data-kind="${kind}"][data-index="${index}"]`)) button.ariaPressed = "true";
}

// Table

/** @type {{title: string, getKey: (workload: Workload, index: number) => number | string}[]} */
const COLUMNS = [
  { title: "Workload", getKey: formatWorkload },
  { title: "Ready", getKey: ({ ready }) => ready },
  ...SCENARIOS.map((scenario) => ({
    title: scenario[0].toUpperCase() + scenario.slice(1),
    getKey: (/** @type {Workload} */ workload) => getCellRank(workload.scenarios[scenario]),
  })),
  { title: "Worst case", getKey: (_, index) => severityKeys[index] },
];

/** @param {Workload} workload */
function matchesOutcomeFilter(workload) {
  const cells = Object.values(workload.scenarios);
  switch (outcomeFilter.value) {
    case "all":
      return true;
    case "risk":
      return state.domain !== null || isBelowMinimum(workload) || cells.some((cell) => isRisk(workload, cell));
    default:
      return cells.some((cell) => !cell.ignored && (cell.outcome === outcomeFilter.value || (outcomeFilter.value === "Unknown" && cell.unknown)));
  }
}

/** @param {Workload} workload @param {string[]} words */
function matchesWords(workload, words) {
  if (words.length === 0) return true;
  const reasons = Object.values(workload.scenarios).map((cell) => cell.reason);
  const text = [formatWorkload(workload), workload.workload.kind, ...reasons].join(" ").toLowerCase();
  return words.every((word) => text.includes(word));
}

/** The indexes of the workloads that the selected zone or node affects, or of all. */
function listCandidates() {
  if (!state.domain) return [...page.workloads.keys()];
  const { kind, index } = state.domain;
  const impacts = kind === "zone" ? page.zones[index].failureImpacts : [...page.nodes[index].failureImpacts, ...page.nodes[index].drainImpacts];
  return [...new Set(impacts.map(([workload]) => workload))];
}

/** @param {number} index */
function createRow(index) {
  const workload = page.workloads[index];
  const cells = SCENARIOS.map((scenario) => workload.scenarios[scenario]);
  const worstCell = cells.reduce((worst, cell) => (getCellRank(cell) < getCellRank(worst) ? cell : worst));
  const isExplained = getCellRank(worstCell) < OK_RANK || worstCell.outcome === "NotApplicable";
  const link = createSelector({ kind: "workload", index }, "link", formatWorkload(workload));
  return createElement(
    "tr",
    {},
    createElement("td", {}, link, createElement("p", { class: "muted" }, workload.workload.kind)),
    createElement("td", {}, `${workload.ready}/${workload.replicas}`),
    ...cells.map((cell) => createElement("td", {}, createCellBadge(cell))),
    createElement("td", {}, ...createExplanation(isExplained ? worstCell : {})),
  );
}

function renderTable(rowLimit = state.rowLimit) {
  const words = textFilter.value.toLowerCase().split(/\s+/u).filter(Boolean);
  const { getKey } = COLUMNS[state.sortColumn];
  const matches = listCandidates()
    .filter((index) => matchesOutcomeFilter(page.workloads[index]) && matchesWords(page.workloads[index], words))
    .map((index) => ({ index, key: getKey(page.workloads[index], index) }))
    .toSorted((a, b) => state.sortDirection * (Number(a.key > b.key) - Number(a.key < b.key)) || severityKeys[a.index] - severityKeys[b.index] || a.index - b.index);
  const shown = matches.slice(0, rowLimit);
  getElement("rows").replaceChildren(...shown.map(({ index }) => createRow(index)));

  const domainName = state.domain && (state.domain.kind === "zone" ? page.zones[state.domain.index].label : page.nodes[state.domain.index].name);
  const truncation = shown.length < matches.length ? `The first ${formatNumber(shown.length)} of ` : "";
  getElement("row-count").textContent = `${truncation}${formatCount(matches.length, "matching workload")}, of ${formatNumber(page.workloads.length)} in all`;
  getElement("more-rows").hidden = shown.length === matches.length;
  getElement("clear-filter").hidden = !state.domain;
  getElement("clear-filter").textContent = `Affected by ${domainName} ✕`;
  for (const [column, header] of [...getElement("column-headers").children].entries()) {
    const direction = state.sortDirection > 0 ? "ascending" : "descending";
    header.ariaSort = column === state.sortColumn ? direction : null;
  }
  markSelection();
}

function resetTable() {
  state.rowLimit = PAGE_ROW_COUNT;
  renderTable();
}

function renderColumnHeaders() {
  for (const [column, { title }] of COLUMNS.entries()) {
    const button = createElement("button", { type: "button" }, title);
    button.addEventListener("click", () => {
      state.sortDirection = column === state.sortColumn ? -state.sortDirection : 1;
      state.sortColumn = column;
      resetTable();
    });
    getElement("column-headers").append(createElement("th", { scope: "col" }, button));
  }
}

// Start

/** @param {MouseEvent} event */
function handleClick(event) {
  const button = /** @type {Element} */ (event.target).closest("[data-kind]");
  if (!(button instanceof HTMLElement)) return;
  const target = /** @type {Target} */ ({ kind: button.dataset.kind, index: Number(button.dataset.index) });
  const isInTable = getElement("rows").contains(button);
  selectTarget(button.ariaPressed ? null : target);
  if (isInTable && state.selection) getElement("details").scrollIntoView({ block: "nearest" });
}

const tiles = page.nodes.map(createTile);
renderFigures();
renderMap();
renderColumnHeaders();
selectTarget(null);

document.addEventListener("click", handleClick);
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") selectTarget(null);
});
getElement("map").addEventListener("keydown", moveTileFocus);
getElement("clear-filter").addEventListener("click", () => selectTarget(null));
getElement("more-rows").addEventListener("click", () => {
  state.rowLimit *= 2;
  renderTable();
});
nodeSearch.addEventListener("input", searchNodes);
textFilter.addEventListener("input", resetTable);
outcomeFilter.addEventListener("change", resetTable);
addEventListener("beforeprint", () => renderTable(Math.max(state.rowLimit, MAX_PRINTED_ROWS)));
addEventListener("afterprint", () => renderTable());
