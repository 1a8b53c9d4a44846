// @ts-check
// Draws a laid-out fabric on a canvas.
import { percent } from './dom.js';
import { corner } from './layout.js';
import { LOADS, RED, loadColour, speedColour, theme } from './palette.js';

/**
 * @typedef {import('./layout.js').Box} Box
 * @typedef {import('./layout.js').Layout} Layout
 *
 * @typedef {object} Marks  What is picked out, by index; the rest fades.
 * @property {Set<number>} hosts
 * @property {Set<number>} shadow  the hosts that sfabric would have chosen
 * @property {number} host  whose cable the label points at, or -1
 * @property {number} group  whose uplink it points at, or -1
 * @property {string} label
 *
 * @typedef {object} Scene
 * @property {FabricMap} map
 * @property {string} letters  each host's state; empty if none is known
 * @property {Map<string, number> | null} loads
 * @property {Marks | null} marks
 */

const FADED = 0.4;

class Painter {
  /** @param {CanvasRenderingContext2D} pen @param {Scene} scene @param {Layout} layout */
  constructor(pen, scene, layout) {
    this.pen = pen;
    this.scene = scene;
    this.layout = layout;
    this.theme = theme();
    this.sickHosts = new Set(scene.map.degraded.map((cable) => cable.host));
    this.sickGroups = new Set(scene.map.degraded.map((cable) => cable.group));
    /** @type {number[] | null} where the label points */
    this.target = null;
  }

  /** @param {string} colour @param {number} x @param {number} y @param {number} w @param {number} h */
  fill(colour, x, y, w, h, radius = 0) {
    const { pen } = this;
    pen.fillStyle = colour;
    if (!radius) return pen.fillRect(x, y, w, h);
    pen.beginPath();
    pen.roundRect(x, y, w, h, radius);
    pen.fill();
  }

  /** Centres text, and keeps the end of what is too long, since names differ there.
   * @param {string} text @param {string} colour @param {number} x @param {number} y @param {number} width */
  write(text, colour, x, y, width, size = 11) {
    const { pen } = this;
    pen.font = `600 ${size}px ${this.theme.font}`;
    const share = width / pen.measureText(text).width;
    pen.fillStyle = colour;
    pen.fillText(share >= 0.9 ? text : `…${text.slice(text.length - Math.floor(share * text.length) + 1)}`, x, y + 0.5, width);
  }

  /** The sign of a degraded cable. @param {number} x @param {number} y @param {number} radius */
  warn(x, y, radius) {
    this.fill(this.theme.card, x - radius - 1, y - radius - 1, 2 * radius + 2, 2 * radius + 2, radius + 1);
    this.fill(RED, x - radius, y - radius, 2 * radius, 2 * radius, radius);
    if (radius >= 5) this.write('!', '#fff', x, y, radius, 1.7 * radius);
  }

  /** The panel behind a group's children, and the wires to its later rows. @param {Box} box */
  ground(box) {
    const rail = box.x + Math.floor(this.layout.gap / 2), top = box.y + box.stem + box.bar;
    if (box !== this.layout.top) this.fill(this.theme.well, box.x, box.y + box.stem, box.w, box.h - box.stem, 6);
    for (const row of box.rows.slice(1)) {
      const { x, y, w } = row[row.length - 1];
      this.fill(LOADS[0][1], rail, top, 1, y - top);
      this.fill(LOADS[0][1], rail, y, Math.round(x + w / 2) - rail, 1);
    }
  }

  /** @param {Box} box */
  switches(box) {
    const group = this.scene.map.groups[box.group], top = box.y + box.stem, named = box.bar > 12;
    const colour = group.parent < 0 && !box.columns ? '#4a576c' : speedColour(group.speed);
    this.fill(colour, box.x, top, box.w - (named ? 0 : 1), box.bar - (box.columns ? 1 : 0), named ? 4 : 0);
    if (named) this.write(group.name, '#fff', box.x + box.w / 2, top + box.bar / 2, box.w - 6, box.bar >= 24 ? 13 : 11);
  }

  /** A stem in the colour of the load, and a gauge of it along the switches. @param {Box} box */
  uplink(box) {
    const { map, loads, marks } = this.scene, load = loads?.get(map.groups[box.group].name) ?? 0;
    const middle = Math.round(box.x + box.w / 2), roomy = box.stem >= 14, width = (roomy ? 4 : 2) * (load ? 1.5 : 0.5);
    this.fill(loadColour(load), middle - Math.floor(width / 2), box.y, width, box.stem);
    this.fill(loadColour(load), box.x, box.y + box.stem - 3, Math.min(load, 1) * box.w, 3);
    if (load && roomy && box.w >= 56) this.write(percent(load), this.theme.ink, middle + 21, box.y + box.stem / 2 - 1, 32, box.stem >= 24 ? 13 : 11);
    if (this.sickGroups.has(box.group)) this.warn(middle - (roomy ? 12 : 5), box.y + box.stem / 2 - 1, roomy ? 5.5 : 2.5);
    if (marks?.group === box.group) this.target = [middle, box.y + box.stem / 2, box.stem / 2];
  }

