// @ts-check
// The map as users handle it: zooming, pointing, and the words around it.
import { button, byId, count, el, facts, key, percent, plural } from './dom.js';
import { layOut, locate } from './layout.js';
import { paint } from './paint.js';
import { GENERATIONS, LOADS, speedColour } from './palette.js';

/** @typedef {import('./paint.js').Scene} Scene */

const STATES = new Map([['f', 'free'], ['p', 'partly used'], ['b', 'busy'], ['u', 'unavailable'], ['?', 'not shown by Slurm']]);
const CHROME = 215; // pixels of the window that header, title and legend take

export class MapView {
  canvas = /** @type {HTMLCanvasElement} */ (byId('map'));
  /** @type {Scene | null} */
  scene = null;
  /** @type {import('./layout.js').Layout | null} */
  layout = null;
  /** The group that fills the map, or -1 for all. */
  focus = -1;
  width = 0;

  /** @param {(name: string) => void} onBusyHost told of a click on one */
  constructor(onBusyHost) {
    this.canvas.addEventListener('mousemove', (event) => this.point(event));
    this.canvas.addEventListener('mouseleave', () => { byId('tip').hidden = true; });
    this.canvas.addEventListener('click', (event) => {
      const { group, host } = this.at(event), { scene, layout } = this;
      if (!scene || !layout || group < 0) return;
      if (['b', 'p'].includes(scene.letters[host])) onBusyHost(scene.map.names[host]);
      else this.zoom(group === layout.top.group ? scene.map.groups[group].parent : group);
    });
    new ResizeObserver(() => {
      const width = byId('map-frame').clientWidth;
      if (width && width !== this.width) requestAnimationFrame(() => this.zoom(this.focus));
    }).observe(byId('map-frame'));
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => this.draw());
  }

  /** @param {Scene} scene */
  show(scene) {
    const before = this.scene?.map, focused = before?.groups[this.focus]?.name;
    this.scene = scene;
    if (scene.map === before) this.draw();
    else this.zoom(scene.map.groups.findIndex((group) => group.name === focused));
  }

  /** @param {number} group */
  zoom(group) {
    if (!this.scene) return;
    [this.focus, this.width] = [group, byId('map-frame').clientWidth || this.width || innerWidth];
    this.layout = layOut(this.scene.map, group, this.width, Math.max(innerHeight - CHROME, 400));
    const { groups, roots } = this.scene.map, trail = [];
    for (let g = group; g >= 0 && (roots.length > 1 || g !== roots[0]); g = groups[g].parent) {
      trail.unshift('›', button('button.quiet', this.zoom.bind(this, g), groups[g].name));
    }
    byId('trail').replaceChildren(button('button.quiet', () => this.zoom(-1), 'Whole fabric'), ...trail);
    byId('tip').hidden = true;
    this.draw();
  }

  draw() {
    if (!this.scene || !this.layout) return;
    paint(this.canvas, this.width, this.scene, this.layout);
    byId('figures').replaceChildren(...figures(this.scene));
    byId('legend').replaceChildren(...legend(this.scene));
  }

  /** @param {MouseEvent} event */
  at(event) {
    return this.scene && this.layout ? locate(this.scene.map, this.layout, event.offsetX, event.offsetY) : { group: -1, host: -1 };
  }

  /** @param {MouseEvent} event */
  point(event) {
    const { group, host } = this.at(event), tip = byId('tip');
    tip.hidden = group < 0;
    if (!this.scene || group < 0) return;
    tip.replaceChildren(...(host >= 0 ? hostTip(this.scene, host, group) : groupTip(this.scene, group)));
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 16, innerWidth - tip.offsetWidth - 8))}px`;
    tip.style.top = `${event.clientY + (event.clientY > innerHeight / 2 ? -tip.offsetHeight - 12 : 18)}px`;
  }
}

/** @param {Scene} scene */
function figures({ map, letters }) {
  const figure = (/** @type {number} */ value, /** @type {string} */ text) => el('span', el('b', count(value)), ` ${text}`);
  const states = [...STATES].map(([letter, text]) => ({ text, hosts: letters.split(letter).length - 1 }));
  return [
    figure(map.switches, map.switches === 1 ? 'switch' : 'switches'), figure(map.names.length, map.unnamed ? 'unnamed adapters' : 'nodes'),
    ...states.filter(({ hosts }) => hosts).map(({ hosts, text }) => figure(hosts, text)),
  ];
}

/** @param {Scene} scene */
function legend({ map, letters, loads, marks }) {
  const order = [...GENERATIONS.keys()];
  const speeds = [...new Set([...map.speeds, ...map.groups.filter((g) => g.parent >= 0).map((g) => g.speed)])];
  return [
    speeds.sort((a, b) => order.indexOf(a) - order.indexOf(b)).map((speed) => key('solid', speed || 'unknown rate', speedColour(speed))),
    letters ? [key('free', 'free'), key('part', 'partly used'), key('solid', 'busy'), key('struck', 'unavailable')] : [],
    loads ? ['Uplink, modelled:', ...LOADS.map(([, colour, text]) => key('wire', text, colour))] : [],
    map.degraded.length ? [key('sick', 'degraded cable')] : [],
    marks?.shadow.size ? [key('dashed', "sfabric's choice")] : [],
    [letters ? 'Click a switch to zoom, a node for its job' : 'Click a switch to zoom'],
  ].filter((keys) => keys.length).map((keys) => el('span', ...keys));
}

/** @param {Cable[]} cables */
const cableLines = (cables) => cables.slice(0, 4).map((c) => el('p.bad', `${c.from} to ${c.to} runs at ${c.rate}, not ${c.expected}`));

/** @param {Scene} scene @param {number} host @param {number} leaf */
const hostTip = ({ map, letters }, host, leaf) => [
  el('b', map.names[host]),
  facts([['State', STATES.get(letters[host])], ['Cables', `${map.speeds[host]} ${count(map.gbps[host])} Gb/s`], ['Leaf', map.groups[leaf].name]]),
  ...cableLines(map.degraded.filter((cable) => cable.host === host)),
];

/** @param {Scene} scene @param {number} index */
function groupTip({ map, loads }, index) {
  const group = map.groups[index], above = group.parent >= 0;
  return [
    el('b', group.name),
    facts([
      ['Holds', `${plural(group.end - group.first, 'node')} under ${plural(group.switches, 'switch', 'switches')}`],
      ['Uplinks', above ? `${count(group.uplink_gbps)} Gb/s` : ''],
      ['Load', above && loads ? `${percent(loads.get(group.name) ?? 0)}, modelled` : ''],
    ]),
    ...cableLines(map.degraded.filter((cable) => cable.group === index)),
  ];
}
