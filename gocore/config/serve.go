package config

// Serve is the [serve] table.
type Serve struct{}

func defaultServe() Serve { return Serve{} }
