package config

// Policy is the [policy] table.
type Policy struct{}

func defaultPolicy() Policy { return Policy{} }
