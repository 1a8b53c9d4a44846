// @ts-check
// The Clusters tab: what each cluster publishes.
import { get } from './api.js';
import { byId, count, el, facts, meter, muted, notice, plural } from './dom.js';
import { Feed } from './feed.js';

const PILLS = new Map([['up', 'done'], ['stale', 'pending'], ['unreachable', 'failed']]);

export function startClusters() {
  new Feed({ name: 'clusters', source: 'A cluster, or slurmdbd,', seconds: 15, load: (signal) => get('clusters', {}, signal), show });
}

/** @param {Replies['clusters']} reply */
function show({ clusters, note }) {
  const alone = el('div.tile.empty', muted('No other cluster is known. Clusters on the same slurmdbd appear here once they run sfabric serve; name others under [dispatch.clusters] in fabric.toml.'));
  byId('clusters').replaceChildren(...clusters.map(tile), clusters.length === 1 ? alone : '');
  return note;
}

/** @param {Cluster} cluster */
const tile = (cluster) => el('div.tile',
  el('div.bar', el('h3', cluster.name, cluster.local ? ' (this one)' : ''), el(`span.pill.${PILLS.get(cluster.state)}`, cluster.state)),
  cluster.why ? notice(cluster.why) : '', cluster.capacity ? capacity(cluster.capacity) : '');

/** @param {Capacity} published */
function capacity({ groups, totals, queued_cpus: queued, bandwidth, software, links }) {
  /** @param {string} resource */
  function used(resource, unit = 1) {
    const { amount, used, held } = totals[resource];
    const text = `${count(used / unit)} of ${count(amount / unit)}${held ? `, and ${count(held / unit)} held` : ''}`;
    return amount ? el('span.gauge', meter(['got', used / amount], ['pending', held / amount]), text) : '';
  }
  const rates = (bandwidth ?? []).filter((rate, i, all) => Math.round(rate.gbps) !== Math.round(all[i + 1]?.gbps));
  return facts([
    ['Usable nodes', count((groups ?? []).reduce((sum, group) => sum + group.nodes, 0))],
    ['CPUs in use', used('cpus')], ['Memory, GB', used('memory_mb', 1024)], ['GPUs in use', used('gpus')], ['Queued CPUs', count(queued)],
    ['Level 1 now', rates.map((rate) => `${count(rate.gbps)} Gb/s on up to ${plural(rate.nodes, 'node')}`).join('\n')],
    ['Software', Object.entries(software ?? {}).map(([name, versions]) => `${name} ${versions.join('/')}`).join(', ')],
    ['Links', Object.entries(links).map(([to, link]) => `${to}: ${Number(link.gbps.toPrecision(3))} Gb/s, ${link.latency_ms.toFixed(1)} ms, ${link.source}`).join('\n')],
  ]);
}
