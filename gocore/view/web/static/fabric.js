// @ts-check
// The Fabric tab: keeps the map's data fresh, and marks a job or a cable on it.
import { feed, get } from './api.js';
import { button, byId, el, more, notice } from './dom.js';
import { startJobs } from './jobs.js';
import { MapView } from './map.js';

/** @typedef {import('./paint.js').Marks} Marks */

const MOST_CABLES = 200;

/** @param {About} about */
export function startFabric(about) {
  const view = new MapView((node) => chooseJobOn(node));
  /** @type {FabricMap | undefined} */
  let map;
  /** @type {Map<string, number> | null} */
  let loads = null;
  /** @type {(map: FabricMap) => Marks | null} */
  let mark = () => null;
  let states = { version: '', letters: '' };

  function draw() {
    if (map) view.show({ map, loads, letters: states.version === map.version ? states.letters : '', marks: mark(map) });
  }

  /** @param {Cable} cable */
  function showCable(cable) {
    const chosen = map;
    mark = (now) => (now === chosen ? { ...cable, hosts: new Set(), shadow: new Set(), label: `${cable.rate}, not ${cable.expected}` } : null);
    view.zoom(-1);
    draw();
  }

  const refreshStates = feed('states', 5, async () => (map && !about.foreign ? get('states') : states), (fresh) => {
    states = fresh;
    draw();
  });
  feed('map', 5, () => get('fabric', { have: map?.version ?? '' }), (survey) => {
    loads = survey.uplinks && new Map(Object.entries(survey.uplinks));
    if (survey.note) byId('map-problem').append(notice(survey.note));
    if (survey.map) {
      map = survey.map;
      listCables(map.degraded, showCable);
      refreshStates();
    }
    draw();
  });
  const chooseJobOn = startJobs((job) => {
    mark = (now) => job && marksOf(now, job);
    draw();
  });
}

/** @param {FabricMap} map @param {Explanation} job @returns {Marks} */
function marksOf(map, job) {
  /** @param {string[] | null} names */
  function indexes(names) {
    const wanted = new Set(names);
    return new Set([...map.names.keys()].filter((host) => wanted.has(map.names[host])));
  }
  const [, part, name] = /^(cable|uplink) of (.*)$/s.exec(job.bottleneck) ?? [];
  return {
    hosts: indexes(job.hosts), shadow: indexes(job.shadow_hosts), label: `bottleneck of job ${job.job}`,
    host: part === 'cable' ? map.names.indexOf(name) : -1,
    group: part === 'uplink' ? map.groups.findIndex((group) => group.name === name) : -1,
  };
}

/** @param {Cable[]} cables @param {(cable: Cable) => void} choose */
function listCables(cables, choose) {
  const rows = cables.slice(0, MOST_CABLES).map((cable) => button('button.row', () => choose(cable),
    el('span.grow', `${cable.from} to ${cable.to}`), el('span.bad', cable.rate), el('span.muted', `not ${cable.expected}`)));
  byId('cables-card').hidden = cables.length === 0;
  byId('cables').replaceChildren(...rows, more({ rows, total: cables.length }));
}
