package policy

import "time"

// The forecast of a machine with room. These were fitted by replaying made-up logs and
// LLNL's Thunder log on fat trees of two and three generations, 70 to 95% busy.
const (
	priorBusy     = 0.6   // share of hosts busy, evenly by level, until jobs show otherwise
	priorJobSize  = 0.04  // the job that a busy host belongs to, as a share of the fabric
	turnovers     = 12.0  // demand is averaged over this many turnovers of the fabric
	drift         = 0.4   // how far a pool moves toward mean demand during one job
	forecastError = 1.8   // in standard deviations of demand
	keptFree      = 1.0   // standard deviations of demand to keep free, since a job needs all its hosts at once
	takenAnyway   = 0.6   // of the hosts kept in a pool that is the whole fabric, those taken anyway
	leastValue    = 0.025 // below this value a job leaves fast hosts alone even when they are idle
)

// Prices and waiting on a full machine. These were fitted on the same logs and fabrics,
// with 10 to 100 jobs in the queue.
const (
	longestCounted = 48.0 // hours of a time limit that count as work to come
	usualHours     = 6.0  // of the usual mix of jobs, taken to follow the queue
	smoothing      = 0.07 // share of the work, either side of a border, that sets its price

	// A job accepts hosts that cost more than its best by these shares. Small and short
	// jobs accept more, so that they fill the holes.
	baseMargin  = 0.025
	smallMargin = 0.4  // divided by its nodes
	shortMargin = 0.05 // divided by its time limit in hours
	// tidyDelay is how much later a job is planned for the sake of fewer leaves.
	tidyDelay = 2 * time.Hour
	// elsewhereMargin is the gain for which a job tries another partition first.
	elsewhereMargin = 0.01
	// podsCost is what a job loses, beyond its slowest host, by mixing the pods of several classes.
	podsCost = 0.1
	// brokenCost is what a job on broken hardware loses beyond its speed.
	brokenCost = 0.1
)
