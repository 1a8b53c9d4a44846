package config

// Fabric is the [fabric] table.
type Fabric struct{}

func defaultFabric() Fabric { return Fabric{} }
