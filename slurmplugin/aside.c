/*
 * Slurm's main scheduler stops at the first job that cannot start, and backfill
 * tests only so many. The one way past a job is a begin time in the future, so that
 * is what a job gets. It is short, since a restart of slurmctld forgets this list.
 */
#include "aside.h"
#include "jobs.h"

#define ASIDE_SECONDS 60
/* Each sweep goes through all jobs, so there are only so many in a second. */
#define MAX_SWEEPS 16

typedef struct {
	uint32_t job_id;
	time_t own_begin, given_begin;
} aside_t;

static aside_t *asides;
static int aside_cnt, aside_size;

static void _set_aside(job_record_t *job, const char *comment, time_t now)
{
	if (aside_cnt == aside_size) {
		aside_size = 2 * aside_size + 64;
		xrecalloc(asides, aside_size, sizeof(*asides));
	}
	asides[aside_cnt++] = (aside_t) { job->job_id, job->details->begin_time, now + ASIDE_SECONDS };
	job->details->begin_time = now + ASIDE_SECONDS;
	comment_job(job, comment);
}

static bool _is_later_and_alike(job_record_t *other, job_record_t *job, bool same_name, time_t now)
{
	if (!IS_JOB_PENDING(other) || other->user_id != job->user_id || !other->priority ||
	    !other->batch_flag || other->het_job_id || other->deadline || !other->details ||
	    !other->details->begin_time || other->details->begin_time > now)
		return false;
	if (other->priority > job->priority ||
	    (other->priority == job->priority && other->job_id <= job->job_id))
		return false;
	/* One that became eligible earlier may be at the end of its wait for a floor. */
	if (!same_name && eligible_time(other) < eligible_time(job))
		return false;
	return other->qos_id == job->qos_id && other->resv_id == job->resv_id &&
	       other->details->min_nodes == job->details->min_nodes &&
	       !xstrcmp(other->account, job->account) &&
	       !xstrcmp(other->details->features, job->details->features) &&
	       !xstrcmp(other->details->req_nodes, job->details->req_nodes) &&
	       !xstrcmp(other->partition, job->partition) && !xstrcmp(other->network, job->network) &&
	       (!same_name || !xstrcmp(other->name, job->name));
}

static void _sweep(job_record_t *job, bool same_name, const char *comment, time_t now)
{
	static time_t second;
	static int sweeps;
	iterator_t jobs;
	job_record_t *other;

	sweeps = now == second ? sweeps + 1 : 1;
	second = now;
	if (sweeps > MAX_SWEEPS)
		return;
	jobs = list_iterator_create(job_list);
	while ((other = list_next(jobs)))
		if (_is_later_and_alike(other, job, same_name, now))
			_set_aside(other, comment, now);
	list_iterator_destroy(jobs);
}

extern void step_aside(job_record_t *job, sfabric_step_aside_t who, const char *comment)
{
	time_t now = time(NULL);
	int before = aside_cnt;

	_sweep(job, who == SFABRIC_WHOLE_FAMILY, comment, now);
	if (who == SFABRIC_WHOLE_FAMILY && job->batch_flag && !job->het_job_id && !job->deadline &&
	    job->details->begin_time <= now)
		_set_aside(job, comment, now);
	if (aside_cnt > before)
		queue_job_scheduler(); /* this pass has given up on the partition */
}

static void _recall_until(time_t until)
{
	int kept = 0;

	for (int i = 0; i < aside_cnt; i++) {
		job_record_t *job;

		if (asides[i].given_begin > until)
			asides[kept++] = asides[i];
		else if ((job = find_job_record(asides[i].job_id)) && job->details &&
			 job->details->begin_time == asides[i].given_begin) /* or its owner has set it since */
			job->details->begin_time = asides[i].own_begin;
	}
	aside_cnt = kept;
}

extern void recall_all(void)
{
	if (aside_cnt)
		queue_job_scheduler();
	_recall_until(INFINITE);
}

extern void recall_due(void)
{
	_recall_until(time(NULL));
}
