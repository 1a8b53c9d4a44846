/* Estimates from cons_tres's books how much of a job each node can take. */
#ifndef SFABRIC_OFFER_H
#define SFABRIC_OFFER_H

#include "version.h"

#include "sfabric.h"

#pragma GCC visibility push(hidden)

extern bool takes_whole_nodes(job_record_t *job);
extern bool oversubscribes(job_record_t *job);

/* Fills one offer for each node of reach, which holds the offered ones, and returns how many. */
extern uint32_t list_offers(job_record_t *job, bitstr_t *reach, bitstr_t *offered, uint16_t mode,
			    reserved_t *reserved, sfabric_offer_t *offers);

#pragma GCC visibility pop

#endif
