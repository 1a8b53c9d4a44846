/*
 * The border between the C plugin and the Go library. Nodes are named by their
 * index in Slurm's node table. Neither side keeps a pointer past a call, but for
 * the callbacks. Strings may be NULL.
 */
#ifndef SFABRIC_H
#define SFABRIC_H

#include <stdbool.h>
#include <stdint.h>

/* Rises with every change here, so that halves of two builds refuse each other. */
#define SFABRIC_ABI 1

#define SFABRIC_MAX_ATTEMPTS 16
#define SFABRIC_COMMENT_SIZE 512

typedef struct {
	char *config_path;
	char *state_dir;
	bool backup; /* this is not the primary controller */
	void (*log)(bool is_error, char *message);
	void (*wake_scheduler)(void);
} sfabric_setup_t;

typedef struct {
	uintptr_t handle; /* the same from test to start, which an array task's id is not */
	uint32_t id, array_id, array_task, user;
	char *name, *account, *partition, *qos, *network;
	uint32_t limit_minutes; /* 0 for none */
	int64_t eligible; /* Unix time */
} sfabric_job_t;

/* A node that Slurm offers. The layout is that of engine.Offer. */
typedef struct {
	uint32_t node;
	bool required, shared, asleep;
	uint64_t weight;
	double room; /* how many such jobs it holds now: 0.25 if the job needs four like it */
} sfabric_offer_t;

/* A node of a running job. The layout is that of engine.Share. */
typedef struct {
	uint32_t node;
	float cpu, memory; /* the job's share of the node */
} sfabric_share_t;

/* The values are those of engine.Question. */
typedef enum { SFABRIC_RUN_NOW, SFABRIC_WHEN, SFABRIC_EVER } sfabric_question_t;

typedef struct {
	sfabric_job_t job;
	sfabric_question_t question;
	uint32_t min_nodes, want_nodes, max_nodes;
	bool own_layout; /* the job asks for a layout that only cons_tres can find */
	bool backfill; /* the answer will reserve nodes */
	bool least_loaded; /* the site asks for the least loaded nodes */
	uint32_t offer_cnt;
	sfabric_offer_t *offers;
} sfabric_query_t;

typedef struct {
	bool everything; /* every offered node; its bitmap is not filled */
	bool no_preemption;
	int64_t not_before; /* Unix time */
} sfabric_attempt_t;

/* The sets of nodes to try cons_tres on, in order. With none, the job waits. */
typedef struct {
	uint32_t attempt_cnt;
	sfabric_attempt_t attempts[SFABRIC_MAX_ATTEMPTS];
	uint32_t words; /* in each bitmap */
	uint64_t *bitmaps; /* the caller's room for one bitmap an attempt */
	char comment[SFABRIC_COMMENT_SIZE];
} sfabric_plan_t;

bool sfabric_start(int abi, sfabric_setup_t *setup);
void sfabric_stop(void);
/* Replaces the node table and forgets all jobs. Gaps have NULL names. */
void sfabric_reset(uint32_t node_cnt, char **names, char **hostnames);
/* Returns false, and no plan, if cons_tres is to decide alone. */
bool sfabric_plan(sfabric_query_t *query, sfabric_plan_t *plan);
/* The job runs on these nodes. `comment` is given only when it has just started. */
void sfabric_run(sfabric_job_t *job, uint32_t share_cnt, sfabric_share_t *shares,
		 char *comment);
void sfabric_end(uint32_t job_id);

#endif
