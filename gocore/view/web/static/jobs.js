// @ts-check
// The list of jobs, the list of those that sfabric holds back, and the explanation of the chosen one.
import { get } from './api.js';
import { afterTyping, button, byId, count, duration, el, facts, field, key, meter, more, muted, notice, plural, when } from './dom.js';
import { Feed } from './feed.js';

const TERMS = Object.entries({
  slowdown: 'its own slowdown', locality: 'switches spanned', harm: 'harm to others',
  scarcity: 'scarce fast nodes', fragmentation: 'broken-up leaves', hosts: 'busy or weak nodes',
});

/**
 * @param {(job: Explanation | null) => void} onChoice
 * @returns {(node: string) => void} chooses the widest job on a node
 */
export function startJobs(onChoice) {
  const filter = field('job-filter');
  let chosen = '';

  const card = new Feed({
    name: 'job', source: 'slurmctld', seconds: 10,
    load: (signal) => get('job', { id: chosen }, signal),
    show(job) {
      byId('job-title').textContent = `Job ${job.label}`;
      byId('job').replaceChildren(...explain(job));
      onChoice(job);
      return job.unknown;
    },
  });

  function markRow() {
    for (const row of ['jobs', 'waiting'].flatMap((id) => [...byId(id).querySelectorAll('button')])) row.ariaPressed = String(row.value === chosen);
  }

  /** @param {string} id "" for none @param {string} label as squeue prints it */
  function choose(id, label = id) {
    chosen = id;
    byId('job-card').hidden = !id;
    byId('job-title').textContent = `Job ${label}`;
    byId('job').replaceChildren();
    markRow();
    onChoice(null);
    card.restart();
    byId('job-card').scrollIntoView({ block: 'nearest' });
  }

  const list = new Feed({
    name: 'jobs', source: 'slurmctld', seconds: 10,
    load: (signal) => get('jobs', { filter: filter.value }, signal),
    show(jobs) {
      const none = muted('No job to list. Type the id of one that has ended, and press Enter.');
      byId('jobs').replaceChildren(...jobs.rows.map((job) => jobRow(job, choose)), jobs.total ? more(jobs) : none);
      markRow();
    },
  });
  const waiting = new Feed({
    name: 'waiting', source: 'slurmctld', seconds: 15,
    load: (signal) => get('waiting', { filter: filter.value }, signal),
    show(jobs) {
      const none = muted('None of the jobs above.');
      byId('waiting-title').textContent = `Held back by sfabric (${count(jobs.total)})`;
      byId('waiting').replaceChildren(...jobs.rows.map((job) => waitingRow(job, choose)), jobs.total ? more(jobs) : none);
      markRow();
    },
  });
  afterTyping(filter, list.refresh);
  afterTyping(filter, waiting.refresh);
  byId('job-close').addEventListener('click', () => choose(''));
  byId('job-form').addEventListener('submit', (event) => {
    event.preventDefault();
    if (/^\d+(_\d+)?$/.test(filter.value.trim())) choose(filter.value.trim());
  });
  return (node) => get('jobs', { node }).then(({ rows }) => choose(rows[0]?.id ?? '', rows[0]?.label), () => choose('')); // the list shows any problem
}

/** @param {Job} job @param {(id: string, label: string) => void} choose */
function jobRow(job, choose) {
  const atWork = ['RUNNING', 'CONFIGURING'].includes(job.state);
  const row = button('button.row', () => choose(job.id, job.label),
    el('b', job.label), el('span.grow', job.name), el('span.muted', [job.user, job.qos].filter(Boolean).join(' · ')),
    atWork ? el('span.pill', plural(job.nodes, 'node')) : el('span.pill.pending', job.state.toLowerCase()));
  return Object.assign(row, { value: job.id, title: `${job.name}, ${job.state.toLowerCase()}` });
}

/** @param {WaitingJob} job @param {(id: string, label: string) => void} choose */
function waitingRow(job, choose) {
  const row = button('button.row', () => choose(job.id, job.label),
    el('span.bar', el('b', job.label), el('span.grow', job.name), el('span.muted', job.user)),
    el('span', job.waits), el('span.muted', job.until ? `until ${when(job.until)} at most` : 'with no time limit'));
  return Object.assign(row, { value: job.id });
}

/** @param {Explanation} job */
function explain(job) {
  const { placement } = job, shadow = placement?.shadow;
  return [
    el('p.lead', job.summary || (job.state === 'PENDING' ? 'sfabric does not hold it back' : '')),
    facts([
      ['Name', job.name], ['User', job.user],
      ['State', job.unknown ? 'unknown' : (job.state ?? 'ended').toLowerCase()], ["Slurm's reason", job.reason],
      ['Planned start', job.planned_start && when(job.planned_start)], ['Started', placement && when(placement.started)],
      ['Waited', placement?.waited_s ? `${duration(placement.waited_s)} longer than under Slurm alone` : ''],
      ['Nodes', job.node_list], ['Traffic', placement?.traffic], ['Assumed', job.assumed],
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
