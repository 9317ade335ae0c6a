// Package work tests real work under `irin run` and `irin pool`, through the real binary: workspaces and
// their patches, checks, subjects, inputs, limits and the grant. It runs at both levels of the sandbox, as
// root and as an ordinary user, and most of it both on a local store and through a server.
package work
