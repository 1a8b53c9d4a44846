/* Keeps the library's ledger equal to Slurm's running jobs. */
#include "aside.h"
#include "jobs.h"
#include "stock.h"

#define COMMENT_MARK "sfabric: "

static const library_t *library;
static int synced_node_cnt;
static time_t surveyed;

extern const library_t *synced_library(void)
{
	return synced_node_cnt == node_record_count ? library : NULL;
}

extern uint32_t limit_minutes(job_record_t *job)
{
	if (job->time_limit != NO_VAL)
		return job->time_limit;
	return job->part_ptr ? job->part_ptr->max_time : INFINITE;
}

/* Stepping aside moves begin_time, but not accrue_time. */
extern time_t eligible_time(job_record_t *job)
{
	job_details_t *details = job->details;
	time_t begin = details->begin_time;

	if (details->accrue_time && details->accrue_time < begin)
		begin = details->accrue_time;
	return MAX(details->submit_time, begin);
}

extern sfabric_job_t describe_job(job_record_t *job)
{
	job_details_t *details = job->details;

	return (sfabric_job_t) {
		.handle = (uintptr_t) job,
		.id = job->job_id,
		.array_id = job->array_task_id == NO_VAL ? 0 : job->array_job_id,
		.array_task = job->array_task_id == NO_VAL ? 0 : job->array_task_id,
		.user = job->user_id,
		.name = job->name,
		.account = job->account,
		.partition = job->part_ptr ? job->part_ptr->name : NULL,
		.qos = job->qos_ptr ? job->qos_ptr->name : NULL,
		.network = job->network,
		.limit_minutes = limit_minutes(job) < NO_VAL ? limit_minutes(job) : 0,
		.submitted = details ? details->submit_time : 0,
		.eligible = details ? eligible_time(job) : 0,
		.now = time(NULL),
	};
}

extern void comment_job(job_record_t *job, const char *comment)
{
	const char *old = job->system_comment ? job->system_comment : "";
	const char *ours = strstr(old, COMMENT_MARK);
	char *text;

	if (!comment[0] && !ours)
		return;
	if (!ours)
		text = xstrdup_printf("%s%s" COMMENT_MARK "%s", old, old[0] ? "\n" : "", comment);
	else if (comment[0])
		text = xstrdup_printf("%.*s" COMMENT_MARK "%s%s", (int) (ours - old), old, comment,
				      strchrnul(ours, '\n'));
	else /* the line goes with the break before it */
		text = xstrdup_printf("%.*s%s", (int) (ours - old) - (ours > old), old,
				      strchrnul(ours, '\n'));
	if (strcmp(text, old))
		last_job_update = time(NULL);
	xfree(job->system_comment);
	job->system_comment = text;
}

typedef enum { STARTED, RUNNING, SUSPENDED } news_t;

static void _tell_running(job_record_t *job, news_t news)
{
	char comment[SFABRIC_COMMENT_SIZE] = "";
	job_resources_t *held = job->job_resrcs;
	sfabric_job_t described = describe_job(job);
	sfabric_share_t *shares;
	uint32_t count = 0;
	int last;

	if (!synced_library() || !held || !held->node_bitmap || !held->nhosts)
		return;
	shares = xcalloc(held->nhosts, sizeof(*shares));
	last = MIN(bit_fls(held->node_bitmap), node_record_count - 1);
	for (int i = MAX(bit_ffs(held->node_bitmap), 0); i <= last && count < held->nhosts; i++) {
		node_record_t *node;

		if (!bit_test(held->node_bitmap, i))
			continue;
		shares[count].node = i;
		if ((node = node_record_table_ptr[i]) && held->cpus && held->memory_allocated) {
			shares[count].cpu = (float) held->cpus[count] / MAX(node->cpus, 1);
			shares[count].memory =
				(float) held->memory_allocated[count] / MAX(node->real_memory, 1);
		}
		count++;
	}
	if (news == STARTED) {
		if (library->begin(&described, count, shares, comment))
			recall_all();
		comment_job(job, comment);
	} else {
		library->update(&described, count, shares, news == SUSPENDED);
	}
	xfree(shares);
}

static void _tell_ended(job_record_t *job)
{
	if (library && library->end(job->job_id, time(NULL)))
		recall_all();
}

