// @ts-check
// Fits a fabric's nested groups into a rectangle. Each group is a bar with its
// uplink above it, and below it a grid of hosts or rows of child groups.

/**
 * @typedef {object} Box  In pixels; x and y count from the parent's until `settle`.
 * @property {number} group  -1 for the box around several fabrics
 * @property {number} x @property {number} y @property {number} w @property {number} h
 * @property {number} stem  the uplink's height
 * @property {number} bar  the switches' height
 * @property {number} columns  of hosts; 0 unless it is a leaf
 * @property {Box[][]} rows
 *
 * @typedef {object} Layout
 * @property {number} cell  a host's height
 * @property {number} cellWidth  more than `cell` where hosts are as wide as their names
 * @property {boolean} hostNames  whether hosts have room for names
 * @property {number} gap @property {Box} top @property {Box[]} boxes
 *
 * @typedef {(name: string) => number} Measure  the width that a name needs
 */

const CELLS = [64, 56, 48, 42, 36, 32, 28, 25, 22, 20, 18, 16, 14, 12, 10, 9, 8, 7, 6, 5, 4, 3];
const ABREAST = [1, 2, 2.2, 3, 3.2, 4, 4.2, 5, 6, 7, 8, 10, 12, 16];
const LABELLED = 12; // the least cell at which leaves have names
const NAME_WIDTH = 56;
const NAMED_SQUARE = 36; // the least square cell that holds the end of a host's name
const NAMED_ROW = 22; // the least cell of a leaf that fills the map with whole names
const MOST_NAMED = 1000; // hosts of such a leaf

/** @param {number} value @param {number} least @param {number} most */
const clamp = (value, least, most) => Math.round(Math.min(Math.max(value, least), most));

/** The squarest grid that leaves the fewest holes. @param {number} hosts */
function columnsFor(hosts) {
  const holes = (/** @type {number} */ columns) => (columns - hosts % columns) % columns;
  let best = Math.ceil(Math.sqrt(hosts));
  for (let columns = best; columns <= 1.5 * Math.sqrt(hosts); columns++) {
    if (holes(columns) < holes(best)) best = columns;
  }
  return best;
}

class Packer {
  /** @param {Group[]} groups @param {number} cell @param {number} cellWidth @param {Measure | null} measure set if names are to be whole */
  constructor(groups, cell, cellWidth, measure) {
    this.groups = groups;
    this.cell = cell;
    this.cellWidth = cellWidth;
    this.measure = measure;
    this.gap = clamp(cell / 2.5, 3, 14);
  }

  /** @param {number} group @param {number} width the most that there is */
  nameWidth(group, width) {
    return this.measure && group >= 0 ? Math.min(this.measure(this.groups[group].name), width) : 0;
  }

  /** @param {number} group @param {number} width @param {number} most hosts on a leaf beside it @returns {Box} */
  leaf(group, width, most) {
    const { cell, cellWidth } = this, hosts = this.groups[group].end - this.groups[group].first;
    const columns = clamp(Math.min(columnsFor(most), Math.floor(width / cellWidth)), 1, hosts);
    const named = cell >= LABELLED && (this.measure !== null || columnsFor(most) * cell >= NAME_WIDTH);
    const stem = clamp(cell * 0.75, 5, 36), bar = named ? clamp(cell * 0.7, 17, 24) : clamp(cell / 3, 3, 8);
    const w = Math.max(columns * cellWidth, named ? Math.max(NAME_WIDTH, this.nameWidth(group, width)) : 0);
    return { group, x: 0, y: 0, w, h: stem + bar + Math.ceil(hosts / columns) * cell, stem, bar, columns, rows: [] };
  }

