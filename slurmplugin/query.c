#include "jobs.h"
#include "offer.h"
#include "query.h"

static sfabric_question_t _question(job_record_t *job, uint16_t mode)
{
	if (mode == SELECT_MODE_RUN_NOW)
		return SFABRIC_RUN_NOW;
	if (mode == SELECT_MODE_TEST_ONLY)
		return SFABRIC_EVER;
	return job->bit_flags & BACKFILL_TEST ? SFABRIC_RESERVE : SFABRIC_WHEN;
}

static uint32_t _flags(job_record_t *job, job_list_t preemptable, reserved_t *reserved)
{
	job_details_t *details = job->details;
	const char *features = details->features_use ? : "";
	uint32_t flags = 0;

	if (!job->batch_flag)
		flags |= SFABRIC_INTERACTIVE;
	if (job->het_job_id)
		flags |= SFABRIC_HETEROGENEOUS;
	if (details->contiguous || job->req_switch || (job->bit_flags & SPREAD_JOB) ||
	    (details->task_dist & SLURM_DIST_STATE_BASE) == SLURM_DIST_ARBITRARY ||
	    wants_newer_layout(details) || lays_out_blocks(job->part_ptr))
		flags |= SFABRIC_OWN_LAYOUT;
	if ((slurm_conf.select_type_param & CR_LLN) || (job->part_ptr->flags & PART_FLAG_LLN))
		flags |= SFABRIC_LEAST_LOADED;
	if (takes_whole_nodes(job))
		flags |= SFABRIC_WHOLE_NODES;
	if (preemptable && list_count(preemptable))
		flags |= SFABRIC_CAN_PREEMPT;
	if (oversubscribes(job) || job->license_list || reserves_cores(reserved))
		flags |= SFABRIC_INTRICATE;
	if (strchr(features, '*') || (strchr(features, '[') && strchr(features, '&')))
		flags |= SFABRIC_IN_PIECES;
	else if (strchr(features, '[') || xstrchr(job->partition, ','))
		flags |= SFABRIC_ALTERNATIVES;
	if (job->resv_ptr)
		flags |= SFABRIC_IN_RESERVATION;
	return flags;
}

/*
 * Adds the nodes of the job's other partitions that could take it, unless they rank lower.
 * They are found by name, since Slurm may hold the lock of job->part_ptr_list.
 */
static void _add_partitions(job_record_t *job, bitstr_t *reach)
{
	char *names = xstrdup(job->partition), *rest = NULL;

	for (char *name = strtok_r(names, ",", &rest); name; name = strtok_r(NULL, ",", &rest)) {
		part_record_t *part = find_part_record(name);

		if (part && part->node_bitmap && (part->state_up & PARTITION_SCHED) &&
		    part->priority_tier >= job->part_ptr->priority_tier &&
		    part->max_nodes >= job->details->min_nodes &&
		    (job->time_limit == NO_VAL || part->max_time >= job->time_limit))
			bit_or(reach, part->node_bitmap);
	}
	xfree(names);
}

/* All nodes that the job may ever have. Slurm offers one partition and one feature at a time. */
static bitstr_t *_reach(job_record_t *job, bitstr_t *offered)
{
	job_details_t *details = job->details;
	job_list_t in_use = details->feature_list_use;
	bitstr_t *reach = bit_copy(job->part_ptr->node_bitmap ? : offered);

	if (xstrchr(job->partition, ','))
		_add_partitions(job, reach);
	if (job->resv_ptr && job->resv_ptr->node_bitmap)
		bit_and(reach, job->resv_ptr->node_bitmap);
	/* Backfill borrows the bitmap for what it has reserved, but not the list. */
	if (details->exc_nodes && details->exc_node_bitmap)
		bit_and_not(reach, details->exc_node_bitmap);
	if (details->features_use || details->pn_min_tmp_disk) {
		details->feature_list_use = details->features_use == details->prefer ?
					    details->prefer_list : details->feature_list;
		(void) job_req_node_filter(job, reach, true);
		details->feature_list_use = in_use;
	}
	bit_or(reach, offered);
	return reach;
}

static time_t _earlier(time_t a, time_t b)
{
	return a && a < b ? a : b;
}

/* When it must start to end before its deadline, its reservation's end, or maintenance. */
static time_t _latest_start(job_record_t *job, time_t now)
{
	time_t limit = 60 * (time_t) limit_minutes(job), end = 0;
	slurmctld_resv_t *resv;
	iterator_t reservations;

	if (job->deadline && job->deadline != NO_VAL)
		end = job->deadline;
	if (job->resv_ptr)
		end = _earlier(end, job->resv_ptr->end_time);
	if (resv_list) {
		reservations = list_iterator_create(resv_list);
		while ((resv = list_next(reservations)))
			if (resv != job->resv_ptr && resv->start_time >= now + limit && resv->node_bitmap &&
			    job->part_ptr->node_bitmap &&
			    2 * bit_overlap(resv->node_bitmap, job->part_ptr->node_bitmap) >=
			    bit_set_count(job->part_ptr->node_bitmap))
				end = _earlier(end, resv->start_time);
		list_iterator_destroy(reservations);
	}
	return end ? MAX(end - limit, 1) : 0;
}

extern void describe_query(sfabric_query_t *query, job_record_t *job, bitstr_t *offered,
			   uint16_t mode, job_list_t preemptable, reserved_t *reserved)
{
	bitstr_t *reach = offered;

	query->job = describe_job(job);
	query->question = _question(job, mode);
	query->flags = _flags(job, preemptable, reserved);
	query->tasks = job->array_recs ? job->array_recs->task_cnt : 1;
	if (job->array_recs && job->array_recs->max_run_tasks)
		query->tasks = MIN(query->tasks, job->array_recs->max_run_tasks);
	query->comment = job->system_comment;
	if (query->question != SFABRIC_EVER) {
		query->latest_start = _latest_start(job, query->job.now);
		/* Nothing is gained by looking further for a job that starts at once or not at all. */
		if (job->batch_flag || query->question != SFABRIC_RUN_NOW)
			reach = _reach(job, offered);
	}
	query->offers = xmalloc_nz((bit_set_count(reach) + 1) * sizeof(*query->offers));
	query->offer_cnt = list_offers(job, reach, offered, mode, reserved, query->offers);
	if (reach != offered)
		FREE_NULL_BITMAP(reach);
}
