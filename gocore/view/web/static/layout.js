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
 * @typedef {{cell: number, gap: number, top: Box, boxes: Box[]}} Layout
 */

const CELLS = [64, 56, 48, 42, 36, 32, 28, 25, 22, 20, 18, 16, 14, 12, 10, 9, 8, 7, 6, 5, 4, 3];
const ABREAST = [1, 2, 2.2, 3, 3.2, 4, 4.2, 5, 6, 7, 8, 10, 12, 16];
const LABELLED = 12; // the least cell at which leaves have names
const NAME_WIDTH = 56;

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
  /** @param {Group[]} groups @param {number} cell */
  constructor(groups, cell) {
    this.groups = groups;
    this.cell = cell;
    this.gap = clamp(cell / 2.5, 3, 14);
  }

  /** @param {number} group @param {number} width @param {number} most hosts on a leaf beside it @returns {Box} */
  leaf(group, width, most) {
    const { cell } = this, hosts = this.groups[group].end - this.groups[group].first;
    const columns = clamp(Math.min(columnsFor(most), Math.floor(width / cell)), 1, hosts);
    const named = cell >= LABELLED && columnsFor(most) * cell >= NAME_WIDTH;
    const stem = clamp(cell * 0.75, 5, 36), bar = named ? clamp(cell * 0.7, 17, 24) : clamp(cell / 3, 3, 8);
    const w = Math.max(columns * cell, named ? NAME_WIDTH : 0);
    return { group, x: 0, y: 0, w, h: stem + bar + Math.ceil(hosts / columns) * cell, stem, bar, columns, rows: [] };
  }

  /** @param {number} group @param {number[]} children @param {number} width @param {number} abreast @returns {Box} */
  inner(group, children, width, abreast) {
    const { gap, groups } = this, room = width - 2 * gap;
    const stem = group < 0 || groups[group].parent < 0 ? 0 : clamp(this.cell, 16, 48);
    const bar = group < 0 ? 0 : clamp(this.cell * 0.8, 18, 28);
    const most = children.reduce((n, c) => Math.max(n, groups[c].children ? 0 : groups[c].end - groups[c].first), 0);
    /** @type {Box} */
    const box = { group, x: 0, y: 0, w: 2 * NAME_WIDTH, h: stem + bar, stem, bar, columns: 0, rows: [] };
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
 * @param {FabricMap} map @param {number} focus a group, or -1 for all
 * @param {number} width @param {number} height @returns {Layout}
 */
export function layOut(map, focus, width, height) {
  const group = focus < 0 && map.roots.length === 1 ? map.roots[0] : focus;
  const children = group < 0 ? map.roots : map.groups[group].children;
  const hosts = group < 0 ? map.names.length : map.groups[group].end - map.groups[group].first;
  for (let i = 0; ; i++) {
    const cell = CELLS[i], last = i === CELLS.length - 1, packer = new Packer(map.groups, cell);
    if (!last && hosts * cell * cell > width * height) continue;
    const top = !children ? packer.leaf(group, width, hosts) : ABREAST
      .map((abreast) => packer.inner(group, children, width, abreast))
      .reduce((best, box) => (box.h < best.h && box.w <= width ? box : best));
    if (last || (top.h <= height && top.w <= width)) {
      top.x = Math.max(0, Math.floor((width - top.w) / 2));
      return { cell, gap: packer.gap, top, boxes: settle(top) };
    }
  }
}

/** The top left corner of a leaf's nth host. @param {Box} leaf @param {number} cell @param {number} n */
export const corner = (leaf, cell, n) => [
  leaf.x + Math.floor((leaf.w - leaf.columns * cell) / 2) + (n % leaf.columns) * cell,
  leaf.y + leaf.stem + leaf.bar + Math.floor(n / leaf.columns) * cell,
];

/**
 * Finds the innermost group at a point, and the host there or -1.
 * @param {FabricMap} map @param {Layout} layout @param {number} x @param {number} y
 */
export function locate(map, { boxes, cell }, x, y) {
  const box = boxes.filter((b) => x >= b.x && x < b.x + b.w && y >= b.y && y < b.y + b.h).at(-1);
  if (!box?.columns) return { group: box?.group ?? -1, host: -1 };
  const [left, top] = corner(box, cell, 0), { first, end } = map.groups[box.group];
  const column = Math.floor((x - left) / cell), host = first + Math.floor((y - top) / cell) * box.columns + column;
  return { group: box.group, host: y >= top && column >= 0 && column < box.columns && host < end ? host : -1 };
}