static void _tell_nodes(void)
{
	char **names = xcalloc(node_record_count + 1, sizeof(*names));
	char **hostnames = xcalloc(node_record_count + 1, sizeof(*hostnames));
	node_record_t *node;

	for (int i = 0; (node = next_node(&i)); i++) {
		names[i] = node->name;
		hostnames[i] = node->node_hostname;
	}
	library->reset(node_record_count, names, hostnames);
	synced_node_cnt = node_record_count;
	xfree(names);
	xfree(hostnames);
}

extern void survey_if_due(bool in_backfill)
{
	static uint32_t passes;
	static time_t pass_began;
	sfabric_survey_t survey = {
		.now = time(NULL),
		.new_pass = in_backfill && (passes != slurmctld_diag_stats.bf_cycle_counter ||
					    pass_began != slurmctld_diag_stats.bf_when_last_cycle),
	};
	iterator_t jobs;
	job_record_t *job;
	node_record_t *node;

	if (survey.new_pass) {
		passes = slurmctld_diag_stats.bf_cycle_counter;
		pass_began = slurmctld_diag_stats.bf_when_last_cycle;
	} else if (survey.now == surveyed) {
		return;
	}
	surveyed = survey.now;
	recall_due();
	survey.jobs = xmalloc_nz((list_count(job_list) + 1) * sizeof(*survey.jobs));
	jobs = list_iterator_create(job_list);
	while ((job = list_next(jobs)))
		if (IS_JOB_RUNNING(job) || (IS_JOB_PENDING(job) && job->priority))
			survey.jobs[survey.job_cnt++] =
				(sfabric_listed_job_t) { job->job_id, IS_JOB_RUNNING(job) ? job->end_time : 0 };
	list_iterator_destroy(jobs);
	survey.down = xmalloc_nz((node_record_count + 1) * sizeof(*survey.down));
	for (int i = 0; (node = next_node(&i)); i++)
		if (IS_NODE_DOWN(node) || IS_NODE_FUTURE(node) ||
		    (node->node_state & (NODE_STATE_DRAIN | NODE_STATE_FAIL | NODE_STATE_RES)))
			survey.down[survey.down_cnt++] = i;
	library->survey(&survey);
	xfree(survey.jobs);
	xfree(survey.down);
}

/* The node table is being rebuilt; select_p_reconfigure() follows. */
extern int select_p_node_init(void)
{
	synced_node_cnt = -1;
	return stock.node_init();
}

/* Called once Slurm has read its state, and whenever nodes or partitions change. */
extern int select_p_reconfigure(void)
{
	int rc = stock.reconfigure();
	iterator_t jobs;
	job_record_t *job;

	if (rc || !(library = library_start()))
		return rc;
	_tell_nodes();
	jobs = list_iterator_create(job_list);
	while ((job = list_next(jobs)))
		if (IS_JOB_RUNNING(job) || IS_JOB_SUSPENDED(job))
			_tell_running(job, IS_JOB_RUNNING(job) ? RUNNING : SUSPENDED);
	list_iterator_destroy(jobs);
	surveyed = 0;
	return rc;
}

extern int select_p_job_begin(job_record_t *job)
{
	int rc = stock.job_begin(job);

	if (!rc)
		_tell_running(job, STARTED);
	return rc;
}

extern int select_p_job_fini(job_record_t *job)
{
	_tell_ended(job);
	return stock.job_fini(job);
}

extern int select_p_job_expand(job_record_t *from, job_record_t *to)
{
	int rc = stock.job_expand(from, to);

	if (!rc) {
		_tell_ended(from);
		_tell_running(to, RUNNING);
	}
	return rc;
}

extern int select_p_job_resized(job_record_t *job, node_record_t *node)
{
	int rc = stock.job_resized(job, node);

	if (IS_JOB_RUNNING(job))
		_tell_running(job, RUNNING);
	return rc;
}

extern int select_p_job_suspend(job_record_t *job, bool indefinite)
{
	int rc = stock.job_suspend(job, indefinite);

	if (!rc)
		_tell_running(job, SUSPENDED);
	return rc;
}

extern int select_p_job_resume(job_record_t *job, bool indefinite)
{
	int rc = stock.job_resume(job, indefinite);

	if (!rc)
		_tell_running(job, RUNNING);
	return rc;
}
