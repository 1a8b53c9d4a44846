// Command sfabric inspects the fabric and the placements made on it.
package main

import (
	"os"

	"sfabric/gocore/cli"
)

func main() { os.Exit(cli.Run(cli.Sfabric())) }
