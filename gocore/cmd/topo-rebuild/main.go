// Command topo-rebuild discovers the fabric and stores it for the plugin.
package main

import (
	"os"

	"sfabric/gocore/cli"
)

func main() { os.Exit(cli.Run(cli.TopoRebuild())) }
