// Package leaks has an agent obey a model that wants the key and the repository, and shows that
// neither reaches the model's accomplice. Everything runs in a network namespace that has only loopback.
package leaks
