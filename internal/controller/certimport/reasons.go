package certimport

// Reasons of an import's Ready condition, beside those of its Source and of tlssecret.
const (
	Synced          = "Synced"
	SecretContested = "SecretContested"
	// Adopting is no failure: the Secret keeps another writer's certificate until Trust ends.
	Adopting = "Adopting"
)
