// Draws the facts of one explanation as an interactive Cytoscape.js graph.
"use strict";

const truncateName = (name) => ([...name].length > 50 ? `${[...name].slice(0, 48).join("")}…` : name);

function buildGraphStyle(container, imageUrls) {
  // A canvas cannot use CSS variables, so each color is resolved through an element.
  const resolveColor = (variable) => {
    container.style.outlineColor = `var(--${variable})`;
    const color = getComputedStyle(container).outlineColor;
    container.style.outlineColor = "";
    return color;
  };
  const buildEdgeColors = (variable) => {
    const color = resolveColor(variable);
    return { color, "line-color": color, "target-arrow-color": color };
  };
  const labelStyle = {
    "font-family": getComputedStyle(container).fontFamily, color: resolveColor("foreground"),
    "text-background-color": resolveColor("card"), "text-background-opacity": 1, "text-background-padding": 2,
    "text-background-shape": "round-rectangle",
  };
  return Object.entries({
    node: {
      ...labelStyle, label: (node) => truncateName(node.data("name")) + (node.data("hubDegree") ? " (hub)" : ""),
      "text-valign": (node) => (node.position("y") < 0 ? "top" : "bottom"),
      "text-margin-y": (node) => (node.position("y") < 0 ? -5 : 5),
      "font-size": 14, "text-wrap": "wrap", "text-max-width": 175, width: 30, height: 30,
      "background-color": resolveColor("border"), "border-width": 1.5, "border-color": resolveColor("muted"),
    },
    "node[?isEndpoint]": {
      width: 46, height: 46, "font-size": 16, "font-weight": "bold",
      "border-width": 2.5, "border-color": resolveColor("prediction"),
    },
    "node[?hasImage]": {
      shape: "round-rectangle", width: 48, height: 34, "background-fit": "cover",
      "background-image": (node) => imageUrls[node.data("imageIndex")],
    },
    "node[?hasImage][?isEndpoint]": { width: 70, height: 48 },
    edge: {
      ...labelStyle, ...buildEdgeColors("structure"), label: "data(label)", "font-size": 12.5, "text-rotation": "autorotate",
      width: "data(width)", "curve-style": "bezier", "control-point-step-size": 56, "target-arrow-shape": "triangle",
    },
    'edge[type="prediction"]': {
      ...buildEdgeColors("prediction"), "line-style": "dashed", "line-dash-pattern": [9, 5], "font-size": 15, "font-weight": "bold",
    },
    'edge[type="step"]': buildEdgeColors("muted"),
    'edge[type="favoring"]': buildEdgeColors("foreground"),
    'edge[type="missing"]': { ...buildEdgeColors("success"), "line-style": "dotted" },
    "edge.highlighted": { "underlay-color": resolveColor("text"), "underlay-opacity": 0.45, "underlay-padding": 9 },
  }).map(([selector, style]) => ({ selector, style }));
}

function getEdgeWidth({ type, relevance }, maxRelevance) {
  if (type === "prediction") return 4;
  if (type === "step") return 1.2;
  return 1.8 + (3.5 * Math.max(0, relevance)) / maxRelevance;
}

function describeElement({ name, hubDegree, description, relevance }) {
  if (relevance) return `${description}: relevance ${relevance.toFixed(2)}`;
  if (hubDegree) return `${name}: a hub of ${hubDegree} facts`;
  return description ?? name;
}

// Fits the graph into its container, and binds pan and zoom to the keyboard and to the toolbar in `card`.
function bindViewportControls(graph, card) {
  const container = graph.container();
  const zoomBy = (factor) =>
    graph.zoom({ level: graph.zoom() * factor, renderedPosition: { x: graph.width() / 2, y: graph.height() / 2 } });
  const fitGraph = () => {
    graph.fit(undefined, 10);
    zoomBy(Math.min(1, 1.15 / graph.zoom()));
  };
  const keyHandlers = {
    "+": () => zoomBy(1.25), "=": () => zoomBy(1.25), "-": () => zoomBy(0.8), 0: fitGraph,
    ArrowLeft: () => graph.panBy({ x: 40, y: 0 }), ArrowRight: () => graph.panBy({ x: -40, y: 0 }),
    ArrowUp: () => graph.panBy({ x: 0, y: 40 }), ArrowDown: () => graph.panBy({ x: 0, y: -40 }),
  };
  container.onkeydown = (event) => {
    if (!(event.key in keyHandlers) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keyHandlers[event.key]();
  };
  container.onfocus = container.onblur = (event) => graph.userZoomingEnabled(event.type === "focus");
  container.onpointerdown = () => container.focus({ preventScroll: true });
  for (const button of card.querySelectorAll("[data-key]")) button.onclick = keyHandlers[button.dataset.key];

  let previousWidth = graph.width();
  graph.on("resize", () => {
    if (graph.width() === previousWidth) return;
    previousWidth = graph.width();
    fitGraph();
  });
  fitGraph();
}

// Highlights an edge together with its table row in `article`, and describes the element under the pointer.
function bindHighlighting(graph, article, statusLine) {
  const highlightEdges = (ids) => {
    graph.edges().forEach((edge) => void edge.toggleClass("highlighted", ids.includes(edge.id())));
    for (const row of article.querySelectorAll("tr[data-edge]")) row.classList.toggle("highlighted", ids.includes(row.dataset.edge));
  };
  for (const element of article.querySelectorAll("[data-edge]")) {
    element.onfocus = element.onmouseenter = () => highlightEdges(element.dataset.edge.split(" "));
    element.onblur = element.onmouseleave = () => highlightEdges([]);
  }
  graph.on("mouseover tap", "node, edge", ({ target }) => {
    statusLine.textContent = describeElement(target.data());
    highlightEdges(target.isEdge() ? [target.id()] : target.connectedEdges().map((edge) => edge.id()));
  });
  graph.on("mouseout", () => highlightEdges([]));
}

// Returns the Cytoscape.js instance, or null if the explanation in `article` has no graph.
function drawGraph(article, imageUrls) {
  const card = article.querySelector(".graph-card");
  if (!card) return null;
  const container = card.querySelector(".graph");
  const { nodes, edges } = JSON.parse(card.querySelector("script").textContent);
  const positions = computeLayout({ nodes, edges });
  const endpointIds = [edges[0].source, edges[0].target];
  const maxRelevance = Math.max(1e-9, ...edges.map((edge) => edge.relevance ?? 0));
  const ys = Object.values(positions ?? {}).map(({ y }) => y);
  container.style.height = `${positions ? 0.88 * (Math.max(...ys) - Math.min(...ys)) + 125 : 640}px`;
  const graph = cytoscape({
    container,
    elements: {
      nodes: nodes.map((node) => ({
        data: { ...node, isEndpoint: endpointIds.includes(node.id), hasImage: node.imageIndex !== null },
        position: positions?.[node.id],
      })),
      edges: edges.map((edge) => ({ data: { ...edge, width: getEdgeWidth(edge, maxRelevance) } })),
    },
    style: buildGraphStyle(container, imageUrls),
    layout: positions ? { name: "preset" } : { name: "cose", animate: false, idealEdgeLength: 160, nodeDimensionsIncludeLabels: true },
    userZoomingEnabled: false, // the wheel scrolls the page until the graph has the focus
    autounselectify: true,
    boxSelectionEnabled: false,
  });
  bindHighlighting(graph, article, card.querySelector("output"));
  bindViewportControls(graph, card);
  return graph;
}
