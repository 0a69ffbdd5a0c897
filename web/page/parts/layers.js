// Lays out a directed graph in columns, so that most arrows point right and few cross.

/** @typedef {{ name: string | null, column: number, y: number, left: Place[], right: Place[] }} Place */
/** @typedef {{ consumer: string, provider: string }} Arrow */

const SWEEPS = 8;
/** The room that a box takes in its column, and that an arrow takes on its way through. */
const [BOX_ROOM, LANE_ROOM] = [64, 18];

/**
 * @template {Arrow} Edge
 * @param {string[]} names
 * @param {Edge[]} edges None from a name to itself
 */
export function layOut(names, edges) {
  const order = callersFirst(names, edges);
  /** @type {Map<string, Place>} */
  const boxes = new Map(order.map((name) => [name, { name, column: 0, y: 0, left: [], right: [] }]));
  const box = (/** @type {string} */ name) => /** @type {Place} */ (boxes.get(name));
  // An edge that closes a cycle is laid out as if it pointed the other way.
  const spans = edges.map((edge) => {
    const isBack = order.indexOf(edge.consumer) > order.indexOf(edge.provider);
    return {
      edge,
      isBack,
      from: box(isBack ? edge.provider : edge.consumer),
      to: box(isBack ? edge.consumer : edge.provider),
    };
  });
  for (const place of boxes.values()) {
    place.column = Math.max(0, ...spans.filter(({ to }) => to === place).map(({ from }) => from.column + 1));
  }
  const routes = spans.map(({ edge, isBack, from, to }) => ({ edge, isBack, places: connect(from, to) }));
  const all = [...new Set([...boxes.values(), ...routes.flatMap(({ places }) => places)])];
  const columns = [...Map.groupBy(all, (place) => place.column)].sort(([a], [b]) => a - b).map(([, column]) => column);
  for (let sweep = 0; sweep <= SWEEPS; sweep++) {
    for (const column of sweep % 2 ? columns.toReversed() : columns) settle(column, sweep % 2 ? "right" : "left");
  }
  const top = Math.min(...all.map((place) => place.y - room(place) / 2));
  all.forEach((place) => (place.y -= top));
  return { box, routes, columns: columns.length, height: Math.max(...all.map((place) => place.y + room(place) / 2)) };
}

/**
 * An order in which only edges that close a cycle point back.
 * @param {string[]} names
 * @param {Arrow[]} edges
 */
function callersFirst(names, edges) {
  /** @type {string[]} */
  const order = [];
  const seen = new Set();
  /** @param {string} name */
  function visit(name) {
    if (seen.has(name)) return;
    seen.add(name);
    edges.filter((edge) => edge.consumer === name).forEach((edge) => visit(edge.provider));
    order.unshift(name);
  }
  const called = new Set(edges.map((edge) => edge.provider));
  [...names.filter((name) => !called.has(name)), ...names].forEach(visit);
  return order;
}

/**
 * Gives an edge a lane in each column that it passes, so that it crosses no box.
 * @param {Place} from
 * @param {Place} to
 */
function connect(from, to) {
  const places = [from];
  for (let last = from; last !== to;) {
    const column = last.column + 1;
    /** @type {Place} */
    const next = column === to.column ? to : { name: null, column, y: 0, left: [], right: [] };
    last.right.push(next);
    next.left.push(last);
    places.push((last = next));
  }
  return places;
}

/** @param {Place} place */
const room = (place) => (place.name === null ? LANE_ROOM : BOX_ROOM);

/** @param {number[]} values */
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

/**
 * Moves each place as near to its neighbours on one side as the others allow.
 * @param {Place[]} column
 * @param {"left" | "right"} side
 */
function settle(column, side) {
  for (const place of column) if (place[side].length > 0) place.y = mean(place[side].map(({ y }) => y));
  column.sort((a, b) => a.y - b.y || (a.name ?? "").localeCompare(b.name ?? ""));
  let bottom = -Infinity;
  const pushes = column.map((place) => {
    const push = Math.max(0, bottom + room(place) / 2 - place.y);
    place.y += push;
    bottom = place.y + room(place) / 2;
    return push;
  });
  const lift = mean(pushes);
  column.forEach((place) => (place.y -= lift));
}
