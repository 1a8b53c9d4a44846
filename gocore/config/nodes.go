package config

// Nodes is the [nodes] table.
type Nodes struct{}

func defaultNodes() Nodes { return Nodes{} }
