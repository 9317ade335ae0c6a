// Package api holds the requests, answers and errors of irin's operations. Their JSON is what
// scripts and remote clients see.
package api
