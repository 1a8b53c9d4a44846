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
  const top = roundUp(Math.max(...sums.steps.flatMap((step) => [step.gbps, step.asked_gbps])));
  byId('levels').replaceChildren(...sums.levels.map((level) => tile(sums, level, top)));
  byId('shadow-card').hidden = false;
  byId('shadow').replaceChildren(shadow(sums.levels.filter((level) => level.shadow_jobs)));
  return sums.levels.length ? '' : 'the plugin placed no job of several nodes in this time; submit one, choose a longer time, or see sfabric check';
}

/** @param {number} gbps */
function roundUp(gbps) {
  const unit = 10 ** Math.floor(Math.log10(gbps)) / 2;
  return Math.ceil(gbps / unit - 1e-9) * unit;
}

/** @param {Sums} sums @param {Totals} level @param {number} top Gb/s at the top of every chart */
function tile(sums, level, top) {
  const asked = level.asked_gbps ? `${count(level.asked_gbps)} asked for` : 'no rate asked for';
  return el('div.tile',
    el('div.bar', el('h3', `Level ${level.level}`), el('span.muted', plural(level.jobs, 'job'))),
    el('div', el('b.big', count(level.gbps)), ' Gb/s got'),
    el('div.muted', asked, level.short ? el('span.bad', `; ${count(level.short)} fell short`) : ''),
    el('div.chart',
      el('div.ticks', ...[top, top / 2, 0].map((tick) => el('span', count(tick)))),
      el('div.plot', ...sums.steps.filter((step) => step.level === level.level).map((step) => column(sums, step, top))),
      el('div.times', el('span', when(sums.since)), el('span', 'now'))));
}

/** @param {Sums} sums @param {Totals} step @param {number} top */
function column(sums, step, top) {
  const index = (Date.parse(step.from) - Date.parse(sums.since)) / 1000 / sums.step_s;
  const got = el(step.short ? 'i.short' : 'i.got'), asked = el('i.asked'), both = el('div', got, step.asked_gbps ? asked : '');
  got.style.height = `${100 * step.gbps / top}%`;
  asked.style.bottom = `${100 * step.asked_gbps / top}%`;
  Object.assign(both.style, { left: `${100 * index / sums.step_count}%`, width: `${100 / sums.step_count}%` });
  both.title = `${when(step.from)}: ${plural(step.jobs, 'job')} got ${count(step.gbps)} Gb/s` +
    (step.asked_gbps ? ` and asked for ${count(step.asked_gbps)}; ${count(step.short)} fell short` : '');
  return both;
}

/** @param {Totals[]} levels */
function shadow(levels) {
  if (!levels.length) {
    return muted('No job ran in shadow mode in this time. With mode = "shadow" in fabric.toml, cons_tres places the jobs and sfabric records what it would have given them.');
  }
  const top = Math.max(...levels.flatMap((level) => [level.stock_gbps, level.shadow_gbps]));
  const rate = (/** @type {string} */ kind, /** @type {number} */ gbps) => el('span.gauge', meter([kind, gbps / top]), `${count(gbps)} Gb/s`);
  return table(['Level', 'Jobs', 'cons_tres gave', 'sfabric would give', 'Gain'], levels.map((level) => [
    String(level.level), count(level.shadow_jobs), rate('stock', level.stock_gbps), rate('got', level.shadow_gbps),
    el('b', `${(level.shadow_gbps / level.stock_gbps).toFixed(2)}×`),
  ]));
}
