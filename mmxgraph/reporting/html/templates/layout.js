// Deterministic layout of an explanation's graph: the head on the left, the tail on the right, and the other nodes on
// a grid, by local search. A force-directed layout would overlap the labels of a small graph, differently in each run.
"use strict";

const ROW_HEIGHT = 92;
const MAX_LAYOUT_NODES = 20;
const SEARCH_ROUNDS = 3;
const ENDPOINT_X_PAIRS = [[-400, 400], [-400, 100], [-100, 400], [-200, 200], [-300, 300]];

const getDistance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
const getMidpoint = ([a, b]) => ({ x: (a.x + b.x) / 2, y: (a.y + b.y) / 2 });
const getLabelPosition = ({ x, y }) => ({ x, y: y + (y < 0 ? -38 : 40) });
const getOrientation = (a, b, c) => Math.sign((b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x));
const isCrossing = ([a, b], [c, d]) =>
  getOrientation(a, b, c) * getOrientation(a, b, d) < 0 && getOrientation(c, d, a) * getOrientation(c, d, b) < 0;
// Falls linearly from 1 at a distance of 0 to 0 at minDistance.
const getProximityPenalty = (distance, minDistance) => Math.max(0, 1 - distance / minDistance);

function getDistanceToSegment(point, [a, b]) {
  const projection = ((point.x - a.x) * (b.x - a.x) + (point.y - a.y) * (b.y - a.y)) / (getDistance(a, b) ** 2 || 1);
  const fraction = Math.min(1, Math.max(0, projection));
  return getDistance(point, { x: a.x + fraction * (b.x - a.x), y: a.y + fraction * (b.y - a.y) });
}

// Sums the penalties for edges that are too short, long or crossed, and for overlapping nodes, labels and edges.
function computeLayoutCost(points, links) {
  const segments = links.map((link) => link.nodeIndices.map((index) => points[index]));
  let cost = 0;
  segments.forEach((segment, index) => {
    const length = getDistance(...segment);
    cost += 3 * getProximityPenalty(length, links[index].minLength) + length / 2500;
    for (const point of points) {
      if (!segment.includes(point)) cost += 5 * getProximityPenalty(getDistanceToSegment(point, segment), 48);
      cost += 1.2 * getProximityPenalty(getDistanceToSegment(getLabelPosition(point), segment), 30);
    }
    for (const other of segments) {
      if (other === segment) continue;
      const crossingPenalty = isCrossing(segment, other) ? 0.5 : 0;
      cost += crossingPenalty + getProximityPenalty(getDistanceToSegment(getMidpoint(segment), other), 26);
    }
  });
  points.forEach((point, index) => {
    cost += (point.y / ROW_HEIGHT) ** 2 / 14;
    for (const other of points.slice(index + 1)) {
      cost += 6 * getProximityPenalty(Math.hypot((point.x - other.x) / 1.9, point.y - other.y), 85);
    }
  });
  return cost;
}

// Moves each point after the first fixedCount to its best grid position, in place, and returns the resulting cost.
function optimizePoints(points, fixedCount, links, grid) {
  let cost = computeLayoutCost(points, links);
  for (let round = 0; round < SEARCH_ROUNDS; round++) {
    for (let index = fixedCount; index < points.length; index++) {
      for (const position of grid) {
        const previousPoint = points[index];
        points[index] = { ...position };
        const newCost = computeLayoutCost(points, links);
        if (newCost < cost) cost = newCost;
        else points[index] = previousPoint;
      }
    }
  }
  return cost;
}

// Returns the positions by node id, or null above MAX_LAYOUT_NODES. The prediction's endpoints are the first nodes.
function computeLayout({ nodes, edges }) {
  if (nodes.length > MAX_LAYOUT_NODES) return null;
  const ids = nodes.map((node) => node.id);
  const fixedCount = new Set([edges[0].source, edges[0].target]).size;
  const linksByNodePair = new Map(
    edges.filter((edge) => edge.source !== edge.target).map(({ source, target, label }) => [
      [source, target].sort().join(),
      { nodeIndices: [ids.indexOf(source), ids.indexOf(target)], minLength: 100 + 7 * label.length },
    ]),
  );
  const links = [...linksByNodePair.values()];
  const grid = [];
  for (let row = -3; row <= 3; row++) for (let x = -400; x <= 400; x += 100) grid.push({ x, y: row * ROW_HEIGHT });

  let seed = 1;
  const samplePosition = () => {
    seed = (seed * 48271) % 2147483647; // the MINSTD generator, since Math.random cannot be seeded
    return { ...grid[seed % grid.length] };
  };
  const restartCount = nodes.length > 12 ? 1 : 4;
  let best = null;
  for (const endpointXs of ENDPOINT_X_PAIRS) {
    for (let restart = 0; restart < restartCount; restart++) {
      const points = ids.map((_, index) => (index < fixedCount ? { x: endpointXs[index], y: 0 } : samplePosition()));
      const cost = optimizePoints(points, fixedCount, links, grid);
      if (!best || cost < best.cost) best = { cost, points };
    }
  }
  return Object.fromEntries(ids.map((id, index) => [id, best.points[index]]));
}
