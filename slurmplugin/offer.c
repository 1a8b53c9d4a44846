/*
 * The estimate need not be exact. One that is too high fails cons_tres's
 * confirmation and one that is too low leaves no proposal; either way cons_tres
 * then searches all nodes itself. Only backfill keeps to one that is too low, so
 * there the job starts later than it could.
 */
#include "offer.h"
#include "stock.h"

#define MAX_GRES 8

/* The job's needs, worked out once. */
typedef struct {
	job_details_t *details;
	part_record_t *partition;
	bool whole_nodes, oversubscribes, counts_memory;
	uint32_t tasks, cpus_per_task, cpus_per_core, sockets;
	uint64_t memory_per_cpu, memory_per_node;
	int gres_cnt;
	gres_state_t *gres[MAX_GRES];
} demand_t;

typedef struct {
	gres_state_t *wanted;
	bool on_empty_node;
	uint64_t count;
} gres_search_t;

static int _add_gres(void *gres, void *arg)
{
	demand_t *demand = arg;

	if (demand->gres_cnt < MAX_GRES)
		demand->gres[demand->gres_cnt++] = gres;
	return 0;
}

static uint32_t _cpus_per_core(multi_core_data_t *layout, uint32_t cpus_per_task)
{
	uint32_t limit = INFINITE16;

	if (layout && layout->threads_per_core)
		limit = layout->threads_per_core;
	if (layout && layout->ntasks_per_core && layout->ntasks_per_core < NO_VAL16)
		return MIN(limit, layout->ntasks_per_core * cpus_per_task);
	if (slurm_conf.select_type_param & CR_ONE_TASK_PER_CORE)
		return MIN(limit, cpus_per_task);
	return limit;
}

extern bool takes_whole_nodes(job_record_t *job)
{
	return wants_whole_nodes(job->details) || !job->part_ptr->max_share;
}

extern bool oversubscribes(job_record_t *job)
{
	return (job->part_ptr->max_share & SHARED_FORCE) ||
	       (job->part_ptr->max_share > 1 && job->details->share_res == 1);
}

static demand_t _demand(job_record_t *job)
{
	job_details_t *details = job->details;
	multi_core_data_t *layout = details->mc_ptr;
	demand_t demand = {
		.details = details,
		.partition = job->part_ptr,
		.whole_nodes = takes_whole_nodes(job),
		.oversubscribes = oversubscribes(job),
		.counts_memory = slurm_conf.select_type_param & CR_MEMORY,
		.cpus_per_task = MAX(details->cpus_per_task, 1),
		.sockets = 1,
	};

	demand.tasks = MAX((details->min_cpus + demand.cpus_per_task - 1) / demand.cpus_per_task, 1);
	demand.cpus_per_core = _cpus_per_core(layout, demand.cpus_per_task);
	if (layout && layout->sockets_per_node < NO_VAL16)
		demand.sockets = MAX(layout->sockets_per_node, 1);
	if (details->pn_min_memory & MEM_PER_CPU)
		demand.memory_per_cpu = details->pn_min_memory & ~MEM_PER_CPU;
	else
		demand.memory_per_node = details->pn_min_memory;
	if (job->gres_list_req)
		list_for_each(job->gres_list_req, _add_gres, &demand);
	for (int i = 0; i < demand.gres_cnt; i++) {
		gres_job_state_t *wanted = demand.gres[i]->gres_data;

		/* Memory by the GPU stands in for the job's own. */
		if (!(job->bit_flags & JOB_MEM_SET) &&
		    (wanted->mem_per_gres || wanted->def_mem_per_gres)) {
			demand.memory_per_cpu = 0;
			demand.memory_per_node = 1;
		}
	}
	return demand;
}

/*
 * A node counts as full to a job that may share cores if one that may not runs
 * there, and to a job that may not if another partition that allows it has jobs there.
 */
static int _busy_cores(const demand_t *demand, int node)
{
	int cores = 0;

	if (demand->oversubscribes && (*stock.node_usage)[node].node_state >= NODE_CR_ONE_ROW)
		return INFINITE16;
	for (part_res_record_t *part = *stock.partitions; part; part = part->next)
		for (int r = 0; part->row && r < part->num_rows; r++) {
			bitstr_t **row = part->row[r].row_bitmap;
			int used = row && row[node] ? bit_set_count(row[node]) : 0;

			if (used && !demand->oversubscribes && part->part_ptr != demand->partition &&
			    (part->part_ptr->max_share & ~SHARED_FORCE) > 1)
				return INFINITE16;
			cores += used;
		}
	return cores;
}

static int _count_gres(void *x, void *arg)
{
	gres_state_t *gres = x;
	gres_search_t *search = arg;
	gres_node_state_t *has = gres->gres_data;
	gres_job_state_t *wanted = search->wanted->gres_data;
	bool all_free;

	if (gres->plugin_id != search->wanted->plugin_id)
		return 0;
	all_free = search->on_empty_node || has->no_consume;
	if (!wanted->type_name) {
		search->count = has->gres_cnt_avail -
			(all_free ? 0 : MIN(has->gres_cnt_alloc, has->gres_cnt_avail));
		return 1;
	}
	for (int t = 0; t < has->type_cnt; t++)
		if (has->type_id[t] == wanted->type_id)
			search->count += has->type_cnt_avail[t] -
				(all_free ? 0 : MIN(has->type_cnt_alloc[t], has->type_cnt_avail[t]));
	return 1;
}

