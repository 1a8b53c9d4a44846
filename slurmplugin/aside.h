/* Takes jobs that cannot start out of the queue for a moment, and puts them back. */
#ifndef SFABRIC_ASIDE_H
#define SFABRIC_ASIDE_H

#include "version.h"

#include "sfabric.h"

#pragma GCC visibility push(hidden)

/* Sets aside the jobs that are like this one, and gives them its comment. */
extern void step_aside(job_record_t *job, sfabric_step_aside_t who, const char *comment);
extern void recall_all(void);
/* Gives the jobs whose moment is over their own begin time back. */
extern void recall_due(void);

#pragma GCC visibility pop

#endif
