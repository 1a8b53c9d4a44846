// @ts-check
// The Nodes tab: one resource's queue.
import { get } from './api.js';
import { afterTyping, byId, count, el, field, meter, more, muted, percent, table } from './dom.js';
import { Feed } from './feed.js';

const RESOURCES = ['cpu', 'memory', 'io', 'disk', 'net'];

/** @param {About} about */
export function startNodes(about) {
  const [by, profile, filter] = ['by', 'profile', 'node-filter'].map(field);
  profile.append(...about.profiles.map((name) => el('option', name)));
  const { refresh } = new Feed({
    name: 'nodes', source: 'sfabric serve', seconds: 10, show,
    load: (signal) => get('nodes', { by: by.value, profile: profile.value, filter: filter.value }, signal),
  });
  by.addEventListener('change', refresh);
  profile.addEventListener('change', refresh);
  afterTyping(filter, refresh);
  byId('queue-form').addEventListener('submit', (event) => event.preventDefault());
}

/** @param {Queue} queue */
function show({ nodes, counts, thresholds }) {
  const limits = Object.entries(thresholds).map(([resource, limit]) => `${resource} ${percent(limit)}`).join(', ');
  byId('nodes').replaceChildren(
    muted(`${count(counts.queued)} in the queue, least used and strongest first; ${count(counts.held)} held; ${count(counts.silent)} silent. Thresholds: ${limits || 'none'}.`),
    ...section('Held', nodes.held, thresholds), ...section('Silent', nodes.silent, thresholds), ...section('In the queue', nodes.queued, thresholds));
  return counts.queued || counts.held ? '' : 'no agent is reporting; on each node, run: systemctl enable --now sfabric-agent';
}

/** @param {string} title @param {Rows<QueueNode>} nodes @param {Record<string, number>} thresholds */
function section(title, nodes, thresholds) {
  const rows = nodes.rows.map((node) => [
    String(node.rank ?? '–'), Object.assign(el('b', node.name), { title: node.kind ?? '' }), state(node),
    ...RESOURCES.map((resource) => use(node.load[resource], thresholds[resource])), strength(node),
  ]);
  return rows.length ? [el('h3', title), el('div.scroll', table(['Rank', 'Node', 'State', ...RESOURCES, 'Strength'], rows)), more(nodes)] : [];
}

/** @param {number | null} share @param {number} [limit] */
const use = (share, limit = 1) => (share === null ? '?' : el('span.gauge', meter([share > limit ? 'failed' : 'got', share]), percent(share)));

/** @param {QueueNode} node */
const strength = (node) => Object.assign(el('span', node.strength?.toFixed(2) ?? '?'),
  { title: Object.entries(node.scores).map(([part, score]) => `${part} ${score?.toFixed(2) ?? '?'}`).join(', ') });

/** @param {QueueNode} node */
function state(node) {
  if (node.age_s === null) return el('span.pill', 'no agent has reported');
  if (!node.alive) return el('span.pill.failed', `no heartbeat for ${count(node.age_s)} s`);
  return node.held ? el('span.pill.pending', `held: ${node.held.join(', ')}`) : el('span.pill.done', 'ok');
}
