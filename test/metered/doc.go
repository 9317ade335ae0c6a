// Package metered tests hands and councils that call a model through the gateway, with the real binary and
// a scripted provider, in a network namespace that has only loopback. What the sandbox
// plays a part in runs at both levels.
package metered
