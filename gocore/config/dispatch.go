package config

// Dispatch is the [dispatch] table.
type Dispatch struct{}

func defaultDispatch() Dispatch { return Dispatch{} }
