/* What the Go library is told of nodes and jobs, and what it writes on a job. */
#ifndef SFABRIC_JOBS_H
#define SFABRIC_JOBS_H

#include "library.h"

#pragma GCC visibility push(hidden)

/* NULL unless the library knows the present node table. */
extern const library_t *synced_library(void);

/* Its own time limit, or else its partition's; INFINITE for none. */
extern uint32_t limit_minutes(job_record_t *job);
extern time_t eligible_time(job_record_t *job);

extern sfabric_job_t describe_job(job_record_t *job);

/* Shows the library all jobs, once a second and at each pass of backfill. */
extern void survey_if_due(bool in_backfill);

/* Replaces this plugin's line in SystemComment and keeps what others wrote. */
extern void comment_job(job_record_t *job, const char *comment);

#pragma GCC visibility pop

#endif
