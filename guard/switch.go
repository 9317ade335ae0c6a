package guard

// Enabled reports whether the value of a switch such as WATCH_WORKER_ENABLED turns it on. Only "1"
// and "true" do, spelled just so.
func Enabled(value string) bool { return value == "1" || value == "true" }
