package store

// LogPath names the health.Log of a store. It has a file of its own, since it changes when the cabling does not.
func LogPath(path string) string { return path + ".health" }
