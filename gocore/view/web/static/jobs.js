// @ts-check
// The list of jobs, and the explanation of the chosen one.
import { afterTyping, feed, get } from './api.js';
import { button, byId, count, el, facts, field, key, meter, more, muted, notice, plural, when } from './dom.js';

const TERMS = Object.entries({
  slowdown: 'its own slowdown', harm: 'harm to others', scarcity: 'scarce fast nodes', fragmentation: 'broken-up leaves', hosts: 'busy or weak nodes',
});

/**
 * @param {(job: Explanation | null) => void} onChoice
 * @returns {(node: string) => void} chooses the widest job on a node
 */
export function startJobs(onChoice) {
  const filter = field('job-filter');
  let chosen = '', choices = 0;

  const refreshJob = feed('job', 10, async () => ({ choices, job: await get('job', { id: chosen }) }), ({ job }) => {
    byId('job').replaceChildren(...explain(job));
    onChoice(job);
  });

  function markRow() {
    for (const row of byId('jobs').querySelectorAll('button')) row.ariaPressed = String(row.value === chosen);
  }

  /** @param {string} id "" for none */
  function choose(id) {
    [chosen, choices] = [id, choices + 1]; // the count makes the same job new to the feed
    byId('job-card').hidden = !id;
    byId('job-title').textContent = `Job ${id}`;
    byId('job').replaceChildren();
    markRow();
    onChoice(null);
    refreshJob();
  }

  afterTyping(filter, feed('jobs', 10, () => get('jobs', { filter: filter.value }), (jobs) => {
    const none = muted('No job to list. Type the id of one that has ended, and press Enter.');
    byId('jobs').replaceChildren(...jobs.rows.map((job) => jobRow(job, choose)), jobs.total ? more(jobs) : none);
    markRow();
  }));
  byId('job-close').addEventListener('click', () => choose(''));
  byId('job-form').addEventListener('submit', (event) => {
    event.preventDefault();
    if (/^\d+(_\d+)?$/.test(filter.value.trim())) choose(filter.value.trim());
  });
  return (node) => get('jobs', { node }).then(({ rows }) => choose(rows[0]?.id ?? ''), () => choose('')); // the list shows any problem
}

/** @param {Job} job @param {(id: string) => void} choose */
function jobRow(job, choose) {
  const row = button('button.row', () => choose(job.id),
    el('b', job.label), el('span.grow', job.name), el('span.muted', [job.user, job.qos].filter(Boolean).join(' · ')),
    job.state === 'PENDING' ? el('span.pill.pending', 'pending') : el('span.pill', plural(job.nodes, 'node')));
  return Object.assign(row, { value: job.id, title: `${job.name}, ${job.state.toLowerCase()}` });
}

/** @param {Explanation} job */
function explain(job) {
  const { placement } = job, shadow = placement?.shadow;
  return [
    el('p.lead', job.summary || (job.state === 'PENDING' ? 'sfabric does not hold it back' : '')),
    facts([
      ['State', (job.state ?? 'ended').toLowerCase()], ["Slurm's reason", job.reason],
      ['Planned start', job.planned_start && when(job.planned_start)], ['Started', placement && when(placement.started)],
      ['Nodes', job.node_list], ['Traffic', placement?.traffic],
      ["sfabric's choice", shadow && `${shadow.nodes}, bottleneck ${shadow.bottleneck}`],
    ]),
    job.no_placement ? notice(`No details: ${job.no_placement}`) : '',
    ...(placement?.chosen ? ranking([placement.chosen, ...placement.runners_up ?? []]) : []),
  ];
}

/** @param {Candidate[]} sets the chosen one first */
function ranking(sets) {
  const total = (/** @type {Candidate} */ set) => TERMS.reduce((sum, [term]) => sum + set.cost[term], 0);
  const scale = Math.max(...sets.map(total), 1e-9);
  return [
    el('h3', 'Sets considered, and their cost'),
    ...sets.map((set, i) => Object.assign(el('div.set',
      el('div.bar', el(i ? 'span.grow' : 'b.grow', set.where, i ? '' : ' (chosen)'),
        el('span.muted', `${plural(set.leaves, 'leaf', 'leaves')}, ${count(set.gbps)} Gb/s`), total(set).toFixed(3)),
      meter(...TERMS.map(([term]) => /** @type {[string, number]} */ ([term, set.cost[term] / scale])))), { title: `Bottleneck: ${set.bottleneck}` })),
    el('p.keys', ...TERMS.filter(([term]) => sets.some((set) => set.cost[term] > 0)).map(([term, text]) => key(term, text))),
  ];
}
