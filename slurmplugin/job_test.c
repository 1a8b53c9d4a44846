/* Go proposes, cons_tres confirms. */
#include "aside.h"
#include "jobs.h"
#include "query.h"
#include "stock.h"

#include <stdlib.h>

#define JOB_TEST_ARGS \
	job, nodes, min_nodes, max_nodes, req_nodes, mode, preemptable, preempted, RESERVED_ARGS

/* What Slurm gave, which each attempt starts from. */
typedef struct {
	bitstr_t *nodes;
	uint64_t memory; /* cons_tres overwrites the job's */
} given_t;

/* What preemption costs. */
typedef struct {
	uint32_t nodes, tier, priority;
} victims_t;

static void _narrow(bitstr_t *nodes, bitstr_t *offered, const sfabric_attempt_t *attempt)
{
	if (attempt->everything) {
		bit_copybits(nodes, offered);
		return;
	}
	bit_clear_all(nodes);
	for (uint32_t i = 0; i < attempt->node_cnt; i++)
		if (attempt->nodes[i] < bit_size(nodes))
			bit_set(nodes, attempt->nodes[i]);
	bit_and(nodes, offered);
}

static int _confirm(const sfabric_attempt_t *attempt, const given_t *given, JOB_TEST_PARAMS)
{
	int rc;

	_narrow(nodes, given->nodes, attempt);
	job->details->pn_min_memory = given->memory;
	if (preempted)
		FREE_NULL_LIST(*preempted);
	rc = stock.job_test(job, nodes, min_nodes, max_nodes, req_nodes,
			    attempt->start ? SELECT_MODE_TEST_ONLY : mode,
			    attempt->preemption == SFABRIC_NO_VICTIMS ? NULL : preemptable, preempted,
			    RESERVED_ARGS);
	if (!rc && mode == SELECT_MODE_WILL_RUN)
		job->start_time = attempt->start ? : MAX(job->start_time, attempt->not_before);
	return rc;
}

static int _count_victim(void *x, void *arg)
{
	job_record_t *victim = x;
	victims_t *victims = arg;

	victims->nodes += victim->node_cnt;
	victims->tier = MAX(victims->tier, victim->part_ptr ? victim->part_ptr->priority_tier : 0);
	victims->priority = MAX(victims->priority, victim->qos_ptr ? victim->qos_ptr->priority : 0);
	return 0;
}

static victims_t _victims(job_list_t *preempted)
{
	victims_t victims = { 0 };

	if (preempted && *preempted)
		list_for_each(*preempted, _count_victim, &victims);
	return victims;
}

/* Confirms an attempt only if it preempts no more than the plan's last one does. */
static int _confirm_no_worse(const sfabric_attempt_t *attempt, const sfabric_plan_t *plan,
			     const given_t *given, JOB_TEST_PARAMS)
{
	victims_t most, these;

	if (_confirm(&plan->attempts[plan->attempt_cnt - 1], given, JOB_TEST_ARGS))
		return SLURM_ERROR;
	most = _victims(preempted);
	if (_confirm(attempt, given, JOB_TEST_ARGS))
		return SLURM_ERROR;
	these = _victims(preempted);
	if (these.nodes > most.nodes || these.tier > most.tier || these.priority > most.priority)
		return SLURM_ERROR;
	return SLURM_SUCCESS;
}

/* Takes the first attempt that starts the job now or brings its own time; failing that, the earliest. */
static int _follow(const sfabric_plan_t *plan, JOB_TEST_PARAMS)
{
	given_t given = { bit_copy(nodes), job->details->pn_min_memory };
	const sfabric_attempt_t *attempt = NULL, *best = NULL;
	time_t earliest = 0;
	int rc = SLURM_ERROR;

	for (uint32_t i = 0; i < plan->attempt_cnt; i++) {
		attempt = &plan->attempts[i];
		if (attempt->preemption == SFABRIC_NO_WORSE_VICTIMS)
			rc = _confirm_no_worse(attempt, plan, &given, JOB_TEST_ARGS);
		else
			rc = _confirm(attempt, &given, JOB_TEST_ARGS);
		if (rc)
			continue;
		if (!best || job->start_time < earliest) {
			best = attempt;
			earliest = job->start_time;
		}
		if (mode != SELECT_MODE_WILL_RUN || attempt->start || earliest <= time(NULL))
			break;
	}
	if (best && best != attempt)
		rc = _confirm(best, &given, JOB_TEST_ARGS);
	FREE_NULL_BITMAP(given.nodes);
	return rc;
}

extern int select_p_job_test(JOB_TEST_PARAMS)
{
	const library_t *library = synced_library();
	sfabric_query_t query = {
		.min_nodes = min_nodes,
		.want_nodes = req_nodes,
		.max_nodes = max_nodes,
	};
	sfabric_plan_t plan = { 0 };
	bool planned;
	int rc;

	/* A job that grows another, or a reservation's stand-in job, is not placed. */
	if (!library || !job->details || !job->part_ptr || !job->job_id ||
	    job->details->expanding_jobid || !*stock.node_usage)
		return stock.job_test(JOB_TEST_ARGS);

	if (mode != SELECT_MODE_TEST_ONLY)
		survey_if_due(job->bit_flags & BACKFILL_TEST);
	describe_query(&query, job, nodes, mode, preemptable, reserved);
	planned = library->plan(&query, &plan);
	xfree(query.offers);
	rc = planned ? _follow(&plan, JOB_TEST_ARGS) : stock.job_test(JOB_TEST_ARGS);
	free(plan.attempts);

	if (query.question == SFABRIC_RUN_NOW || query.question == SFABRIC_RESERVE) {
		comment_job(job, plan.comment);
		if (plan.step_aside != SFABRIC_NOBODY && (rc || job->start_time > query.job.now))
			step_aside(job, plan.step_aside, plan.comment);
	}
	return rc;
}