static double _gres_room(const demand_t *demand, gres_state_t *gres, node_record_t *node,
			 bool empty, uint64_t cpus, uint64_t memory)
{
	gres_job_state_t *wanted = gres->gres_data;
	gres_search_t left = { .wanted = gres, .on_empty_node = empty };
	uint64_t per_node = MAX(wanted->gres_per_node, wanted->gres_per_socket * demand->sockets);
	uint64_t cpus_each = wanted->cpus_per_gres ? : wanted->def_cpus_per_gres;
	uint64_t memory_each = wanted->mem_per_gres ? : wanted->def_mem_per_gres;
	double room;

	if (node->gres_list)
		list_find_first(node->gres_list, _count_gres, &left);
	if (cpus_each)
		left.count = MIN(left.count, cpus / cpus_each);
	if (memory_each && demand->counts_memory)
		left.count = MIN(left.count, memory / memory_each);
	room = left.count / MAX(per_node, 1);
	if (wanted->gres_per_task)
		room = MIN(room, (double) (left.count / wanted->gres_per_task) / demand->tasks);
	if (wanted->gres_per_job)
		room = MIN(room, (double) left.count / wanted->gres_per_job);
	return room;
}

static double _room(const demand_t *demand, node_record_t *node, bool empty, int busy_cores,
		    uint64_t busy_memory)
{
	job_details_t *details = demand->details;
	int cores = node->tot_cores - node->core_spec_cnt - busy_cores;
	uint64_t memory = node->real_memory - MIN(node->mem_spec_limit + busy_memory, node->real_memory);
	uint64_t cpus, tasks;
	double room;

	if (cores <= 0 || (demand->whole_nodes && busy_cores))
		return 0;
	cpus = MIN(cores * MIN(node->tpc, demand->cpus_per_core), node->cpus_efctv);
	if (demand->counts_memory && demand->memory_per_cpu)
		cpus = MIN(cpus, memory / demand->memory_per_cpu);
	tasks = (uint32_t) cpus / demand->cpus_per_task;
	if (cpus < details->pn_min_cpus || (!details->overcommit && tasks < details->ntasks_per_node))
		return 0;
	if (details->ntasks_per_node && details->ntasks_per_node < demand->tasks)
		tasks = MIN(tasks, details->ntasks_per_node);
	room = (double) tasks / demand->tasks;
	if (demand->counts_memory && demand->memory_per_node)
		room = MIN(room, memory / demand->memory_per_node);
	else if (demand->counts_memory && !demand->memory_per_cpu) /* --mem=0: all of it */
		room = MIN(room, !busy_memory);
	for (int i = 0; room && i < demand->gres_cnt; i++) {
		double gres_room = _gres_room(demand, demand->gres[i], node, empty, cpus, memory);

		room = MIN(room, gres_room);
	}
	return demand->whole_nodes ? MIN(room, 1) : room;
}

/*
 * Slurm fills sched_weight, with its penalties for nodes that must boot, before
 * every test but WILL_RUN. The low byte is cons_tres's scratch.
 */
static uint64_t _weight(node_record_t *node, uint16_t mode)
{
	const uint32_t down = NODE_STATE_POWERED_DOWN | NODE_STATE_POWERING_DOWN;
	const uint32_t booting = NODE_STATE_POWERING_UP | NODE_STATE_REBOOT_REQUESTED |
				 NODE_STATE_REBOOT_ISSUED;
	uint64_t penalty = node->node_state & down ? 2 : !!(node->node_state & booting);

	if (mode != SELECT_MODE_WILL_RUN)
		return node->sched_weight >> 8;
	return penalty << 32 | node->weight;
}

static void _fill_room(sfabric_offer_t *offer, const demand_t *demand, node_record_t *node,
		       reserved_t *reserved)
{
	uint64_t busy_memory = (*stock.node_usage)[offer->node].alloc_memory;
	int busy;

	if (IS_NODE_COMPLETING(node) || (demand->whole_nodes && IS_NODE_ALLOCATED(node)))
		return;
	busy = IS_NODE_IDLE(node) ? 0 : _busy_cores(demand, offer->node);
	offer->shared = busy;
	busy += reserved_cores(reserved, offer->node);
	if (busy || busy_memory || demand->gres_cnt)
		offer->room = _room(demand, node, false, busy, busy_memory);
	else
		offer->room = offer->empty_room;
}

extern uint32_t list_offers(job_record_t *job, bitstr_t *reach, bitstr_t *offered, uint16_t mode,
			    reserved_t *reserved, sfabric_offer_t *offers)
{
	demand_t demand = _demand(job);
	bitstr_t *required = job->details->req_node_bitmap;
	int last = MIN(bit_fls(reach), node_record_count - 1);
	uint32_t count = 0;
	config_record_t *kind = NULL;
	double empty_room = 0;

	for (int i = MAX(bit_ffs(reach), 0); i <= last; i++) {
		node_record_t *node;
		sfabric_offer_t *offer = &offers[count];

		if (!bit_test(reach, i) || !(node = node_record_table_ptr[i]))
			continue;
		/* Neighbours are mostly of one kind. */
		if (node->config_ptr != kind || demand.gres_cnt) {
			kind = node->config_ptr;
			empty_room = _room(&demand, node, true, 0, 0);
		}
		*offer = (sfabric_offer_t) {
			.node = i,
			.offered = reach == offered || bit_test(offered, i),
			.required = required && bit_test(required, i),
			.empty_room = empty_room,
		};
		count++;
		if (!offer->offered || mode == SELECT_MODE_TEST_ONLY)
			continue;
		offer->asleep = slurm_conf.resume_program &&
				(IS_NODE_POWERED_DOWN(node) || IS_NODE_POWERING_UP(node));
		offer->weight = _weight(node, mode);
		_fill_room(offer, &demand, node, reserved);
	}
	return count;
}