  /** @param {number} group @param {number[]} children @param {number} width @param {number} abreast @returns {Box} */
  inner(group, children, width, abreast) {
    const { gap, groups } = this, room = width - 2 * gap;
    const stem = group < 0 || groups[group].parent < 0 ? 0 : clamp(this.cell, 16, 48);
    const bar = group < 0 ? 0 : clamp(this.cell * 0.8, 18, 28);
    const most = children.reduce((n, c) => Math.max(n, groups[c].children ? 0 : groups[c].end - groups[c].first), 0);
    /** @type {Box} */
    const box = { group, x: 0, y: 0, w: Math.max(2 * NAME_WIDTH, this.nameWidth(group, width)), h: stem + bar, stem, bar, columns: 0, rows: [] };
    let x = Infinity, y = box.h;
    for (const c of children) {
      const below = groups[c].children;
      const child = below ? this.inner(c, below, (room + gap) / abreast - gap, 1) : this.leaf(c, room, most);
      if (x + child.w > width - gap) {
        [x, y] = [gap, box.h];
        box.rows.push([]);
      }
      Object.assign(child, { x, y });
      box.rows[box.rows.length - 1].push(child);
      x += child.w + gap;
      [box.w, box.h] = [Math.max(box.w, x), Math.max(box.h, y + child.h + gap)];
    }
    return box;
  }
}

/** Makes places absolute, and lists the boxes, parents first. @param {Box} box @returns {Box[]} */
function settle(box) {
  return [box, ...box.rows.flat().flatMap((child) => settle(Object.assign(child, { x: box.x + child.x, y: box.y + child.y })))];
}

/**
 * Takes the largest cell that fits; with the least one, the map grows downward.
 * Zoomed in, switches are as wide as their names, and on one leaf so are hosts.
 * @param {FabricMap} map @param {number} focus a group, or -1 for all
 * @param {number} width @param {number} height @param {Measure} measure @returns {Layout}
 */
export function layOut(map, focus, width, height, measure) {
  const group = focus < 0 && map.roots.length === 1 ? map.roots[0] : focus;
  const children = group < 0 ? map.roots : map.groups[group].children;
  const hosts = group < 0 ? map.names.length : map.groups[group].end - map.groups[group].first;
  const whole = !children && hosts <= MOST_NAMED;
  const longest = whole ? Math.min(Math.max(...map.names.slice(map.groups[group].first, map.groups[group].end).map(measure)), width) : 0;
  for (let i = 0; ; i++) {
    const cell = CELLS[i], cellWidth = Math.max(cell, longest), last = whole ? cell <= NAMED_ROW : i === CELLS.length - 1;
    const packer = new Packer(map.groups, cell, cellWidth, whole || focus >= 0 ? measure : null);
    if (!last && hosts * cell * cell > width * height) continue;
    const top = !children ? packer.leaf(group, width, hosts) : ABREAST
      .map((abreast) => packer.inner(group, children, width, abreast))
      .reduce((best, box) => (box.h < best.h && box.w <= width ? box : best));
    if (last || (top.h <= height && top.w <= width)) {
      top.x = Math.max(0, Math.floor((width - top.w) / 2));
      return { cell, cellWidth, hostNames: whole || cell >= NAMED_SQUARE, gap: packer.gap, top, boxes: settle(top) };
    }
  }
}

/** The top left corner of a leaf's nth host. @param {Box} leaf @param {Layout} layout @param {number} n */
export const corner = (leaf, { cell, cellWidth }, n) => [
  leaf.x + Math.floor((leaf.w - leaf.columns * cellWidth) / 2) + (n % leaf.columns) * cellWidth,
  leaf.y + leaf.stem + leaf.bar + Math.floor(n / leaf.columns) * cell,
];

/**
 * Finds the innermost group at a point, and the host there or -1.
 * @param {FabricMap} map @param {Layout} layout @param {number} x @param {number} y
 */
export function locate(map, layout, x, y) {
  const { boxes, cell, cellWidth } = layout;
  const box = boxes.filter((b) => x >= b.x && x < b.x + b.w && y >= b.y && y < b.y + b.h).at(-1);
  if (!box?.columns) return { group: box?.group ?? -1, host: -1 };
  const [left, top] = corner(box, layout, 0), { first, end } = map.groups[box.group];
  const column = Math.floor((x - left) / cellWidth), host = first + Math.floor((y - top) / cell) * box.columns + column;
  return { group: box.group, host: y >= top && column >= 0 && column < box.columns && host < end ? host : -1 };
}
