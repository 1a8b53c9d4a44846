/* Keeps the library's ledger equal to Slurm's running jobs. */
#include "jobs.h"
#include "stock.h"

#define COMMENT_MARK "sfabric: "

static const library_t *library;
static int synced_node_cnt;

extern const library_t *synced_library(void)
{
	return synced_node_cnt == node_record_count ? library : NULL;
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
		.limit_minutes = job->time_limit < NO_VAL ? job->time_limit : 0,
		.eligible = details ? MAX(details->submit_time, details->begin_time) : 0,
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

static void _tell_running(job_record_t *job, char *comment)
{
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
	library->run(&described, count, shares, comment);
	xfree(shares);
}

static void _tell_ended(job_record_t *job)
{
	if (library)
		library->end(job->job_id);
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
		if (IS_JOB_RUNNING(job))
			_tell_running(job, NULL);
	list_iterator_destroy(jobs);
	return rc;
}

extern int select_p_job_begin(job_record_t *job)
{
	char comment[SFABRIC_COMMENT_SIZE] = "";
	int rc = stock.job_begin(job);

	if (!rc) {
		_tell_running(job, comment);
		comment_job(job, comment);
	}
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
		_tell_running(to, NULL);
	}
	return rc;
}

extern int select_p_job_resized(job_record_t *job, node_record_t *node)
{
	int rc = stock.job_resized(job, node);

	if (IS_JOB_RUNNING(job))
		_tell_running(job, NULL);
	return rc;
}

extern int select_p_job_suspend(job_record_t *job, bool indefinite)
{
	int rc = stock.job_suspend(job, indefinite);

	if (!rc)
		_tell_ended(job);
	return rc;
}

extern int select_p_job_resume(job_record_t *job, bool indefinite)
{
	int rc = stock.job_resume(job, indefinite);

	if (!rc)
		_tell_running(job, NULL);
	return rc;
}
