// @ts-check
// The Bandwidth tab: a chart for each level, and shadow mode's comparison.
import { get } from './api.js';
import { byId, count, el, field, meter, muted, plural, table, when } from './dom.js';
import { Feed } from './feed.js';

export function startBandwidth() {
  const hours = field('hours');
  const { refresh } = new Feed({
    name: 'history', source: 'The history, or sfabric serve,', seconds: 15, show,
    load: (signal) => get('history', { hours: hours.value }, signal),
  });
  hours.addEventListener('change', refresh);
}

/** @param {Sums} sums */
function show(sums) {
  const top = roundUp(Math.max(...sums.steps.flatMap((step) => [step.gbps, step.asked_gbps, step.given_gbps])));
  byId('levels').replaceChildren(...sums.levels.map((level) => tile(sums, level, top)));
  byId('shadow-card').hidden = false;
  byId('shadow').replaceChildren(...shadow(sums));
  return sums.levels.length ? '' : 'the plugin placed no job of several nodes in this time; submit one, choose a longer time, or see sfabric check';
}

/** @param {number} gbps */
function roundUp(gbps) {
  const unit = 10 ** Math.floor(Math.log10(gbps)) / 2;
  return Math.ceil(gbps / unit - 1e-9) * unit;
}

/**
 * What some jobs got. If they asked for a rate, both means are over the same jobs.
 * @typedef {{jobs: number, got: number, asked: number, short: number}} Rates
 */

/** @param {Totals} totals @returns {Rates} */
const ofAll = (totals) => ({ jobs: totals.jobs, got: totals.gbps, asked: 0, short: 0 });

/** @param {Totals} totals @returns {Rates} */
const ofAsking = (totals) => ({ jobs: totals.asking_jobs, got: totals.given_gbps, asked: totals.asked_gbps, short: totals.short });

/** @param {Sums} sums @param {Totals} level @param {number} top Gb/s at the top of every chart */
function tile(sums, level, top) {
  return el('div.tile', el('h3', `Level ${level.level}`),
    level.asking_jobs < level.jobs ? chart(sums, level, ofAll, top) : '',
    level.asking_jobs ? chart(sums, level, ofAsking, top) : '');
}

/** @param {Sums} sums @param {Totals} level @param {(totals: Totals) => Rates} select @param {number} top */
function chart(sums, level, select, top) {
  const { jobs, got, asked, short } = select(level);
  const steps = sums.steps.filter((step) => step.level === level.level && select(step).jobs);
  return el('div.rates',
    el('div', el('b.big', count(got)), ' Gb/s got', asked ? `, ${count(asked)} asked for` : ''),
    el('div.muted', asked ? `${plural(jobs, 'job')} that asked for a rate` : `${plural(jobs, 'job')} in all`,
      short ? el('span.bad', `; ${count(short)} fell short`) : ''),
    el('div.chart',
      el('div.ticks', ...[top, top / 2, 0].map((tick) => el('span', count(tick)))),
      el('div.plot', ...steps.map((step) => column(sums, step.from, select(step), top))),
      el('div.times', el('span', when(sums.since)), el('span', 'now'))));
}

/** @param {Sums} sums @param {string} from the step's start @param {Rates} rates @param {number} top */
function column(sums, from, { jobs, got, asked, short }, top) {
  const index = (Date.parse(from) - Date.parse(sums.since)) / 1000 / sums.step_s;
  const bar = el(short ? 'i.short' : 'i.got'), line = el('i.asked'), both = el('div', bar, asked ? line : '');
  bar.style.height = `${100 * got / top}%`;
  line.style.bottom = `${100 * asked / top}%`;
  Object.assign(both.style, { left: `${100 * index / sums.step_count}%`, width: `${100 / sums.step_count}%` });
  both.title = `${when(from)}: ${plural(jobs, 'job')} got ${count(got)} Gb/s` +
    (asked ? ` and asked for ${count(asked)}; ${count(short)} fell short` : '');
  return both;
}

/** @param {Sums} sums */
function shadow(sums) {
  if (!sums.shadow) {
    return [muted(sums.no_shadow || 'No job ran in shadow mode in this time. With mode = "shadow" in fabric.toml, cons_tres places the jobs and sfabric works out what it would have gained.')];
  }
  const levels = sums.levels.filter((level) => level.shadow_jobs);
  const top = Math.max(...levels.flatMap((level) => [level.stock_gbps, level.shadow_gbps]));
  const rate = (/** @type {string} */ kind, /** @type {number} */ gbps) => el('span.gauge', meter([kind, gbps / top]), `${count(gbps)} Gb/s`);
  const rates = table(['Level', 'Jobs', 'cons_tres gave', 'sfabric would give', 'Gain'], levels.map((level) => [
    String(level.level), count(level.shadow_jobs), rate('stock', level.stock_gbps), rate('got', level.shadow_gbps),
    el('b', `${(level.shadow_gbps / level.stock_gbps).toFixed(2)}×`),
  ]));
  return [el('p', sums.shadow.answer), rates, muted(`This is from a replay of ${plural(sums.shadow.jobs, 'job')}, with sfabric placing them all.`)];
}
