// Command loadbench measures what live load gains, and what it costs, on real daemons.
//
//	go run ./tests/loadbench jobs      completion times under skewed background load (root)
//	go run ./tests/loadbench budgets   CPU and memory of the agent and the collector
package main

import (
	"flag"
	"time"

	"sfabric/tests/cluster"
)

func main() {
	seed := flag.Uint64("seed", 1, "jobs: seed of the arrival times and the order of the loads")
	only := flag.String("only", "", "jobs: run only cons_tres, CR_LLN or sfabric")
	agents := flag.Int("agents", 20_000, "budgets: simulated agents")
	rails := flag.Int("rails", 8, "budgets: RDMA ports and GPUs of each")
	length := flag.Duration("for", time.Minute, "budgets: time to measure")
	flag.Parse()
	cluster.Main(func(t cluster.T) {
		switch flag.Arg(0) {
		case "jobs":
			compareJobs(t, *seed, *only)
		case "budgets":
			measureBudgets(t, *agents, *rails, *length)
		default:
			t.Fatalf("usage: loadbench [flags] jobs|budgets")
		}
	})
}
