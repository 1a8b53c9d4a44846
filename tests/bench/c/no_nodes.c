/*
 * Preloaded into slurmctld, which tells every node of a job that it has ended.
 * Emulated nodes refuse the connection, and Slurm then keeps a thread trying for
 * each: thousands, whose time and memory would swamp what we measure. Here such
 * a message goes nowhere, and gets an empty list of answers.
 */
#include <stddef.h>

extern void *slurm_list_create(void *destructor);

void *start_msg_tree(void *nodes, void *message, int timeout)
{
	(void) nodes, (void) message, (void) timeout;
	return slurm_list_create(NULL);
}