  /** @param {number} host @param {number} x @param {number} y the corner of its cell */
  host(host, x, y) {
    const { pen, scene: { map, letters, marks }, layout: { cell } } = this;
    const inset = cell >= 32 ? 3 : cell >= 12 ? 1 : 0, size = cell - (2 * inset || Number(cell > 4)), radius = inset && inset + 2;
    const state = letters[host], marked = marks?.hosts.has(host), alpha = marks?.hosts.size && !marked ? FADED : 1;
    const colour = state === 'u' || state === '?' ? '#7b8594' : speedColour(map.speeds[host]);
    [x, y] = [x + inset, y + inset];
    if (marked && inset) this.fill(this.theme.ink, x - 1, y - 1, size + 2, size + 2, radius + 1);
    const solid = marked || state === 'b', border = marked ? Math.min(inset, 2) : 0;
    pen.globalAlpha = alpha * (solid ? 1 : state ? 0.2 : 0.45);
    this.fill(marked && !inset ? this.theme.ink : colour, x + border, y + border, size - 2 * border, size - 2 * border, radius - border);
    pen.globalAlpha = alpha;
    if (state === 'p' && !marked) this.fill(colour, x, y + Math.ceil(0.65 * size), size, Math.floor(0.35 * size), radius);
    if (state === 'u') this.strike(x, y, size);
    if (cell >= 36) this.write(map.names[host], solid && alpha === 1 ? '#fff' : this.theme.ink, x + size / 2, y + size / 2, size - 6, cell >= 48 ? 12 : 10);
    pen.globalAlpha = 1;
    if (marks?.shadow.has(host)) this.dash(x, y, size);
    if (marks?.host === host) this.target = [x + size / 2, y + size / 2, size / 2];
  }

  /** @param {number} x @param {number} y @param {number} size */
  strike(x, y, size) {
    const { pen } = this, margin = size / 8;
    pen.strokeStyle = '#7b8594';
    pen.lineWidth = 1.5;
    pen.beginPath();
    pen.moveTo(x + margin, y + size - margin);
    pen.lineTo(x + size - margin, y + margin);
    pen.stroke();
  }

  /** @param {number} x @param {number} y @param {number} size */
  dash(x, y, size) {
    const { pen } = this;
    pen.strokeStyle = this.theme.ink;
    pen.lineWidth = size > 10 ? 2 : 1;
    pen.setLineDash([3, 2]);
    pen.strokeRect(x, y, size, size);
    pen.setLineDash([]);
  }

  /** @param {Box} box */
  hosts(box) {
    const { first, end } = this.scene.map.groups[box.group], { cell } = this.layout;
    for (let host = first; host < end; host++) {
      const [x, y] = corner(box, cell, host - first);
      this.host(host, x, y);
    }
    const radius = Math.min(Math.max(cell / 4, 2.5), 8);
    for (let host = first; host < end; host++) {
      if (!this.sickHosts.has(host)) continue;
      const [x, y] = corner(box, cell, host - first);
      this.warn(x + cell - radius - 1, y + radius + 1, radius);
    }
  }

  /** A tag beside its target, on whichever side has room. @param {string} text @param {number[]} target @param {number} width the canvas's */
  label(text, [x, y, reach], width) {
    const { pen, theme: { ink, card, font } } = this;
    pen.font = `600 12px ${font}`;
    const w = pen.measureText(text).width + 16, left = Math.min(Math.max(x - w / 2, 0), width - w);
    const below = y - reach < 40, edge = below ? y + reach : y - reach, top = below ? edge + 7 : edge - 29;
    this.fill(card, left - 1, top - 1, w + 2, 24, 6);
    this.fill(ink, left, top, w, 22, 5);
    pen.beginPath();
    pen.moveTo(x - 7, below ? top : top + 22);
    pen.lineTo(x, below ? edge - 3 : edge + 3);
    pen.lineTo(x + 7, below ? top : top + 22);
    pen.fill();
    this.write(text, card, left + w / 2, top + 11, w, 12);
  }
}

/** @param {HTMLCanvasElement} canvas @param {number} width @param {Scene} scene @param {Layout} layout */
export function paint(canvas, width, scene, layout) {
  const height = layout.top.h + 4, scale = Math.min(devicePixelRatio, 16000 / height); // browsers refuse a taller canvas
  Object.assign(canvas, { width: Math.round(width * scale), height: Math.round(height * scale) });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  pen.scale(scale, scale);
  Object.assign(pen, { textAlign: 'center', textBaseline: 'middle' });
  const painter = new Painter(pen, scene, layout);
  for (const box of layout.boxes.filter(({ group }) => group >= 0)) {
    if (box.columns) painter.hosts(box);
    else painter.ground(box);
    painter.switches(box);
    if (scene.map.groups[box.group].parent >= 0) painter.uplink(box);
  }
  if (scene.marks && painter.target) painter.label(scene.marks.label, painter.target, width);
}
