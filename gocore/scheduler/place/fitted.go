package place

// These were fitted by replaying made-up logs and LLNL's Thunder log on fat trees of one
// to three generations, with adaptive and with static routes. Prices are shares of a
// job's own node time.
const (
	// leafPrice and podPrice are paid each time that the leaves or pods spanned double,
	// by a job whose Value is 1. A job that never talks pays as if its Value were quietValue.
	leafPrice  = 0.03
	podPrice   = 0.04
	quietValue = 0.2
	// fitPrice is for leaving free all the other hosts of a group that the job breaks into.
	fitPrice      = 0.003
	sharePrice    = 0.4
	breakPrice    = 0.04
	cablePrice    = 0.25
	uplinkPrice   = 0.03
	moveChance = 0.1
	pOther        = 0.8
	pPart         = 0.5
	mostMoves     = 200.0
	moveWork      = 50000.0
	leastLinkCost = 0.01
	// openPrice is for taking part of an empty host while a shared one has room.
	openPrice  = 0.03
	crowdPrice = 0.04
	// guessTrust is the chance that a fabric with unknown routes has static ones.
	guessTrust = 0.5
	// ownRouteLoad is the flows that a chosen host is taken to add to the links toward it.
	ownRouteLoad = 0.5
	// roomierSpread is how much more slowdown than the least a job tries, to take fewer leaves.
	roomierSpread = 1.25
)
