/* Go proposes, cons_tres confirms. */
#include "jobs.h"
#include "offer.h"
#include "stock.h"

/*
 * Slurm tests the parts of a heterogeneous job one by one, so fast nodes given to
 * the first might be the only ones that suit the second.
 */
static bool _has_own_layout(job_record_t *job)
{
	job_details_t *details = job->details;

	return details->contiguous || job->req_switch || job->het_job_id ||
	       (job->bit_flags & SPREAD_JOB) ||
	       (details->task_dist & SLURM_DIST_STATE_BASE) == SLURM_DIST_ARBITRARY ||
	       wants_newer_layout(details);
}

/* Returns false if cons_tres is to decide alone. The caller frees plan->bitmaps. */
static bool _plan(job_record_t *job, bitstr_t *nodes, sfabric_query_t *query, uint16_t mode,
		  reserved_t *reserved, sfabric_plan_t *plan)
{
	const library_t *library = synced_library();
	bool planned;

	/* A job that grows another, or a reservation's stand-in job, is not placed. */
	if (!library || !job->details || !job->part_ptr || !job->job_id ||
	    job->details->expanding_jobid || !*stock.node_usage)
		return false;
	query->job = describe_job(job);
	query->question = mode == SELECT_MODE_RUN_NOW  ? SFABRIC_RUN_NOW :
			  mode == SELECT_MODE_WILL_RUN ? SFABRIC_WHEN : SFABRIC_EVER;
	query->own_layout = _has_own_layout(job);
	query->backfill = job->bit_flags & BACKFILL_TEST;
	query->least_loaded = (slurm_conf.select_type_param & CR_LLN) ||
			      (job->part_ptr->flags & PART_FLAG_LLN);
	query->offers = xmalloc_nz((bit_set_count(nodes) + 1) * sizeof(*query->offers));
	query->offer_cnt = list_offers(job, nodes, mode, reserved, query->offers);
	plan->words = node_record_count / 64 + 1;
	plan->bitmaps = xmalloc_nz(SFABRIC_MAX_ATTEMPTS * plan->words * sizeof(*plan->bitmaps));
	planned = library->plan(query, plan);
	xfree(query->offers);
	return planned;
}

static void _narrow(bitstr_t *nodes, bitstr_t *offered, const sfabric_plan_t *plan, int attempt)
{
	const uint64_t *bitmap = plan->bitmaps + attempt * plan->words;
	int size = bit_size(nodes);

	if (plan->attempts[attempt].everything) {
		bit_copybits(nodes, offered);
		return;
	}
	bit_clear_all(nodes);
	for (uint32_t w = 0; w < plan->words; w++)
		for (uint64_t bits = bitmap[w]; bits; bits &= bits - 1) {
			int node = w * 64 + __builtin_ctzll(bits);

			if (node < size)
				bit_set(nodes, node);
		}
	bit_and(nodes, offered);
}

/* Tries one attempt of a plan from the state that Slurm gave. */
static int _confirm(const sfabric_plan_t *plan, int attempt, bitstr_t *offered, uint64_t memory,
		    JOB_TEST_PARAMS)
{
	int rc;

	_narrow(nodes, offered, plan, attempt);
	job->details->pn_min_memory = memory; /* cons_tres overwrites it */
	if (preempted)
		FREE_NULL_LIST(*preempted);
	rc = stock.job_test(job, nodes, min_nodes, max_nodes, req_nodes, mode,
			    plan->attempts[attempt].no_preemption ? NULL : preemptable, preempted,
			    RESERVED_ARGS);
	if (!rc && mode == SELECT_MODE_WILL_RUN)
		job->start_time = MAX(job->start_time, plan->attempts[attempt].not_before);
	return rc;
}

#define JOB_TEST_ARGS \
	job, nodes, min_nodes, max_nodes, req_nodes, mode, preemptable, preempted, RESERVED_ARGS

/* Takes the first attempt that starts the job now or, failing that, the earliest. */
static int _follow(const sfabric_plan_t *plan, JOB_TEST_PARAMS)
{
	bitstr_t *offered = bit_copy(nodes);
	uint64_t memory = job->details->pn_min_memory;
	int rc = SLURM_ERROR, best = -1, tried = -1;
	time_t earliest = 0;

	while (tried + 1 < (int) plan->attempt_cnt) {
		if ((rc = _confirm(plan, ++tried, offered, memory, JOB_TEST_ARGS)))
			continue;
		if (best < 0 || job->start_time <= earliest) {
			best = tried;
			earliest = job->start_time;
		}
		if (mode != SELECT_MODE_WILL_RUN || earliest <= time(NULL))
			break;
	}
	if (best >= 0 && best != tried)
		rc = _confirm(plan, best, offered, memory, JOB_TEST_ARGS);
	FREE_NULL_BITMAP(offered);
	return rc;
}

extern int select_p_job_test(JOB_TEST_PARAMS)
{
	sfabric_query_t query = {
		.min_nodes = min_nodes,
		.want_nodes = req_nodes,
		.max_nodes = max_nodes,
	};
	sfabric_plan_t plan = { 0 };
	int rc;

	if (_plan(job, nodes, &query, mode, reserved, &plan)) {
		if (mode != SELECT_MODE_TEST_ONLY && (plan.comment[0] || mode == SELECT_MODE_RUN_NOW))
			comment_job(job, plan.comment);
		rc = _follow(&plan, JOB_TEST_ARGS);
	} else {
		rc = stock.job_test(JOB_TEST_ARGS);
	}
	xfree(plan.bitmaps);
	return rc;
}
